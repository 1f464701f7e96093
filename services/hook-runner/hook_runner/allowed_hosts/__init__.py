"""The hosts that a company's scripts may call over HTTP."""
