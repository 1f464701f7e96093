"""Trying a webhook out: a preview that sends nothing, and a test that calls the receiver."""
