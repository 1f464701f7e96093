"""Wires hook-runner: its bus handlers, background work and HTTP routes."""

from pathlib import Path

from fastapi import APIRouter
from prometheus_client import Gauge

from floorline_contracts.base import duration
from floorline_contracts.erp_scripts import ErpScriptChosen, RunBook, RunCheck, RunFind
from floorline_contracts.hooks import RunAfterHooks, RunBeforeHooks
from floorline_contracts.mail import SendEmail
from floorline_contracts.sites import SiteDeclared
from floorline_runtime.config_cache import ConfigCache
from floorline_runtime.outbound.client import Outbound
from floorline_runtime.runtime import Runtime
from floorline_runtime.service import Service
from hook_runner import tables
from hook_runner.allowed_hosts import api as allowed_hosts
from hook_runner.config import load_config
from hook_runner.erp.attempts import KEEP_ATTEMPTS
from hook_runner.erp.calls import ErpScriptCalls
from hook_runner.erp.choice import on_script_chosen
from hook_runner.erp.runner import ErpScriptRunner
from hook_runner.examples import api as examples
from hook_runner.executions import api as executions
from hook_runner.executions.runner import ScriptRunner
from hook_runner.executions.store import ExecutionStore
from hook_runner.hooks import api as hooks
from hook_runner.hooks.after import AfterHooks
from hook_runner.hooks.before import BeforeHooks
from hook_runner.mail import api as mail
from hook_runner.mail.sender import MailSender
from hook_runner.mail.smtp import MailServer
from hook_runner.sandbox.pool import SandboxPool
from hook_runner.script_secrets import api as script_secrets
from hook_runner.scripts import api as scripts
from hook_runner.settings import HookSettings
from hook_runner.time_zones import on_site_declared
from hook_runner.trials import api as trials
from hook_runner.trials import erp as erp_trials
from hook_runner.trials.tester import HookTester


def wire(runtime: Runtime, settings: HookSettings) -> list[APIRouter]:
    db = runtime.db
    pool = runtime.workers.add_resource(SandboxPool(settings.script_workers))
    runtime.workers.every("trimming workers", 3, pool.trim)
    outbound = runtime.workers.add_resource(Outbound.from_settings(settings))
    smtp_url = settings.smtp_url.get_secret_value() if settings.smtp_url else None
    server = MailServer(
        smtp_url,
        settings.mail_from,
        ehlo_name=settings.smtp_ehlo_name,
        ca_file=settings.smtp_ca_file,
        cert_file=settings.smtp_cert_file,
    )
    sender = MailSender(runtime, server, settings.mail_retry_sec)
    configs, execution_store = ConfigCache(db, load_config), ExecutionStore(sender.wake)
    runner = ScriptRunner(pool, runtime.vault, outbound, runtime.health.registry)

    runtime.calls.answer(RunBeforeHooks, BeforeHooks(db, configs, runner, execution_store).get_verdict)
    after_hooks = AfterHooks(runtime, configs, runner, execution_store)
    runtime.subscriber.prefer_large_batches()
    runtime.handlers.on(RunAfterHooks, after_hooks.enqueue)
    runtime.handlers.on_dead_letter(RunAfterHooks, after_hooks.report_not_queued)
    erp_runner = ErpScriptRunner(pool, runtime.vault, outbound)
    erp_calls = ErpScriptCalls(db, configs, erp_runner, execution_store)
    runtime.calls.answer(RunBook, erp_calls.book)
    runtime.calls.answer(RunFind, erp_calls.find)
    runtime.calls.answer(RunCheck, erp_calls.check)
    runtime.handlers.on(ErpScriptChosen, on_script_chosen)
    runtime.handlers.on(SendEmail, sender.enqueue)
    runtime.handlers.on(SiteDeclared, on_site_declared)
    _register_metrics(runtime, pool)
    _register_retention(runtime, settings)
    return [
        scripts.routes(db, pool),
        examples.routes(),
        erp_trials.routes(db, pool, runtime.calls, configs, erp_runner, execution_store),
        hooks.routes(db),
        trials.routes(db, pool, HookTester(db, runtime.calls, configs, runner, execution_store)),
        executions.routes(db),
        mail.template_routes(db),
        mail.email_routes(db, sender),
        script_secrets.routes(db, runtime.vault),
        allowed_hosts.routes(db, outbound),
    ]


def _register_metrics(runtime: Runtime, pool: SandboxPool) -> None:
    emails = tables.emails.c
    runtime.health.watch_queue("after-hooks", tables.after_jobs.c.created_at)
    runtime.health.watch_queue("emails", emails.created_at, emails.state == "queued")
    workers = Gauge("floorline_script_workers", "Worker processes alive", registry=runtime.health.registry)
    workers.set_function(lambda: len(pool.workers))


def _register_retention(runtime: Runtime, settings: HookSettings) -> None:
    emails = tables.emails.c
    runtime.retention.prune(tables.executions.c.created_at, duration(settings.keep_executions))
    runtime.retention.prune(tables.verdicts.c.created_at, duration(settings.keep_executions))
    runtime.retention.prune(tables.erp_attempts.c.created_at, KEEP_ATTEMPTS)
    runtime.retention.prune(emails.created_at, duration(settings.keep_emails), emails.state == "sent")


SERVICE = Service(
    "hook-runner",
    "Runs the company's scripts: its hooks, and the one that connects its ERP",
    HookSettings,
    tables.metadata,
    Path(__file__).parent / "migrations",
    wire,
)
