"""The API for messages: those still in a queue, and those in the communication log."""
