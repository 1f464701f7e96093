"""The Python side of the API that scripts call: `console`, `secrets`, `email`, `http` and the library."""

import asyncio
from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import ValidationError

from floorline_contracts.base import Input, JsonObject, Name, explain
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.vault import Vault
from hook_runner.domain.config import HookConfig
from hook_runner.domain.email import Recipients, RenderedEmail
from hook_runner.domain.erp_results import SentRequest
from hook_runner.domain.local_time import plant_zone
from hook_runner.domain.masking import SecretMask
from hook_runner.domain.samples import SAMPLE_SITE
from hook_runner.domain.templates import render
from hook_runner.executions.http import (
    BeforeRequest,
    CheckedRequest,
    HttpCall,
    RequestFailed,
    check_request,
    redirected_call,
    script_response,
)
from hook_runner.executions.library import COMPUTATIONS
from hook_runner.executions.models import ConsoleLine, Effect
from hook_runner.sandbox.process import LimitExceeded

MAX_CONSOLE_LINES = 1000
MAX_CONSOLE_CHARACTERS = 100_000
MAX_EFFECTS = 50

T = TypeVar("T")

_TRIAL_REPLY = Reply(200, {}, b"{}", whole=True)


class SecretCall(Input):
    name: Name


class EmailCall(Input):
    template: Name
    data: JsonObject | None = None
    to: Recipients


class ScriptHost:
    """Serves one run's calls. In a `trial`, emails and HTTP requests are recorded but not sent."""

    def __init__(
        self,
        config: HookConfig,
        vault: Vault,
        outbound: Outbound,
        *,
        trial: bool,
        site_id: str | None = None,
        before_request: BeforeRequest | None = None,
    ) -> None:
        self.mask = SecretMask()
        self.console: list[ConsoleLine] = []
        self.effects: list[Effect] = []
        self.requests: list[SentRequest] = []
        self.emails_to_send: list[RenderedEmail] = []
        self._config = config
        self._vault = vault
        self._outbound = outbound
        self._trial = trial
        self._site_id = site_id
        self._before_request = before_request
        self._console_characters_left = MAX_CONSOLE_CHARACTERS

    async def masked(self, work: Callable[[SecretMask], T]) -> T:
        """Does the masking in a thread, since a long text can take seconds of CPU time."""
        return work(self.mask) if self.mask.is_empty else await asyncio.to_thread(work, self.mask)

    async def log(self, line: JsonObject) -> None:
        if len(self.console) == MAX_CONSOLE_LINES:
            raise LimitExceeded(f"it wrote more than {MAX_CONSOLE_LINES:,} lines to the console")
        try:
            written = ConsoleLine.model_validate(line)
        except ValidationError:
            raise LimitExceeded("it replaced a built-in function that the console needs") from None
        text = await self.masked(lambda mask: mask.text(written.text))
        self.console.append(ConsoleLine(level=written.level, text=text[: self._console_characters_left]))
        self._console_characters_left -= len(text)
        if self._console_characters_left < 0:
            raise LimitExceeded(f"it wrote more than {MAX_CONSOLE_CHARACTERS:,} characters to the console")

    async def call(self, call: JsonObject) -> JsonObject:
        """Returns the call's `value`, or an `error`, which prelude.js throws and the script may catch."""
        fields = call.get("fields")
        try:
            match call.get("name"):
                case "secrets.get":
                    return {"value": self._get_secret(SecretCall.model_validate(fields).name)}
                case "email.sendWithTemplate":
                    await self._send_email(EmailCall.model_validate(fields))
                    return {}
                case "http":
                    return {"value": await self._send_http(HttpCall.model_validate(fields))}
                case "plantTime.zone":
                    return {"value": self._plant_zone()}
                case str(name) if name in COMPUTATIONS and isinstance(fields, dict):
                    return {"value": COMPUTATIONS[name](**fields)}
                case _:
                    raise LimitExceeded("it replaced a built-in function that Floorline needs")
        except RequestFailed as error:
            return {"error": str(error), "details": {"mayHaveArrived": error.may_have_arrived}}
        except ValidationError as error:
            return {"error": explain(error)}
        except ValueError as error:
            return {"error": str(error)}

    def _get_secret(self, name: str) -> str:
        if name not in self._config.sealed_secrets:
            raise ValueError(f"there is no secret {name}")
        secret = self._vault.open(self._config.sealed_secrets[name])
        self.mask.add(secret)
        return secret

    async def _send_email(self, call: EmailCall) -> None:
        if call.template not in self._config.templates:
            raise ValueError(f"there is no email template {call.template}")
        if self.mask.value(call.to) != call.to:
            raise ValueError("to: an address cannot be a secret, because the queue of mail shows it")
        template = self._config.templates[call.template]
        data = await self.masked(lambda mask: mask.value(call.data or {}))
        rendered, missing = render(template, data, call.to)
        await self._record_effect(
            "email", f"To {', '.join(rendered.to)}: {rendered.subject}", rendered.text or rendered.html
        )
        if missing:
            blanks = f"The template {template.name} was given no {', '.join(missing)}, and left that blank."
            await self.log({"level": "warn", "text": blanks})
        if not self._trial:
            self.emails_to_send.append(rendered)

    def _plant_zone(self) -> str:
        return plant_zone(self._config.time_zones, None if self._site_id == SAMPLE_SITE else self._site_id)

    async def _send_http(self, call: HttpCall) -> JsonObject:
        sent_before = len(self.requests)
        try:
            while True:
                request = check_request(call, self._outbound, self._config.allowed_hosts)
                reply = await self._send_request(request)
                if not (next_call := redirected_call(request, reply)):
                    return script_response(request, reply)
                self.requests[-1].followed, call = True, next_call
        except ValueError as error:
            arrived = any(sent.may_have_arrived for sent in self.requests[sent_before:])
            raise RequestFailed(str(error), may_have_arrived=arrived) from None

    async def _send_request(self, request: CheckedRequest) -> Reply:
        if self._before_request:
            await self._before_request(request.call)
        summary = f"{request.call.method.upper()} {request.call.url}"
        body = request.body.decode(errors="replace").replace("\0", "") if request.body else None
        effect = await self._record_effect("http", summary, body)
        if self._trial:
            return _TRIAL_REPLY
        sent = SentRequest(summary, effect.summary, request.call.read_only)
        self.requests.append(sent)
        reply = await request.send(self._outbound)
        if isinstance(reply, NoReply):
            sent.may_have_arrived = reply.may_have_arrived
            effect.summary += f": {self.mask.text(reply.reason)}"
            raise ValueError(reply.reason)
        sent.status = reply.status if reply.whole else None
        effect.summary += f": {reply.status}"
        return reply

    async def _record_effect(self, kind: Literal["email", "http"], summary: str, body: str | None) -> Effect:
        if len(self.effects) == MAX_EFFECTS:
            raise LimitExceeded(f"it made more than {MAX_EFFECTS} emails and HTTP calls")
        shown = await self.masked(lambda mask: mask.line(body, 500)) if self._trial and body else None
        line = await self.masked(lambda mask: mask.line(summary, 300))
        self.effects.append(Effect(kind=kind, summary=line, body=shown))
        return self.effects[-1]
