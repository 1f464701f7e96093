"""Stand-ins for a plant: simulated machines, Plex and a webhook receiver."""
