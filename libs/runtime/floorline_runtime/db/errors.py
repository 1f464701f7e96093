"""Sorts asyncpg's errors into those that are Postgres's trouble and those that are the work's own fault."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from floorline_contracts.phrases import phrase
from floorline_runtime.problems import Unavailable

_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.LockNotAvailableError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InternalClientError,
)


class DatabaseDown(Unavailable):
    """The same work can succeed later. A commit that fails with this may or may not have happened."""

    code = "database-unavailable"


class Deadlock(DatabaseDown):
    """Postgres rolled the transaction back to let another finish."""


class StatementTimeout(DatabaseDown):
    """A statement ran out of time. If that keeps happening to the same work, the work is at fault."""


def is_transient(error: Exception) -> bool:
    """Whether work that failed with this can simply wait for Postgres, however long that takes."""
    return isinstance(error, DatabaseDown) and not isinstance(error, StatementTimeout)


@contextmanager
def translate_outages() -> Iterator[None]:
    """Turns the many errors by which Postgres can be unavailable into `DatabaseDown`."""
    try:
        yield
    except asyncpg.TransactionRollbackError as error:
        raise Deadlock(phrase("This collided with another change and was not stored. Try again.")) from error
    except asyncpg.QueryCanceledError as error:
        raise StatementTimeout(f"Postgres gave up on this ({error}). Try again soon.") from error
    except (*_OUTAGES, asyncpg.InterfaceError) as error:
        # asyncpg has one class for a dead connection and for a caller's mistake.
        if isinstance(error, asyncpg.InterfaceError) and not any(
            word in str(error) for word in ("closed", "closing", "released")
        ):
            raise
        raise DatabaseDown(phrase("Postgres is not answering. Try again soon.")) from error
