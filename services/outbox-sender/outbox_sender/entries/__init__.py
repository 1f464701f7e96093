"""Writes and moves. Both are entries of one outbox, and differ only in their bodies and rules."""
