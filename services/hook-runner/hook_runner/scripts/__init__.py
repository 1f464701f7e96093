"""The company's scripts, and their versions."""
