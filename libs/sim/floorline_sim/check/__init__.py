"""Takes a real machine through the protocol, in place of the gateway."""
