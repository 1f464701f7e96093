"""The connector: it reads PLCs, and speaks the public MQTT protocol for them."""
