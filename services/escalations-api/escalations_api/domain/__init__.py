"""The rules for escalations, as pure functions: no I/O, no HTTP and no SQL."""
