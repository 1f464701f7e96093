"""Previews an import of people, and carries it out in one transaction."""

import asyncio
from dataclasses import replace
from functools import partial

from escalations_api.accounts import badges, store
from escalations_api.accounts.editor import AccountEditor
from escalations_api.accounts.models import User, UserChange
from escalations_api.domain.badges import BadgeHasher
from escalations_api.domain.setup_warnings import GrantHolder
from escalations_api.people_import.plan import PersonPlan, plan_people
from escalations_api.people_import.sheet import COLUMNS
from escalations_api.setup_warnings.reader import SetupReader
from floorline_runtime.bus.calls import NoAnswer
from floorline_runtime.db.database import Database, Queries, Tx
from floorline_runtime.identity.caller import Caller
from floorline_runtime.identity.tables import users
from floorline_runtime.imports.report import ImportReport, ImportRequest
from floorline_runtime.imports.sheet import Sheet, read_sheet


class PeopleImporter:
    def __init__(self, db: Database, editor: AccountEditor, hasher: BadgeHasher, setup: SetupReader) -> None:
        self._db = db
        self._editor = editor
        self._hasher = hasher
        self._setup = setup

    async def preview(self, caller: Caller, content: str) -> ImportReport:
        sheet = await asyncio.to_thread(read_sheet, content, COLUMNS)
        report, plans = await self._plan(self._db, caller, sheet)
        await self._add_warnings(caller, report, plans)
        return report

    async def apply(self, caller: Caller, request: ImportRequest) -> ImportReport:
        sheet = await asyncio.to_thread(read_sheet, request.csv, COLUMNS)
        async with self._db.transaction() as tx:
            await store.lock_accounts(tx, caller.company_id)
            report, plans = await self._plan(tx, caller, sheet)
            report.check_may_apply(request)
            # Replaced badges are freed first, so that two people can swap theirs.
            for plan in plans:
                if plan.current and plan.changes_badge:
                    await badges.assign(tx, self._hasher, caller.company_id, plan.current.id, None)
            for plan, row in zip(plans, report.rows, strict=True):
                if row.action != "keep":
                    await self._save(tx, caller, plan)
            await store.check_an_admin_remains(tx, caller.company_id)
        return report

    async def _plan(self, db: Queries, caller: Caller, sheet: Sheet) -> tuple[ImportReport, list[PersonPlan]]:
        people = await db.all(User, store.users_of(caller.company_id).where(users.c.machine_of == ""))
        plans = plan_people(sheet.rows, people, caller, partial(self._hasher.hash, caller.company_id))
        etags = [plan.current.etag if plan.current else None for plan in plans]
        return ImportReport.of(sheet, [plan.report() for plan in plans], etags), plans

    async def _save(self, tx: Tx, caller: Caller, plan: PersonPlan) -> None:
        assert plan.wanted
        if plan.current:
            await self._editor.change(tx, caller, plan.current, plan.change())
            return
        created = await self._editor.create(tx, caller, plan.wanted)
        if plan.disabled:
            await self._editor.change(tx, caller, created, UserChange(disabled=True))

    async def _add_warnings(self, caller: Caller, report: ImportReport, plans: list[PersonPlan]) -> None:
        """Gives each row the warnings that the set-up would have about that person after the import."""
        try:
            setup = await self._setup.read(caller.company_id)
        except NoAnswer as failure:
            report.warnings.append(f"Roles, sites and lines were not checked: {failure.detail}")
            return
        replaced = {plan.current.name for plan in plans if plan.current and plan.wanted}
        holders = [each for each in setup.holders if each.kind != "person" or each.name not in replaced]
        rows = {}
        for plan, row in zip(plans, report.rows, strict=True):
            if plan.wanted and not plan.disabled:
                holders.append(GrantHolder("person", plan.wanted.name, plan.wanted.roles))
                rows[plan.wanted.name] = row
        for warning in replace(setup, holders=holders).warnings():
            if warning.kind == "person" and warning.name in rows:
                rows[warning.name].warnings.append(warning.message)
