"""Compares tables with their migrations, and writes the migration that closes the gap.

    python -m tests.support.migrations outbox-sender "Add the quantity limit"

Give `runtime` or `identity` for the runtime's own tables.
"""

import asyncio
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from alembic import command

from floorline_runtime import tables
from floorline_runtime.db.revisions import with_alembic
from floorline_runtime.db.schema import migrate
from floorline_runtime.identity.tables import IDENTITY
from floorline_runtime.runtime import shared_migration_sets
from tests.support.servers import shared_servers
from tests.support.site import Site, service_named

#: Partitions are made as time goes by, and are not declared.
PARTITION = re.compile(r"\w+_(default|\d{4}_\d\d)")


def migration_set_named(name):
    identity, runtime = shared_migration_sets("hook-runner")
    return {"identity": identity, "runtime": runtime}.get(name) or service_named(name).migration_sets()[-1]


async def compare(database_url, migration_set, act):
    """Runs an Alembic command that sees only this migration set's tables, and not the schema's others."""
    runtime_tables = {*tables.metadata.tables, "runtime_version"}

    def belongs(name, kind, _parents):
        if kind == "table" and PARTITION.fullmatch(name):
            return False
        return kind != "table" or (name in runtime_tables) == (migration_set.tables is tables.metadata)

    def run(config):
        config.attributes["include_name"] = belongs
        return act(config)

    # A service's migrations may use the runtime's tables.
    shared = [] if migration_set is IDENTITY else shared_migration_sets(migration_set.schema)
    await migrate(database_url, *shared, migration_set)
    return await with_alembic(database_url, migration_set, run)


async def write_next(name, message):
    migration_set = migration_set_named(name)
    migration_set.migrations.mkdir(exist_ok=True)
    number = f"{int(migration_set.head() or 0) + 1:04}"

    def revise(config):
        return command.revision(config, message, autogenerate=True, rev_id=number)

    with tempfile.TemporaryDirectory() as folder:
        async with shared_servers() as servers, Site(servers, Path(folder)) as site:
            return (await compare(site.database_url, migration_set, revise)).path


if __name__ == "__main__":
    written = asyncio.run(write_next(*sys.argv[1:]))
    for tidy in (["format"], ["check", "--fix"]):
        subprocess.run([Path(sys.executable).with_name("ruff"), *tidy, "--quiet", written], check=False)
