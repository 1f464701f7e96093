"""Tells other systems what happened, in order."""
