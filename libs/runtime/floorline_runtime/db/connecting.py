"""Opens every connection to Postgres, directly or through a pooler, and names the cause of a refusal."""

import asyncio
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, cast

import asyncpg

from floorline_runtime.database_url import parse_database_url
from floorline_runtime.db.errors import DatabaseDown
from floorline_runtime.outbound.tls import describe_tls_error
from floorline_runtime.stopwatch import Stopwatch

PlainConnection: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

_APPLY_SESSION = "SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS s(name, value)"
_BACKEND = "SELECT pg_backend_pid()"
#: PgBouncer gives all its errors one SQLSTATE. These are the ones that waiting does not cure.
_POOLER_REFUSALS = ("authentication failed", "no such", "unsupported startup parameter", "SSL required")
_POOL_FULL = (
    "Postgres took the login but runs no statement. If a pooler is in between, its pool may be full:"
    " it needs a server connection for each of Floorline's."
)
_TRANSACTION_POOLING = (
    "it leads to a pooler in transaction or statement mode, which cannot keep the session locks that"
    " leases need. Set pool_mode = session, or connect to Postgres directly."
)


class ConnectionRefused(DatabaseDown):
    """The URL or the server's set-up must change. A starting service stops, and a running one waits."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"FLOORLINE_DATABASE_URL: {cause}")


async def connect(url: str, *, session: Mapping[str, str] | None = None, **options: Any) -> PlainConnection:
    """Connects with a short timeout, which does not count time during which this process was stalled.

    The `session` settings are made by a statement, because PgBouncer refuses them in the startup packet.
    """
    connection: PlainConnection | None = None
    try:
        with _naming_refusals():
            target = parse_database_url(url)
            async with asyncio.timeout(None) as limit:
                stopwatch = Stopwatch(target.connect_sec, lambda: limit.reschedule(0))
                try:
                    connection = cast(PlainConnection, await asyncpg.connect(target.dsn, **options))
                    if session:
                        await connection.execute(_APPLY_SESSION, list(session), list(session.values()))
                finally:
                    stopwatch.stop()
    except BaseException as error:
        if connection:
            connection.terminate()
            if isinstance(error, TimeoutError):
                raise DatabaseDown(_POOL_FULL) from error
        raise
    return connection


async def require_own_session(url: str, connection: PlainConnection) -> None:
    """Raises `ConnectionRefused` if a pooler shares the server's session behind `connection` with others."""
    seconds = parse_database_url(url).connect_sec
    try:
        backend = await connection.fetchval(_BACKEND)
        if backend == connection.get_server_pid():  # a pooler makes up the process id that it announces
            return
        other = await connect(url, statement_cache_size=0)
        try:
            is_shared = await other.fetchval(_BACKEND, timeout=seconds) == backend
            is_shared = is_shared or await connection.fetchval(_BACKEND, timeout=seconds) != backend
        finally:
            other.terminate()
    except (asyncpg.InvalidSQLStatementNameError, asyncpg.DuplicatePreparedStatementError):
        is_shared = True
    except TimeoutError as error:
        raise DatabaseDown(_POOL_FULL) from error
    if is_shared:
        raise ConnectionRefused(_TRANSACTION_POOLING)


@contextmanager
def _naming_refusals() -> Iterator[None]:
    try:
        yield
    except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
        raise  # a server that is stopping cuts a handshake short
    except ssl.SSLCertVerificationError as error:
        advice = "Name the server's authority in sslrootcert, and the host as its certificate does."
        raise ConnectionRefused(f"{describe_tls_error(error)}. {advice}") from error
    except ssl.SSLError as error:
        advice = "Check sslmode, sslrootcert, sslcert, sslkey and sslpassword."
        raise ConnectionRefused(f"{describe_tls_error(error)}. {advice}") from error
    except FileNotFoundError as error:
        raise ConnectionRefused("a certificate or key that a PGSSL… variable names is missing.") from error
    except ConnectionError as error:
        if "rejected SSL upgrade" in str(error):
            raise ConnectionRefused("sslmode asks for TLS, which this server does not offer.") from error
        raise
    except asyncpg.ProtocolViolationError as error:
        if any(words in str(error) for words in _POOLER_REFUSALS):
            raise ConnectionRefused(str(error)) from error
        raise DatabaseDown(f"Postgres or its pooler takes no connection ({error}).") from error
    except asyncpg.TargetServerAttributeNotMatched as error:
        raise DatabaseDown("Postgres is not in the state that target_session_attrs asks for.") from error
    except (
        ValueError,  # also asyncpg's ClientConfigurationError
        asyncpg.InvalidAuthorizationSpecificationError,
        asyncpg.InvalidCatalogNameError,
        asyncpg.SyntaxOrAccessError,  # no CONNECT privilege, or an unknown setting in `options`
        asyncpg.InvalidParameterValueError,
    ) as error:
        raise ConnectionRefused(str(error)) from error
