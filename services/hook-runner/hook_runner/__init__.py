"""Runs the company's scripts around writes and moves."""
