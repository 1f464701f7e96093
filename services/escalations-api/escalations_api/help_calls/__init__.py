"""Calls for help from a station."""
