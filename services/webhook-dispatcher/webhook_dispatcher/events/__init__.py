"""Stored events, and the API that lists them and their types."""
