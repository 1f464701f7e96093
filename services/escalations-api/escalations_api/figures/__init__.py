"""A shift in figures, for the overview."""
