"""Workcenters: their keys in Plex, their plant rules, and what waits for approval."""
