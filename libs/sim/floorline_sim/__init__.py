"""Test doubles for a plant: simulated machines, and stand-ins for Plex, webhook receivers and mail."""
