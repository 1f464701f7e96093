"""The local stack: private servers and the five services, as child processes of `floorline up`."""
