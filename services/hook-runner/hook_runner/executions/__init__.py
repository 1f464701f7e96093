"""Runs one script, serves its calls, and stores the record of the run, which is called an execution."""
