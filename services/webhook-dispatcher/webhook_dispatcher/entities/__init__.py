"""The records that an event's ids open onto."""
