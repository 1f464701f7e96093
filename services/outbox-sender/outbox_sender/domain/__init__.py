"""The pure rules for writes and moves. Nothing here does I/O."""
