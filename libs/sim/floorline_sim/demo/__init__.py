"""The demo plant: two lines and their people, with stand-ins for everything outside Floorline."""
