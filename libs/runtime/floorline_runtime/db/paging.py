"""Cursor paging. A cursor holds the last item's sort key, so a page costs the same at any depth."""

import base64
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec
from pydantic import Field
from sqlalchemy import ColumnElement, Select, literal, tuple_

from floorline_contracts.base import Input, Key, Model
from floorline_contracts.exact_json import dumps, parse
from floorline_runtime.db.byte_limit import read_portion
from floorline_runtime.db.database import Queries
from floorline_runtime.problems import Invalid

ItemT = TypeVar("ItemT", bound=Model)


class Paging(Input):
    """A list's query parameters. Subclass it with the list's filters, and take it as a `Query()`."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=2000)


class Correlated(Paging):
    """Adds the `correlationId` filter, for a list of anything that a route, a write or an event can cause."""

    correlation_id: Key | None = None


class Page(Model, Generic[ItemT]):
    items: list[ItemT]
    next_cursor: str | None


async def page(
    db: Queries,
    model: type[ItemT],
    query: Select[*tuple[Any, ...]],
    paging: Paging,
    *,
    by: Sequence[ColumnElement[Any]] = (),
    ascending: bool = False,
) -> Page[ItemT]:
    """`by` must be unique together and never null. It defaults to the query's `id`: newest first.

    A page of large items has fewer than `paging.limit`.
    """
    keys = list(by) or [query.selected_columns["id"]]
    if isinstance(paging, Correlated) and paging.correlation_id is not None:
        query = query.where(query.selected_columns["correlation_id"] == paging.correlation_id)
    if paging.cursor is not None:
        values = read_cursor(paging.cursor, keys)
        last = tuple_(*(literal(value, key.type) for key, value in zip(keys, values, strict=True)))
        query = query.where(tuple_(*keys) > last if ascending else tuple_(*keys) < last)
    rows, total = await read_portion(
        db,
        query.add_columns(*(key.label(f"page_key_{n}") for n, key in enumerate(keys)))
        .order_by(*(key if ascending else key.desc() for key in keys))
        .limit(paging.limit + 1),
    )
    shown = rows[: paging.limit]
    cursor = write_cursor(shown[-1][-len(keys) :]) if total > len(shown) else None
    return Page(items=[model.model_validate(dict(row)) for row in shown], next_cursor=cursor)


def matching(*pairs: tuple[ColumnElement[Any], object]) -> list[ColumnElement[bool]]:
    """`column = value` for each filter that was given."""
    return [column == value for column, value in pairs if value is not None]


def write_cursor(sort_key: Sequence[object]) -> str:
    return base64.urlsafe_b64encode(dumps(sort_key)).decode()


def read_cursor(cursor: str, keys: Sequence[ColumnElement[Any]]) -> list[Any]:
    try:
        values = parse(base64.urlsafe_b64decode(cursor))
        return [
            msgspec.convert(value, key.type.python_type)
            for key, value in zip(keys, msgspec.convert(values, list), strict=True)
        ]
    except (ValueError, msgspec.ValidationError):
        raise Invalid(
            "This cursor did not come from this list. Pass `nextCursor` back unchanged.", field="cursor"
        ) from None
