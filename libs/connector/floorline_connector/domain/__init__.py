"""The rules that turn readings into events. They do no I/O, and read no clock."""
