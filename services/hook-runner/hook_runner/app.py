from pathlib import Path

from fastapi import APIRouter
from prometheus_client import Gauge

from floorline_contracts.base import duration
from floorline_contracts.hooks import RunAfterHooks, RunBeforeHooks
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from hook_runner import tables
from hook_runner.access import api as access
from hook_runner.executions import api as executions
from hook_runner.executions.runner import Runner
from hook_runner.executions.store import Journal
from hook_runner.hooks import api as hooks
from hook_runner.hooks.after import AfterHooks
from hook_runner.hooks.before import BeforeHooks
from hook_runner.mail import api as mail
from hook_runner.mail.sender import MailSender
from hook_runner.mail.smtp import MailServer
from hook_runner.sandbox.pool import Pool
from hook_runner.scripts import api as scripts
from hook_runner.settings import HookSettings
from hook_runner.setups import Setups
from hook_runner.trials import api as trials
from hook_runner.trials.trying import Trying


def wire(runtime: Runtime, settings: HookSettings) -> list[APIRouter]:
    db = runtime.db
    pool = runtime.workers.add_resource(Pool(settings.script_workers))
    runtime.workers.every("trimming workers", 3, pool.trim)
    outbound = runtime.workers.add_resource(Outbound(allow_loopback=settings.allow_loopback))
    smtp_url = settings.smtp_url.get_secret_value() if settings.smtp_url else None
    sender = MailSender(runtime, MailServer(smtp_url, settings.mail_from), settings.mail_retry_sec)
    setups, journal = Setups(db), Journal(sender.wake)
    runner = Runner(pool, runtime.vault, outbound, runtime.health.registry)

    runtime.calls.answer(RunBeforeHooks, BeforeHooks(db, setups, runner, journal).answer)
    after_hooks = AfterHooks(runtime, setups, runner, journal)
    runtime.subscriber.prefer_large_batches()
    runtime.handlers.on(RunAfterHooks, after_hooks.queue)
    runtime.handlers.on_dead_letter(RunAfterHooks, after_hooks.not_queued)
    _look_after(runtime, settings, pool)
    return [
        scripts.routes(db, pool),
        hooks.routes(db),
        trials.routes(db, pool, Trying(db, runtime.calls, setups, runner, journal)),
        executions.routes(db),
        mail.template_routes(db),
        mail.email_routes(db, sender),
        access.secret_routes(db, runtime.vault),
        access.host_routes(db, outbound),
    ]


def _look_after(runtime: Runtime, settings: HookSettings, pool: Pool) -> None:
    emails = tables.emails.c
    runtime.health.watch_queue("after-hooks", tables.after_jobs.c.created_at)
    runtime.health.watch_queue("emails", emails.created_at, emails.state == "queued")
    workers = Gauge("floorline_script_workers", "Worker processes alive", registry=runtime.health.registry)
    workers.set_function(lambda: len(pool.workers))
    runtime.retention.prune(tables.executions.c.created_at, duration(settings.keep_executions))
    runtime.retention.prune(tables.verdicts.c.created_at, duration(settings.keep_executions))
    runtime.retention.prune(emails.created_at, duration(settings.keep_emails), emails.state == "sent")


SERVICE = Service(
    "hook-runner",
    "Runs the company's scripts before and after its writes and moves",
    HookSettings,
    tables.metadata,
    Path(__file__).parent / "migrations",
    wire,
)
