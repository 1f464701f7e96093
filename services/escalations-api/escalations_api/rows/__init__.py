"""Rows: work that waits for a person or a machine."""
