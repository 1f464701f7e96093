"""Signing in and out at a station. A person is at one station at a time."""

from escalations_api.accounts.models import Attendance, Station
from floorline_contracts.floor import FloorFacts, OperatorLogin, OperatorLogout
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Forbidden


async def station_of(db: Queries, user_id: str) -> Attendance | None:
    return await db.first(Attendance, "SELECT * FROM attendance WHERE user_id = $1", user_id)


def is_at(attendance: Attendance, station: Station) -> bool:
    return vars(station).items() <= vars(attendance).items()


async def sign_in(tx: Tx, events: Events, caller: Caller, station: Station) -> Attendance:
    if not access.to_see_work(caller).covers(station.site_id, station.line_id):
        raise Forbidden(
            phrase("None of your roles covers this station. Check its siteId and lineId, or ask an admin.")
        )
    # Locking the account serializes concurrent sign-ins, so that a double tap emits one event.
    await tx.execute("SELECT FROM users WHERE id = $1 FOR NO KEY UPDATE", caller.user_id)
    attendance = await station_of(tx, caller.user_id)
    if attendance and is_at(attendance, station):
        return attendance
    await sign_out(tx, events, caller.company_id, caller.user_id, caller.name)
    attendance = await tx.one(
        Attendance,
        "INSERT INTO attendance (user_id, company_id, station_id, site_id, line_id)"
        " VALUES ($1, $2, $3, $4, $5) RETURNING *",
        *(caller.user_id, caller.company_id, station.station_id, station.site_id, station.line_id),
    )
    await events.add(
        tx, OperatorLogin(company_id=caller.company_id, data=_event_data(attendance, caller.name))
    )
    return attendance


async def sign_out(tx: Tx, events: Events, company_id: str, user_id: str, name: str) -> None:
    if ended := await tx.first(Attendance, "DELETE FROM attendance WHERE user_id = $1 RETURNING *", user_id):
        await events.add(tx, OperatorLogout(company_id=company_id, data=_event_data(ended, name)))


def _event_data(attendance: Attendance, operator: str) -> FloorFacts:
    return FloorFacts(
        site_id=attendance.site_id,
        line_id=attendance.line_id,
        station_id=attendance.station_id,
        operator=operator,
    )
