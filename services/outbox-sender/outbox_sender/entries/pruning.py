"""Which old entries retention may delete: the finished ones that no check and no open alert still reads."""

from typing import get_args

from sqlalchemy import ColumnElement, exists, literal_column, or_

from floorline_contracts.writes import State
from outbox_sender.domain.states import FINAL
from outbox_sender.tables import IS_FINAL, digest_items, entries

_UNFINISHED = tuple(state for state in get_args(State) if state not in FINAL)

_entry, _other = entries.c, entries.alias("other").c

# A hold finds a master unit's containers by these when the ERP cannot list them.
_IS_BUILD = (_entry.kind == "master_unit_build") & (_entry.state == "sent")

# `store.overtaken_by` needs a workcenter's latest status, and the moves since one that may yet be retried.
# The literals let every plan use a partial index.
_IS_NOT_LATEST_STATUS = or_(
    _entry.kind != "status",
    _entry.state != "sent",
    exists().where(
        literal_column("other.kind = 'status'"),
        _other.lane == _entry.lane,
        _other.seq > _entry.seq,
        _other.state == "sent",
    ),
)
_OVERTAKES_NO_MOVE = or_(
    _entry.subjects.is_(None),
    ~exists().where(
        _other.subjects.op("&&", is_comparison=True)(_entry.subjects),
        _other.seq < _entry.seq,
        _other.state.in_(_UNFINISHED),
    ),
)

IS_UNNEEDED: tuple[ColumnElement[bool], ...] = (
    IS_FINAL,
    ~_IS_BUILD,
    _IS_NOT_LATEST_STATUS,
    _OVERTAKES_NO_MOVE,
    ~exists().where(digest_items.c.entry_id == _entry.id),
)
