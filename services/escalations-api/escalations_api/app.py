"""Wires escalations-api together: its workers, bus handlers and routes."""

from functools import partial
from pathlib import Path

from fastapi import APIRouter
from prometheus_client import Gauge

from escalations_api import tables
from escalations_api.accounts import api as accounts_api
from escalations_api.accounts import bots, me
from escalations_api.accounts.departures import Departures
from escalations_api.accounts.editor import AccountEditor
from escalations_api.dashboard.wiring import wire_dashboard
from escalations_api.domain.badges import BadgeHasher
from escalations_api.escalations import api, handlers
from escalations_api.escalations.executor import CommandExecutor
from escalations_api.escalations.feed import ChangeFeed
from escalations_api.escalations.metrics import EscalationMetrics
from escalations_api.escalations.outages import OutageMonitor
from escalations_api.escalations.search import PENDING
from escalations_api.escalations.store import SHIFT_DEADLINES
from escalations_api.escalations.timer import DeadlineTimer
from escalations_api.escalations.user_commands import UserCommands
from escalations_api.figures import api as figures_api
from escalations_api.help_calls import api as help_api
from escalations_api.holds import api as holds_api
from escalations_api.holds.actions import HoldActions
from escalations_api.holds.enforcement import HoldEnforcement
from escalations_api.log import machines, partitions
from escalations_api.log.writer import ProductionLog
from escalations_api.oee import api as oee_api
from escalations_api.oee import questions, totals
from escalations_api.oee.reports import OeeReports
from escalations_api.oee.stops import StopEditor
from escalations_api.packages import api as packages_api
from escalations_api.packages.packer import Packer
from escalations_api.people_import import api as import_api
from escalations_api.people_import.importer import PeopleImporter
from escalations_api.retention.wiring import wire_retention
from escalations_api.settings import EscalationsSettings
from escalations_api.setup_warnings import api as setup_warnings_api
from escalations_api.setup_warnings.reader import SetupReader
from escalations_api.sign_on import api as sign_on_api
from escalations_api.sign_on.accounts import SignOnAccounts
from escalations_api.sign_on.oidc_client import OidcClient
from escalations_api.sites import api as sites_api
from escalations_api.tablets import api as tablets_api
from escalations_api.tablets.badge_sign_in import BadgeAuthenticator
from escalations_api.tablets.operators import TabletOperators
from escalations_api.trace import api as trace_api
from floorline_contracts.escalations import CreateAhead, EscalationRequest, ReadOpenEscalations
from floorline_contracts.facts import ContainerLevel, Fact, LineObserved, MachineFact
from floorline_contracts.holds import HoldApplied
from floorline_contracts.lines import LineDeclared, UnitMoved
from floorline_contracts.writes import ErpNamed
from floorline_runtime.clock_steps import DeadlineClock, host_clock
from floorline_runtime.db.database import Database, Tx
from floorline_runtime.db.group_commit import GroupCommit
from floorline_runtime.erp_names import store_erp_names
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service

#: Reports have a pool of their own, so that they cannot take the connections that the floor needs.
REPORT_CONNECTIONS = 4


async def _on_lines_declared(executor: CommandExecutor, tx: Tx, lines: list[LineDeclared]) -> None:
    await handlers.apply_ladders(executor, tx, lines)
    await bots.sync_with_lines(tx, lines)
    await machines.sync_with_lines(tx, lines)


def wire(runtime: Runtime, settings: EscalationsSettings) -> list[APIRouter]:
    db, health = runtime.db, runtime.health

    reports_db = runtime.workers.add_resource(Database(db.url, db.schema, connections=REPORT_CONNECTIONS))
    log = ProductionLog(runtime.events, runtime.alerts)
    runtime.workers.every(
        "making partitions", partitions.CHECK_EVERY_SEC, partial(partitions.create_ahead, db)
    )

    clock = DeadlineClock(db, runtime.workers, host_clock, SHIFT_DEADLINES)
    executor = CommandExecutor(runtime.events, log, clock)
    commands = UserCommands(db, executor)
    timer = DeadlineTimer(db, executor)
    outages = OutageMonitor(runtime.calls, runtime.leases, runtime.health)
    feed = ChangeFeed(db, runtime.signals, runtime.tokens, outages, runtime.workers.stopping)
    executor.listeners += [feed.publish, timer.wake_if_due_soon, EscalationMetrics(health.registry).record]
    runtime.workers.run_forever("timer", timer.run)
    runtime.workers.run_forever("streams", feed.fan_out)
    runtime.workers.run_forever("outages", outages.run)

    departures = Departures(runtime.events, executor)
    operators = TabletOperators(runtime.events, departures)
    badge_hasher = BadgeHasher(lambda: runtime.vault.key_for("badges"))
    account_editor = AccountEditor(departures, badge_hasher)
    oidc = OidcClient(runtime.workers.add_resource(Outbound.from_settings(settings)), runtime.vault)
    sign_on_accounts = SignOnAccounts(db, departures)

    setup_reader = SetupReader(db, runtime.calls)

    enforcement = HoldEnforcement(db, runtime.alerts, runtime.workers)

    reasons = questions.ReasonQuestions(db, runtime.alerts)
    runtime.workers.every("asking for reasons", questions.REVIEW_EVERY_SEC, reasons.review_due)
    runtime.workers.every(
        "totalling shifts", totals.STORE_EVERY_SEC, partial(totals.store_ended_shifts, reports_db)
    )

    runtime.handlers.on(HoldApplied, enforcement.record_acks)
    runtime.handlers.on(EscalationRequest, partial(handlers.apply_requests, executor))
    runtime.handlers.on(LineDeclared, partial(_on_lines_declared, executor))
    runtime.handlers.on(ErpNamed, store_erp_names)
    for kind in (Fact, MachineFact, LineObserved, ContainerLevel):
        runtime.handlers.on(kind, log.record_events)
    runtime.handlers.on(UnitMoved, log.record_moves)
    runtime.calls.answer(CreateAhead, partial(handlers.create_ahead, GroupCommit(db, executor.execute)))
    runtime.calls.answer(ReadOpenEscalations, partial(handlers.read_open, db))

    health.watch_queue("pending-rows", tables.escalations.c.created_at, PENDING)
    streams = Gauge("floorline_open_streams", "Open event streams", registry=health.registry)
    streams.set_function(feed.count_streams)
    wire_retention(runtime, settings, reports_db)

    return [
        # The busiest routes come first, since routes are tried in order. They read items on `queues`, as
        # their group commit does, so that a connection need not switch its planner setting for each call.
        api.write_routes(db.queues, commands),
        api.read_routes(db, feed),
        api.bulk_routes(commands),
        help_api.routes(db, commands),
        trace_api.routes(reports_db, db, log),
        packages_api.routes(Packer(db.queues, log)),
        holds_api.routes(db, HoldActions(db, runtime.events, log, enforcement)),
        figures_api.routes(reports_db),
        oee_api.routes(OeeReports(reports_db), StopEditor(db, log, reasons)),
        sites_api.routes(db, runtime.events),
        accounts_api.user_routes(db, departures, account_editor),
        accounts_api.token_routes(db),
        import_api.routes(PeopleImporter(db, account_editor, badge_hasher, setup_reader)),
        setup_warnings_api.routes(setup_reader),
        me.routes(db, runtime.events, departures),
        tablets_api.routes(db, operators),
        sign_on_api.routes(db, runtime.vault, oidc, sign_on_accounts),
        *wire_dashboard(
            runtime,
            settings,
            departures,
            operators,
            BadgeAuthenticator(db, badge_hasher, operators),
            outages,
            oidc,
            sign_on_accounts,
        ),
    ]


SERVICE = Service(
    name="escalations-api",
    summary="Holds work that waits for a person or a machine, and traces every unit and lot",
    settings=EscalationsSettings,
    tables=tables.metadata,
    migrations=Path(__file__).parent / "migrations",
    wire=wire,
)
