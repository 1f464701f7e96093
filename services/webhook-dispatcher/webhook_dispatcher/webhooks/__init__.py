"""Who wants which events, and how."""
