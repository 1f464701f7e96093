"""The endpoint that tries a series of set-up changes in one transaction, and rolls it back.

Each call goes through the service's own endpoint, so a dry run refuses exactly what a real one would.
"""

import asyncio
from collections import Counter
from urllib.parse import unquote

from fastapi import APIRouter, Request
from starlette.types import Message

from floorline_contracts.dry_runs import FAILED_DEPENDENCY, DryRun, DryRunAnswer, DryRunCall, DryRunResult
from floorline_contracts.exact_json import dumps, loads
from floorline_runtime import audit
from floorline_runtime.db.database import Database
from floorline_runtime.http.callers import Admin
from floorline_runtime.http.routing import api_router
from floorline_runtime.http.setup_changes import SecretFindings, dry_call
from floorline_runtime.identity.caller import Caller
from floorline_runtime.logs import log
from floorline_runtime.problems import Unavailable

#: A dry run holds the locks of its changes until it ends, so this is below `pool.LOCK_WAIT_SEC`.
LIMIT_SEC = 20

_MAX_TARGET_LENGTH = 500
_CONNECTION_KEYS = ("type", "asgi", "http_version", "scheme", "server", "client")


class _WrongGuesses:
    """The values that a dry run has found to differ from stored secrets, counted by record and field.

    They are audited after the rollback, or an admin could search for a secret and leave no trace.
    """

    def __init__(self) -> None:
        self._added_ids: set[str] = set()
        self._counts: dict[str, Counter[str]] = {}
        self._names: dict[str, str | None] = {}

    def add(self, call: DryRunCall, answer: DryRunAnswer, findings: SecretFindings) -> None:
        body, is_added = answer.body or {}, answer.status == 201
        if is_added and call.method == "POST":
            self._added_ids.add(body["id"])
        is_stored = self._added_ids.isdisjoint(call.path.split("/"))
        if fields := findings.unlike_others + (findings.unlike_own if is_stored else []):
            target = unquote(call.path)[:_MAX_TARGET_LENGTH]
            self._counts.setdefault(target, Counter()).update(fields)
            self._names[target] = None if is_added else body.get("name")

    async def audit(self, db: Database, by: Caller) -> None:
        async with db.transaction() as tx:
            for target, counts in self._counts.items():
                await audit.record(
                    tx, by, "secret.tried", target, {"wrong": dict(counts)}, name=self._names[target]
                )


def routes(db: Database) -> APIRouter:
    api = api_router("Operations")

    @api.post("/api/dry-run")
    async def dry_run(caller: Admin, request: Request, body: DryRun) -> DryRunResult:
        """Answers the calls in order, each as if those before it had been made, and changes nothing.

        It takes the calls that are marked `x-setup-change`.
        """
        log.info("dry run", by=caller.name, calls=len(body.calls))
        ids: dict[str, str | None] = {}
        answers, guesses = [], _WrongGuesses()
        try:
            async with asyncio.timeout(LIMIT_SEC), db.rolled_back():
                for call in body.calls:
                    filled = call.with_ids(ids)
                    answer = DryRunAnswer(status=FAILED_DEPENDENCY)
                    if filled:
                        with dry_call() as findings:
                            answer = await _send(request, filled, findings)
                        guesses.add(filled, answer, findings)
                    if call.placeholder:
                        ids[call.placeholder] = (answer.body or {}).get("id")
                    answers.append(answer)
        except TimeoutError:
            raise Unavailable(
                f"The dry run took over {LIMIT_SEC} s. Try again, or with fewer changes at once."
            ) from None
        await guesses.audit(db, caller)
        return DryRunResult(answers=answers)

    return api


async def _send(request: Request, call: DryRunCall, findings: SecretFindings) -> DryRunAnswer:
    """Dispatches the call to this service's ASGI app, in the present task and with the caller's token."""
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": dumps(call.body)}

    async def send(message: Message) -> None:
        sent.append(message)

    scope = {key: request.scope[key] for key in _CONNECTION_KEYS} | {
        "method": call.method,
        "path": unquote(call.path),
        "raw_path": call.path.encode(),
        "query_string": b"",
        "headers": [(b"authorization", request.headers["authorization"].encode("latin-1"))],
    }
    await request.app(scope, receive, send)
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError  # `ShutdownMiddleware` has turned the cancellation into an answer
    content = b"".join(message.get("body", b"") for message in sent)
    return DryRunAnswer(
        status=sent[0]["status"], body=loads(content) if content else None, changed_secrets=findings.changed
    )
