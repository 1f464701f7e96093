"""The pure rules: no I/O, no SQL and no FastAPI."""
