"""The secrets that a company's scripts may read, stored encrypted."""
