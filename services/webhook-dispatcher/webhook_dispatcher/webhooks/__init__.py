"""Stored webhooks, and the API that manages them."""
