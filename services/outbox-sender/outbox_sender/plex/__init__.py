"""The connection to Plex, and its Data Source API."""
