"""The demo plant: a line, its orders and its packer, with stand-ins for everything outside Floorline."""
