"""What a company lets its scripts reach: secrets and hosts."""
