"""Tries a hook without booking anything: once as a test, or over many past writes as a trial."""
