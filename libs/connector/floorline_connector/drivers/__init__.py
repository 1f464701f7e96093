"""PLC drivers. A driver connects, reads, writes and browses; it holds no rules and never retries."""
