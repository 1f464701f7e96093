"""Each webhook's queue of messages, in Postgres."""
