"""The few column shapes that recur in every schema."""

from datetime import datetime
from typing import Any

from sqlalchemy import Column, DateTime, LargeBinary, MetaData, Text, func

#: For ids and keys: bytewise order is quicker to index, and the same on every server.
Id = Text(collation="C")

Time = DateTime(timezone=True)


def new_metadata() -> MetaData:
    return MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        }
    )


def id_column() -> Column[str]:
    return Column("id", Id, primary_key=True)


def company_id(*, primary_key: bool = False) -> Column[str]:
    return Column("company_id", Id, nullable=False, primary_key=primary_key)


def created_at(name: str = "created_at") -> Column[datetime]:
    return Column(name, Time, nullable=False, server_default=func.now())


def sealed(name: str, *, nullable: bool = False) -> Column[bytes]:
    """Holds what `Vault.seal` gave. A key rotation re-encrypts the columns that are declared with this."""
    return Column(name, LargeBinary, nullable=nullable, info={"sealed": True})


def is_sealed(column: Column[Any]) -> bool:
    return "sealed" in column.info
