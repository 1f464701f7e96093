"""Downtime and overall equipment effectiveness (OEE), from the production log."""
