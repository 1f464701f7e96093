"""Machines' HTTP API and storage, and the line board."""
