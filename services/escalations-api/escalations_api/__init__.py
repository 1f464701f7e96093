"""Holds work that waits for somebody, and serves the dashboard."""
