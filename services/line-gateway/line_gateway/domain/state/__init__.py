"""The data that the rules work on: a line, its machines and its routes."""
