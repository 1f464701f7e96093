"""Every SQL text in the source is prepared against the migrated schema."""

import ast
import importlib
import inspect
import pkgutil
import re
from contextlib import suppress

import asyncpg
import pytest

from floorline_contracts.bus import SERVICES, snake_name
from floorline_runtime.db.pool import session_settings
from floorline_runtime.db.schema import migrate
from tests.support.site import service_named

STATEMENT = re.compile(r"\s*(SELECT|INSERT|UPDATE|DELETE|WITH|SET(?! NULL$)|LOCK)\s")
#: The package whose statements are prepared, and the service in whose schema.
PACKAGES = {snake_name(service): service for service in SERVICES} | {"floorline_runtime": SERVICES[0]}
#: Programs of their own, what runs before the schema is migrated, and a wrapper with a test of its own.
LEFT_OUT = re.compile(r"\.(migrations|alembic|db\.(schema|byte_limit)|__main__|sandbox\.worker)\b")


def modules_of(package):
    names = [
        found.name
        for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    ]
    return [importlib.import_module(name) for name in names if not LEFT_OUT.search(name)]


def string_expressions(node):
    """Literals and f-strings, without docstrings or the literal pieces of an f-string."""
    if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        yield node
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from string_expressions(child)


def statements_in(module):
    """Gives each statement with its place, and None for one whose text depends on a local variable."""
    for name, value in vars(module).items():
        if isinstance(value, str) and not name.startswith("__") and STATEMENT.match(value):
            yield f"{module.__name__}.{name}", value
    for node in string_expressions(ast.parse(inspect.getsource(module))):
        start = node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node
        if isinstance(start, ast.Constant) and STATEMENT.match(start.value):
            text = None
            with suppress(NameError):
                text = eval(compile(ast.Expression(node), module.__name__, "eval"), vars(module))
            yield f"{module.__name__}:{node.lineno}", text


def is_part_of(text, statement):
    """A fragment that is spliced into a whole statement, or a template with `{places}` that fills to one."""
    pattern = ".*".join(map(re.escape, re.split(r"\{\w*\}", text.strip())))
    return text != statement and re.search(pattern, statement, re.DOTALL)


async def mistakes_among(site, service, statements):
    await migrate(site.database_url, *service_named(service).migration_sets())
    connection = await asyncpg.connect(
        site.database_url, server_settings=session_settings(snake_name(service))
    )
    prepared, failed = [], {}
    try:
        for place, text in statements.items():
            try:
                await connection.prepare(text or "")
            except asyncpg.PostgresError as error:
                failed[place] = str(error)
            else:
                prepared.append(text or "")
    finally:
        await connection.close()
    return {place: "is built at run time" for place, text in statements.items() if text is None} | {
        place: error
        for place, error in failed.items()
        if not any(is_part_of(statements[place], whole) for whole in prepared)
    }


@pytest.mark.parametrize(("package", "service"), PACKAGES.items())
async def test_every_statement_can_be_prepared(module_site, package, service):
    statements = {place: text for module in modules_of(package) for place, text in statements_in(module)}
    assert len(statements) > 10
    assert await mistakes_among(module_site, service, statements) == {}


async def test_a_wrong_statement_is_caught(module_site):
    statements = {
        "right": "SELECT seq FROM stream_cursors WHERE topic = $1",
        "its fragment": "SELECT seq FROM {table} WHERE",
        "column": "SELECT sequence FROM stream_cursors",
        "type": "DELETE FROM leases WHERE term = name",
        "local": None,
    }
    assert set(await mistakes_among(module_site, SERVICES[0], statements)) == {"column", "type", "local"}
