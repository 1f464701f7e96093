"""The HTTP side that all services share: tokens, strict input, exact output and problem JSON."""
