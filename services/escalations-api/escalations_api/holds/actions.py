"""What people do with holds: place one, tick its units off, and release them."""

import hashlib

from escalations_api.domain.facts import FactKind
from escalations_api.domain.holds import StoredHold, hold_fact, listed
from escalations_api.holds import store
from escalations_api.holds.enforcement import HoldEnforcement
from escalations_api.holds.models import FoundBody, FoundResult, Hold, HoldBody, PlacedHold, ReleaseBody
from escalations_api.log import genealogy, holds
from escalations_api.log.horizons import Horizon
from escalations_api.log.writer import ProductionLog
from escalations_api.trace import lots, pruned
from escalations_api.trace.completeness import Completeness, check_scope
from floorline_contracts.base import new_id, now
from floorline_contracts.exact_json import dumps
from floorline_contracts.holds import (
    MAX_UNITS_PER_EVENT,
    HoldFacts,
    HoldPlaced,
    HoldReleased,
    ReleaseFacts,
    UnitsReleased,
)
from floorline_contracts.phrases import phrase
from floorline_runtime import access
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Database, Record, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, Invalid, NotFound

_WITH_KEY = "SELECT * FROM holds WHERE company_id = $1 AND key = $2"
_INSERT = """
INSERT INTO holds (
    id, company_id, key, request_digest, lot, reason, by, site_id, line_id,
    revision, applied, confirmed_revision
) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, '{}', 0) RETURNING *
"""
_TICK = """
UPDATE hold_units SET found_by = $3, found_at = CASE WHEN $3::text IS NOT NULL THEN now() END
WHERE hold_id = $1 AND unit_id = ANY ($2) AND (found_by IS NULL) <> ($3::text IS NULL)
"""
_RELEASE = """
UPDATE hold_units SET decision = $3, note = $4, released_by = $5, released_at = $6, release_revision = $7
WHERE hold_id = $1 AND unit_id = ANY ($2)
"""
_ANY_HELD = "SELECT EXISTS (SELECT FROM hold_units WHERE hold_id = $1 AND decision IS NULL)"
_END = "UPDATE holds SET decision = $2, note = $3, ended_by = $4, ended_at = now() WHERE id = $1"


class HoldActions:
    """Each takes the company's lock on holds, so two people's actions come one after the other."""

    def __init__(
        self, db: Database, events: Events, log: ProductionLog, enforcement: HoldEnforcement
    ) -> None:
        self._db = db
        self._events = events
        self._log = log
        self._enforcement = enforcement
        self._completeness = Completeness(db)

    async def place(self, caller: Caller, request: HoldBody, key: str | None) -> PlacedHold:
        access.to_hold(caller).require_anywhere()
        if key and request.key not in (None, key):
            raise Invalid("key: differs from the header Idempotency-Key. Give only one.", field="key")
        possible_doubts = await self._completeness.before_recall(caller)
        async with self._db.transaction() as tx:
            await holds.lock(tx, caller.company_id)
            hold = await self._find_or_create(tx, caller, request, key or request.key)
        hold = await self._enforcement.wait_for(hold.id)
        may_lack_units = possible_doubts.dead_letters or await Horizon.GENEALOGY.read(self._db)
        names = await self._names_in(hold) if may_lack_units else set()
        doubts = possible_doubts.report(hold.lot or "these units", names).doubts
        doubts += await pruned.of_recall(self._db, hold.company_id, names.union(request.units))
        if not hold.waiting_for:
            doubts = [doubt for doubt in doubts if doubt.cause != "log-behind"]
        [view] = await store.with_counts(self._db, [hold])
        return PlacedHold(**dict(view), doubts=doubts)

    async def _names_in(self, hold: StoredHold) -> set[str]:
        unit_ids = [row["unit_id"] for row in await store.placed_units(self._db, hold)]
        lot_names = [hold.lot] if hold.lot else []
        found = await genealogy.descendants(
            self._db, hold.company_id, lots=lot_names, unit_ids=unit_ids, max_depth=1
        )
        return found.names

    async def _find_or_create(self, tx: Tx, caller: Caller, request: HoldBody, key: str | None) -> StoredHold:
        company_id, lot = caller.company_id, request.lot
        digest = hashlib.sha256(dumps([lot, sorted(set(request.units)), request.reason])).hexdigest()
        if earlier := await tx.first(StoredHold, _WITH_KEY, company_id, key):
            if earlier.request_digest != digest:
                raise Conflict(
                    "This key was used for another hold. Use a new key.", code="idempotency-key-reused"
                )
            await _check_scope(tx, caller, earlier)
            return earlier

        named = await store.units_named(tx, company_id, {*request.units, *([lot] if lot else [])})
        if unknown := set(request.units) - named.keys():
            await pruned.refuse_if_any(tx, company_id, unknown)
            raise NotFound(
                phrase(
                    "Nothing is known of {names_list}, so nothing was held. Case and spaces count.",
                    names_list=listed(unknown),
                ),
                code="unknown-unit",
                field="units",
            )
        if lot and lot not in named:
            await lots.check_spelling(tx, company_id, lot)
        unit_ids = {unit_id for each in named.values() for unit_id in each}
        if not (lot or unit_ids):
            raise Invalid(
                phrase("There is nothing in {names_list} to hold.", names_list=listed(named)), field="units"
            )

        place = min(
            access.to_hold(caller).places, key=lambda place: (place.site_id or "", place.line_id or "")
        )
        hold = await tx.one(
            StoredHold,
            _INSERT,
            new_id("hold"),
            company_id,
            key,
            digest,
            lot,
            request.reason,
            caller.name,
            *place,
        )
        covered = await self._log.coverage.start(tx, hold, unit_ids)
        await _check_scope(tx, caller, hold)
        facts = _event_facts(hold, caller, covered)
        await self._events.add(tx, HoldPlaced(company_id=company_id, correlation_id=hold.id, data=facts))
        return hold

    async def tick_off(self, caller: Caller, hold_id: str, request: FoundBody) -> FoundResult:
        scope = access.to_see_work(caller).require_anywhere()
        async with self._db.transaction() as tx:
            await holds.lock(tx, caller.company_id)
            hold = await store.require(tx, caller, hold_id)
            units = [row for row in await store.covered_units(tx, hold, request.units) if not row["decision"]]
            if not units:
                raise Conflict(
                    phrase(
                        "{names_list} has been released from this hold.", names_list=listed(request.units)
                    ),
                    code="already-released",
                )
            _require_at_places(scope, units)
            unit_ids = [row["unit_id"] for row in units]
            await tx.execute(_TICK, hold.id, unit_ids, caller.name if request.found else None)
            [view] = await store.with_counts(tx, [hold])
        return FoundResult(**dict(view), units=unit_ids)

    async def release(self, caller: Caller, hold_id: str, request: ReleaseBody) -> Hold:
        scope = access.to_hold(caller).require_anywhere()
        await store.require(self._db, caller, hold_id)
        await self._completeness.catch_up()  # the decision is also for the units that were made a moment ago
        async with self._db.transaction() as tx:
            await holds.lock(tx, caller.company_id)
            hold = await store.require(tx, caller, hold_id)
            if request.units:
                units = await store.covered_units(tx, hold, request.units)
            else:
                units = await store.placed_units(tx, hold)
            held = [row for row in units if not row["decision"]]
            _require_at_places(scope, held)
            if not _is_repeat(hold, request, units):
                await self._release(tx, caller, hold, request, [row["unit_id"] for row in held])
        [view] = await store.with_counts(self._db, [await self._enforcement.wait_for(hold_id)])
        return view

    async def _release(
        self, tx: Tx, caller: Caller, hold: StoredHold, request: ReleaseBody, unit_ids: list[str]
    ) -> None:
        decision, note, at = request.decision, request.note, now()
        covered = await holds.of_units(tx, hold.company_id, unit_ids)
        earlier = await holds.standing_decisions(tx, hold.company_id, covered)
        chunks = list(genealogy.chunks(unit_ids, MAX_UNITS_PER_EVENT)) or [[]]
        revisions = await holds.take_revisions(tx, hold.id, len(chunks))
        for revision, chunk in zip(revisions, chunks, strict=True):
            await tx.execute(_RELEASE, hold.id, chunk, decision, note, caller.name, at, revision)
            facts = [
                hold_fact(hold, FactKind.HOLD_RELEASED, each, caller.name, at, decision=decision, note=note)
                for each in chunk
            ]
            await self._log.append(tx, facts)
        # A lot may still be in stock, so only a release of the whole hold frees it.
        ended = request.units is None or not (hold.lot or await tx.value(_ANY_HELD, hold.id))
        if ended:
            await tx.execute(_END, hold.id, decision, note, caller.name)
            await self._enforcement.close_alerts(tx, hold, phrase("The hold was released."))
        about = {"company_id": hold.company_id, "correlation_id": hold.id}
        changes = (
            UnitsReleased(
                **about,
                hold_id=hold.id,
                revision=revision,
                by=caller.name,
                decision=decision,
                note=note,
                unit_ids=chunk,
                ends_hold=ended and revision == revisions[-1],
                earlier_decisions={each: earlier[each] for each in chunk if each in earlier},
            )
            for revision, chunk in zip(revisions, chunks, strict=True)
        )
        data = ReleaseFacts(
            **dict(_event_facts(hold, caller, unit_ids)), decision=decision, note=note, ended=ended
        )
        await self._events.add(tx, *changes, HoldReleased(**about, data=data))


def _is_repeat(hold: StoredHold, request: ReleaseBody, units: list[Record]) -> bool:
    """Refuses a release that was decided on a stale screen."""
    if request.units is None:
        if hold.ended_at and hold.decision != request.decision:
            raise Conflict(
                phrase(
                    "{by} has already released this hold, as {decision_code}.",
                    by=hold.ended_by,
                    decision_code=hold.decision,
                ),
                code="already-released",
            )
        if not hold.ended_at and request.count not in (None, len(units)):
            raise Conflict(
                phrase(
                    "This hold has {units} units, not {count}. Look at it again.",
                    units=f"{len(units):,}",
                    count=f"{request.count:,}",
                ),
                code="hold-changed",
                field="count",
            )
        return hold.ended_at is not None
    if otherwise := [row for row in units if row["decision"] not in (None, request.decision)]:
        first = otherwise[0]
        same = [row["unit_id"] for row in otherwise if row["decision"] == first["decision"]]
        raise Conflict(
            phrase(
                "{by} has already released {names_list}, as {decision_code}. Nothing was changed.",
                by=first["released_by"],
                names_list=listed(same),
                decision_code=first["decision"],
            ),
            code="already-released",
            field="units",
        )
    return all(row["decision"] for row in units)


async def _check_scope(tx: Tx, caller: Caller, hold: StoredHold) -> None:
    if not access.to_hold(caller).covers():
        places = [(row["site_id"], row["line_id"]) for row in await store.placed_units(tx, hold)]
        check_scope(caller, hold.lot or "these units", places)


def _require_at_places(scope: access.Scope, units: list[Record]) -> None:
    for place in {(row["site_id"], row["line_id"]) for row in units}:
        scope.require(*place)


def _event_facts(hold: StoredHold, caller: Caller, unit_ids: list[str]) -> HoldFacts:
    return HoldFacts(
        hold_id=hold.id,
        lot=hold.lot,
        reason=hold.reason,
        by=caller.name,
        unit_count=len(unit_ids),
        units=sorted(unit_ids)[:MAX_UNITS_PER_EVENT],
    )
