"""Calls to addresses that users give us: webhooks, scripts and Plex."""
