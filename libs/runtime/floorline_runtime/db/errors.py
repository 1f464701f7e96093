"""Sorts asyncpg's errors into those that are Postgres's trouble and those that are the work's own fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import asyncpg

from floorline_contracts.phrases import phrase
from floorline_runtime.faults import DISK_FULL, READ_ONLY, DependencyFault
from floorline_runtime.problems import Unavailable

_OUTAGES = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.LockNotAvailableError,
    asyncpg.InternalClientError,
)
# Postgres's functions that make a table's file or a temporary file longer. When a quota or a limit on the
# size of files stops them, the error has no code of its own, and its text depends on the server's language.
_FILE_EXTENDERS = ("mdextend", "mdzeroextend", "BufFileDumpBuffer")


class DatabaseDown(Unavailable):
    """The same work can succeed later. A commit that fails with this may or may not have happened."""

    code = "database-unavailable"


class Deadlock(DatabaseDown):
    """Postgres rolled the transaction back to let another finish."""


class StatementTimeout(DatabaseDown):
    """A statement ran out of time. If that keeps happening to the same work, the work is at fault."""


class WritesRefused(DatabaseDown):
    """Postgres answers, and cannot store anything."""

    fault: ClassVar[DependencyFault]


class ReadOnlyDatabase(WritesRefused):
    fault = READ_ONLY

    def __init__(self) -> None:
        super().__init__(phrase("Nothing can be saved, because the database is read-only. Tell an admin."))


class StandbyDatabase(WritesRefused):
    fault = READ_ONLY

    def __init__(self) -> None:
        super().__init__(phrase("The database is a standby, and takes no changes. Tell an admin."))


class DatabaseDiskFull(WritesRefused):
    fault = DISK_FULL

    def __init__(self) -> None:
        super().__init__(phrase("Nothing can be saved, because the database's disk is full. Tell an admin."))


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
    except asyncpg.ReadOnlySQLTransactionError as error:
        raise ReadOnlyDatabase from error
    except asyncpg.DiskFullError as error:
        raise DatabaseDiskFull from error
    except asyncpg.InternalServerError as error:
        if error.as_dict().get("server_source_function") in _FILE_EXTENDERS:
            raise DatabaseDiskFull from error
        raise
    except (*_OUTAGES, asyncpg.InterfaceError) as error:
        # asyncpg has one class for a dead connection and for a caller's mistake.
        if isinstance(error, asyncpg.InterfaceError) and not any(
            word in str(error) for word in ("closed", "closing", "released")
        ):
            raise
        raise DatabaseDown(phrase("Postgres is not answering. Try again soon.")) from error
