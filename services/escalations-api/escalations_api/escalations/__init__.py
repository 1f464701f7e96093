"""Escalations, which the API calls rows: storing, changing, searching and streaming them."""
