"""Postgres: statements, group commits, paging, migrations and leases."""
