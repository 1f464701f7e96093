"""`floorline machine check`: plays the gateway to test a real machine against the MQTT protocol."""
