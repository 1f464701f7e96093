"""The client of Plex's Data Source API."""
