"""Delivers events to other systems as webhooks, in order."""
