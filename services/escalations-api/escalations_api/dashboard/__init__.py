"""The web dashboard. It has no data of its own: its scripts call the public APIs as the signed-in user."""
