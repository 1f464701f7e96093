"""The rules for routes: units pass through a list of stations, one hop at a time."""
