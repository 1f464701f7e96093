"""Sites: their time zones and shifts."""
