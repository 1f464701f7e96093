"""The one replica that drives a line: it feeds inputs to the rules, commits the outcome, then sends."""
