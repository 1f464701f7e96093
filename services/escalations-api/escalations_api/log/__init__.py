"""The production log: an append-only table of facts, and the tables that are derived from it."""
