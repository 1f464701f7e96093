"""Tries a hook without sending anything to Plex: once as a test, or over many past writes as a trial."""
