"""Machines: what each has told us, and what we have asked of it."""
