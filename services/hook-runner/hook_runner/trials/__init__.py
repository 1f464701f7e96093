"""Trying a hook out: once as a test, or over many past writes as a trial."""
