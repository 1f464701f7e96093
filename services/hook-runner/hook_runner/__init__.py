"""Runs a company's scripts before and after its writes and moves."""
