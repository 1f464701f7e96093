from urllib.parse import quote

from floorline_contracts.base import now
from floorline_contracts.escalations import (
    AddEscalationItem,
    CreateEscalation,
    NewEscalation,
    NewItem,
    ResolveEscalation,
)
from floorline_contracts.facts import UnitWorked, Work
from floorline_contracts.lines import UnitMoved, UnitPlace
from tests.escalations_api.helpers import LINE_1
from tests.support.api import body_of
from tests.support.waiting import until


def film(*lots):
    return [{"material": "film", "lot": lot} for lot in lots]


def used(unit_id, *lots, **fields):
    return {"unitId": unit_id, "materials": film(*lots), **fields}


def on_row(*unit_ids):
    return {"units": [{"unitId": unit_id} for unit_id in unit_ids]}


async def _report(account, path, **options):
    """The service waits only a few seconds for its log. With no `options`, this waits for longer."""
    if options:
        return await account.rows.get(path, **options)

    async def once_the_log_has_caught_up():
        response = await account.rows.send("GET", path)
        return "The log has not caught up" not in response.text and response

    return body_of(await until(once_the_log_has_caught_up))


async def lot(account, name, **options):
    return await _report(account, f"/api/trace/lots/{quote(name)}", **options)


async def unit(account, name, **options):
    return await _report(account, f"/api/trace/units/{quote(name)}", **options)


async def pack(account, package_id, *units, packages=(), action="add", **options):
    body = {"units": units, "packages": packages}
    return await account.rows.post(f"/api/packages/{quote(package_id)}/{action}", body, **options)


class Line:
    """Writes what line-gateway would say."""

    def __init__(self, admin):
        self.about = {"company_id": admin.company_id, "correlation_id": "route-1"}

    def hop(self, job, to, *unit_ids, **facets):
        metadata = {**LINE_1, **on_row(*unit_ids), "jobId": job, "toMachine": to, **facets}
        return CreateEscalation(
            **self.about, escalation=NewEscalation(role=to, type="handoff", key=job, metadata=metadata)
        )

    def stop(self, key, machine, cause, *unit_ids, place=LINE_1, **facets):
        metadata = {**place, **on_row(*unit_ids), "stoppedAt": machine, "errorCode": cause, **facets}
        return CreateEscalation(
            **self.about,
            escalation=NewEscalation(role="operator", type="handoff-error", key=key, metadata=metadata),
        )

    def release(self, job, entry):
        item = NewItem(key=f"released {entry['unitId']}", metadata={"trace": [entry]})
        return AddEscalationItem(**self.about, key=job, by=entry["machine"], item=item)

    def end(self, key, by, **resolution):
        return ResolveEscalation(**self.about, key=key, by=by, resolution=resolution)

    def move(self, unit_id, status, station, **fields):
        place = dict.fromkeys(UnitPlace.model_fields) | {"site_id": "site-1", "line_id": "line-1"}
        place |= {"unit_id": unit_id, "route_id": "route-1", "status": status, "station": station, **fields}
        return UnitMoved(**self.about, data=UnitPlace(**place))

    def fact(self, kind, unit_id, **fields):
        defaults = {"site_id": "site-1", "line_id": "line-1", "by": "cut-01", "occurred_at": now()}
        return kind(**self.about, unit_id=unit_id, **defaults | fields)

    def worked(self, unit_id, *lots, envelope=None, **fields):
        work = Work(
            **{"station": "cut-01", "job_id": "j1", "result": "ok", "materials": film(*lots)} | fields
        )
        return self.fact(UnitWorked, unit_id, work=work, operator_role="operator", **envelope or {})
