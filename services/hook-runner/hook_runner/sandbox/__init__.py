"""Runs JavaScript in worker processes that can reach nothing but this one."""
