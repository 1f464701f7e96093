"""What keeps a company's entries queued: a pause, a restore, or an outage of Plex."""
