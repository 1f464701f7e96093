"""Alembic runs this file for every command. revisions.py hands it the connection and the migration set."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes["migration_set"].tables,
    version_table=context.config.attributes["migration_set"].version_table,
    include_name=context.config.attributes.get("include_name"),
    compare_server_default=True,
)
context.run_migrations()
