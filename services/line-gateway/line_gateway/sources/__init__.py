"""Connectors: which one serves each line, their credentials, and the secrets and tests of PLC sources."""
