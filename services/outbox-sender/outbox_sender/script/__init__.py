"""The connection to any other ERP: a script that hook-runner runs."""
