"""One run of a script: what it may call, and the record that it leaves."""
