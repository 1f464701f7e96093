"""Quality holds: placing and releasing them, and knowing when they are in force."""
