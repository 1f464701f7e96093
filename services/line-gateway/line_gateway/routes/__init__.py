"""Routes: units that walk a list of stations, one hop at a time."""
