"""Gets writes and material moves into Plex, once."""
