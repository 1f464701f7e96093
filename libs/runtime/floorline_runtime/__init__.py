"""The library that all five services share: database, bus, identity, HTTP and health."""
