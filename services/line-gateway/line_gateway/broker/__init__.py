"""The MQTT broker: a line's session, and its machines' logins."""
