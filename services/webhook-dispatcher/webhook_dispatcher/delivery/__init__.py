"""Sends queued messages to their receivers, in order, and raises alerts about failures."""
