"""Getting queued messages to their receivers, in order."""
