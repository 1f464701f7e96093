"""Hooks, which attach a script before or after a transaction: their API, and running them on real writes."""
