"""The typed messages that cross the bus and MQTT. Nothing here does I/O."""
