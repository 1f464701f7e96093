"""Takes each entry from its queue to Plex: hooks, plant rules, the call, and its outcome."""
