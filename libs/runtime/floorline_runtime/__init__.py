"""What all five services stand on: database, bus, identity, HTTP and health."""
