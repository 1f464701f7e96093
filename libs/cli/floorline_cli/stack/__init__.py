"""The local stack: private servers and the five services, as children of one process."""
