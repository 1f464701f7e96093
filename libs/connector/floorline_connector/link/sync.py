"""Keeps a `Connector` serving what line-gateway assigns to it, and what it last assigned while it is away."""

import asyncio
import random
import secrets
import socket
import time
from typing import NoReturn

from pydantic import ValidationError

from floorline import ApiError, Client, FloorlineError, Unreachable
from floorline_connector.connector import Connector
from floorline_connector.link import setup_answers
from floorline_connector.link.machines import served_machines
from floorline_connector.link.settings import LinkSettings
from floorline_connector.link.stored import StoredLink
from floorline_connector.served_machine import MachineStatus
from floorline_contracts import connector_link, mqtt
from floorline_contracts.base import Model, explain
from floorline_contracts.connector_link import (
    Assignment,
    SetupAnswer,
    SetupRequest,
    SyncRequest,
    SyncResponse,
)
from floorline_contracts.keys import LineKey
from floorline_runtime.logs import log

_CALL_TIMEOUT_SEC = connector_link.MAX_SYNC_WAIT_SEC + 10
_MAX_RETRY_DELAY_SEC = 3.0
#: A broker that restarts, or has yet to get a new login, is back well within this time.
_PROBLEM_AFTER_SEC = 15


class CannotServe(Exception):
    """The connector must stop until somebody acts. The message says what to do."""


def _problem_of(status: MachineStatus) -> str | None:
    if status.storage_problem:
        return f"It cannot store its counts: {status.storage_problem}"
    return status.broker_problem and f"It cannot reach the MQTT broker: {status.broker_problem}"


class GatewayLink:
    def __init__(self, settings: LinkSettings, client: Client, connector: Connector) -> None:
        self._settings = settings
        self._client = client
        self._connector = connector
        self._stored = StoredLink(settings.state_folder, settings.token)
        self._run_id = secrets.token_hex(8)
        self._latest_run_id: str | None = None
        self._revision: str | None = None
        self._connected_since: float | None = None
        self._answering: dict[str, asyncio.Task[None]] = {}  # by request id
        self._problems_since: dict[str, float] = {}  # by topic

    async def run(self) -> NoReturn:
        """Raises CannotServe."""
        if assignment := self._stored.assignment():
            await self._serve(assignment)
        delay, logged_cause = 0.1, None
        try:
            while True:
                try:
                    await self._sync()
                    delay, logged_cause = 0.1, None
                except FloorlineError as error:
                    self._connected_since = None
                    await self._on_refusal(error)
                    if (cause := str(error)) != logged_cause:
                        log.warning("waiting", duty="syncing with line-gateway", cause=cause)
                    delay, logged_cause = min(delay * 2, _MAX_RETRY_DELAY_SEC), cause
                    await asyncio.sleep(delay * random.uniform(0.5, 1))
        finally:
            for task in self._answering.values():
                task.cancel()

    async def _sync(self) -> None:
        request = SyncRequest(
            connector_id=await self._connector.id(),
            run_id=self._run_id,
            latest_run_id=self._latest_run_id,
            host=socket.gethostname() or "a host with no name",
            connected_sec=time.monotonic() - self._connected_since if self._connected_since else 0,
            revision=self._revision,
            working_on=list(self._answering),
            problems=self._lasting_problems(),
        )
        answer = await self._post(connector_link.SYNC_PATH, request)
        try:
            response = SyncResponse.model_validate(answer)
        except ValidationError as error:
            raise CannotServe(
                f"Install line-gateway's version of Floorline here. Its answer has: {explain(error)}"
            ) from None
        self._connected_since = self._connected_since or time.monotonic()
        if response.assignment:
            # Stored first: a restart from an older term's assignment would discard the new term's counts.
            await asyncio.to_thread(self._stored.save_assignment, response.assignment)
            await self._serve(response.assignment)
        self._revision, self._latest_run_id = response.revision, response.latest_run_id
        self._stored.mark_synced()
        for each in response.requests:
            self._answering[each.id] = asyncio.create_task(self._answer(each))

    async def _post(self, path: str, body: Model) -> object:
        try:
            async with asyncio.timeout(_CALL_TIMEOUT_SEC):
                return await self._client.request("line-gateway", "POST", path, body)
        except TimeoutError:
            raise Unreachable(f"line-gateway did not answer within {_CALL_TIMEOUT_SEC} s.") from None
        except ValueError:  # such as a firewall's sign-in page
            raise Unreachable(f"What answers at {self._settings.url} is not Floorline.") from None

    async def _on_refusal(self, error: FloorlineError) -> None:
        if not isinstance(error, ApiError):
            return
        if error.code == "unauthenticated":
            self._stored.forget_assignment()
            raise CannotServe(error.detail)
        if error.code == connector_link.COPIED:
            self._stored.forget_assignment()
            await self._connector.serve([])
            await self._connector.id(renew=True)
            self._revision = None

    async def _serve(self, assignment: Assignment) -> None:
        await self._connector.serve(served_machines(self._settings, assignment))
        log.info("serving", machines=len(assignment.machines))
        if assignment.standing_by:
            log.warning("standing by, because another connector serves them", lines=assignment.standing_by)

    async def _answer(self, request: SetupRequest) -> None:
        try:
            answer = await setup_answers.answer(self._settings, request)
        except Exception as error:
            log.error("failed", duty="answering Setup", exc_info=error)
            answer = SetupAnswer(id=request.id, error="its log has the cause.")
        try:
            await self._post(connector_link.ANSWERS_PATH, answer)
        except FloorlineError as error:
            # It stays listed for a while, or the gateway would hand it out again at once.
            log.warning("waiting", duty="answering Setup", cause=str(error))
            await asyncio.sleep(_MAX_RETRY_DELAY_SEC)
        finally:
            del self._answering[request.id]

    def _lasting_problems(self) -> dict[str, str]:
        """By line. These are the problems that a machine cannot report as an alarm."""
        now = time.monotonic()
        problems = {
            topic: problem
            for topic, status in self._connector.statuses().items()
            if (problem := _problem_of(status))
        }
        since = self._problems_since = {topic: self._problems_since.get(topic, now) for topic in problems}
        return {
            str(LineKey(*mqtt.Address.parse(topic)[:3])): problem[:1000]
            for topic, problem in problems.items()
            if now - since[topic] >= _PROBLEM_AFTER_SEC
        }
