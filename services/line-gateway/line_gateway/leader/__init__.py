"""A line's leader: the one replica that runs the line's rules, commits their changes, then sends."""
