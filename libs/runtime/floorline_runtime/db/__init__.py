"""Postgres: statements, shared commits, paging, migrations and leases."""
