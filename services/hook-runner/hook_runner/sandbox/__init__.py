"""Runs JavaScript in QuickJS worker processes, whose only I/O is their pipes to this process."""
