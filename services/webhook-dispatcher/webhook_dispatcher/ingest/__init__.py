"""Accepts events from the API and the bus, and queues a message for each webhook that matches."""
