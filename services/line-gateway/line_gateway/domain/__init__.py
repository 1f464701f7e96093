"""A line's rules. They read and change its in-memory state, and do no I/O."""
