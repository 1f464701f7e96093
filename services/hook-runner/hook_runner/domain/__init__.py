"""The rules and models that need no I/O."""
