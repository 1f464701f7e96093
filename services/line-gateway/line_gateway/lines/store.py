"""Stores line files, and announces each change to the line's leader and the other services."""

from collections.abc import Awaitable, Callable

from floorline_contracts.base import duration
from floorline_contracts.exact_json import dumps
from floorline_contracts.keys import LineKey
from floorline_contracts.line_file import DowntimeSpec, LineFile
from floorline_contracts.lines import (
    BotAccount,
    DowntimeRules,
    LadderRules,
    LineDeclared,
    LineWorkcentersDeclared,
)
from floorline_contracts.phrases import phrase
from floorline_contracts.writes import ErpNamed
from floorline_runtime import audit
from floorline_runtime.bus.events import Events
from floorline_runtime.db.database import Queries, Record, Tx
from floorline_runtime.erp_names import store_erp_names
from floorline_runtime.identity.caller import Caller
from floorline_runtime.problems import Conflict, NotFound
from line_gateway.broker import logins
from line_gateway.domain.inputs import LineChanged
from line_gateway.input_queue import InputQueue
from line_gateway.lines.models import Line

_DECLARE = """
INSERT INTO lines AS line (id, company_id, file, version, state) VALUES ($1, $2, $3::text::json, 1, 'active')
ON CONFLICT (id) DO UPDATE
SET file = excluded.file, version = line.version + 1, state = 'active', updated_at = now()
WHERE line.state <> 'active' OR line.file::text <> excluded.file::text
RETURNING version
"""

_COLUMNS = "id, version, created_at, updated_at, file::text"
_GET = f"SELECT {_COLUMNS} FROM lines WHERE id = $1 AND state = 'active'"
_GET_AND_LOCK = f"SELECT {_COLUMNS} FROM lines WHERE id = ANY($1) AND state = 'active' ORDER BY id FOR SHARE"
# An advisory lock, because a line that is being added has no row to lock.
_LOCK_FOR_CHANGE = "SELECT pg_advisory_xact_lock(hashtext('line file'), hashtext($1))"


#: Runs in the transaction of a change. It gets the line's key, and its file or None if it was removed.
ChangeListener = Callable[[Tx, str, LineFile | None], Awaitable[None]]


def _downtime_rules(file: LineFile) -> DowntimeRules:
    downtime = file.downtime or DowntimeSpec()
    return DowntimeRules(
        machine_ids=[spec.machine_id for spec in file.machines],
        ask_after=duration(downtime.ask_after),
        reasons=downtime.reasons,
        operator_role=file.roles.operator,
        supervisor_role=downtime.supervisor,
    )


def _ladder_rules(file: LineFile) -> LadderRules:
    return LadderRules(
        steps=file.ladder,
        help=file.help,
        machine_roles=sorted({spec.role for spec in file.machines if spec.role}),
        stations=[*(spec.machine_id for spec in file.machines), *sorted(file.people)],
    )


class Lines:
    """The store of lines. It caches each parsed file, because a large one is slow to validate."""

    def __init__(self, events: Events, input_queue: InputQueue) -> None:
        self._events = events
        self._input_queue = input_queue
        self._parsed: dict[str, Line] = {}
        self.listeners: list[ChangeListener] = []

    async def get(
        self, db: Queries, company_id: str, site_id: str, line_id: str, *, lock: bool = False
    ) -> Line:
        """`lock` keeps the line from being changed or removed until the transaction ends."""
        key = LineKey(company_id, site_id, line_id)
        if lock:
            return (await self.get_and_lock(db, [key]))[0]
        return self._found(key, await db.row(_GET, str(key)))

    async def get_and_lock(self, db: Queries, keys: list[LineKey]) -> list[Line]:
        """As `get` with `lock`, for several lines in one statement."""
        rows = {row["id"]: row for row in await db.rows(_GET_AND_LOCK, list(map(str, keys)))}
        return [self._found(key, rows.get(str(key))) for key in keys]

    async def by_id(self, db: Queries, line_key: str) -> Line:
        """Returns the line even if it has been removed."""
        [row] = await db.rows(f"SELECT {_COLUMNS} FROM lines WHERE id = $1", line_key)
        return self._line(row)

    async def of_company(self, db: Queries, company_id: str, *, include_removed: bool = False) -> list[Line]:
        rows = await db.rows(
            f"SELECT {_COLUMNS} FROM lines WHERE company_id = $1 AND (state = 'active' OR $2) ORDER BY id",
            company_id,
            include_removed,
        )
        return list(map(self._line, rows))

    async def lock_for_change(self, tx: Tx, company_id: str, site_id: str, line_id: str) -> Line | None:
        """Returns the line, if it exists. Nobody else can declare or remove it until the transaction ends."""
        key = str(LineKey(company_id, site_id, line_id))
        await tx.execute(_LOCK_FOR_CHANGE, key)
        row = await tx.row(_GET, key)
        return self._line(row) if row else None

    async def declare(self, tx: Tx, caller: Caller, file: LineFile) -> Line:
        key = str(LineKey(caller.company_id, file.site_id, file.line_id))
        await tx.execute(_LOCK_FOR_CHANGE, key)
        if await tx.value(_DECLARE, key, caller.company_id, dumps(file).decode()):
            await logins.revoke_others(tx, key, [spec.machine_id for spec in file.machines])
            await self._announce(tx, caller, file, "line.declared", file.model_dump())
            for listener in self.listeners:
                await listener(tx, key, file)
        return await self.by_id(tx, key)

    async def renew_version(self, tx: Tx, line: Line) -> Line:
        """For a change to what belongs to the line but is not in its file. Needs `lock_for_change`."""
        await tx.execute("UPDATE lines SET updated_at = now() WHERE id = $1", line.id)
        return await self.by_id(tx, line.id)

    async def remove(self, tx: Tx, caller: Caller, line: Line) -> None:
        await tx.execute("SELECT FROM lines WHERE id = $1 FOR UPDATE", line.id)
        running = await tx.value(
            "SELECT count(*) FROM routes WHERE line = $1 AND live AND status = 'running'", line.id
        )
        if running:
            raise Conflict(
                f"{line.line_id} still has {running} running routes or open handoffs. Cancel them first."
                " A container that is being filled is one too, until it is closed.",
                code="line-in-use",
            )
        await logins.revoke_others(tx, line.id, [])
        await self._announce(
            tx, caller, line.file.model_copy(update={"machines": [], "ladder": []}), "line.removed", None
        )
        await tx.execute("UPDATE lines SET state = 'removing' WHERE id = $1", line.id)
        for listener in self.listeners:
            await listener(tx, line.id, None)

    async def on_erp_named(self, tx: Tx, events: list[ErpNamed]) -> None:
        """Has each of the company's leaders read the new name, which it does with its line's file."""
        companies = list(await store_erp_names(tx, events))
        keys = await tx.values(
            "SELECT id FROM lines WHERE company_id = ANY ($1) AND state = 'active'", companies
        )
        if keys:
            await self._input_queue.add(tx, *((key, LineChanged()) for key in keys))

    async def _announce(
        self, tx: Tx, caller: Caller, file: LineFile, action: str, changes: dict[str, object] | None
    ) -> None:
        bots = [BotAccount(machine_id=spec.machine_id, role=spec.role) for spec in file.machines if spec.role]
        await self._events.add(
            tx,
            LineDeclared(
                company_id=caller.company_id,
                site_id=file.site_id,
                line_id=file.line_id,
                machines=bots,
                downtime=_downtime_rules(file),
                ladder=_ladder_rules(file),
            ),
            LineWorkcentersDeclared(
                company_id=caller.company_id,
                site_id=file.site_id,
                line_id=file.line_id,
                workcenters=sorted({spec.workcenter for spec in file.machines if spec.workcenter}),
            ),
        )
        await self._input_queue.add(
            tx, (str(LineKey(caller.company_id, file.site_id, file.line_id)), LineChanged())
        )
        await audit.record(tx, caller, action, f"{file.site_id}/{file.line_id}", changes)

    def _found(self, key: LineKey, row: Record | None) -> Line:
        if row is None:
            raise NotFound(
                phrase(
                    "There is no line {line} at {site}. Declare it with `floorline line apply`.",
                    line=key.line_id,
                    site=key.site_id,
                )
            )
        return self._line(row)

    def _line(self, row: Record) -> Line:
        cached = self._parsed.get(row["id"])
        if cached is None or cached.updated_at != row["updated_at"]:
            file = LineFile.model_validate_json(row["file"])
            fields = {**row, "file": file, "site_id": file.site_id, "line_id": file.line_id}
            cached = self._parsed[row["id"]] = Line.model_validate(fields)
        return cached
