"""Which script runs before or after which transaction, and what follows from its answer."""
