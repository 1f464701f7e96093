"""Traceability: what went into each unit, what happened to it, and where it is."""
