"""The Python side of the API that scripts call: `console`, `secrets`, `email` and `http`."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, ValidationError

from floorline_contracts.base import Input, JsonObject, Name, explain
from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.vault import Vault
from hook_runner.domain.config import HookConfig
from hook_runner.domain.email import Recipients, RenderedEmail
from hook_runner.domain.hosts import is_allowed
from hook_runner.domain.masking import SecretMask
from hook_runner.domain.templates import render
from hook_runner.executions.models import ConsoleLine, Effect
from hook_runner.sandbox.process import LimitExceeded

MAX_CONSOLE_LINES = 1000
MAX_CONSOLE_CHARACTERS = 100_000
MAX_EFFECTS = 50
MAX_REPLY_BYTES = 1024 * 1024

_RESERVED_HEADERS = {"host", "content-length", "transfer-encoding", "connection"}
_TRIAL_REPLY = Reply(200, {}, b"{}", whole=True)


class SecretCall(Input):
    name: Name


class EmailCall(Input):
    template: Name
    data: JsonObject | None = None
    to: Recipients


class HttpCall(Input):
    method: Literal["get", "delete", "post", "put", "patch"]
    url: str = Field(max_length=8000)
    body: Any = None
    headers: dict[
        Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")],
        Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f]*$")],
    ] = {}
    timeout_sec: Decimal = Field(Decimal(300), gt=0, le=300)


class ScriptHost:
    """Serves one run's calls. In a `trial`, emails and HTTP requests are recorded but not sent."""

    def __init__(self, config: HookConfig, vault: Vault, outbound: Outbound, *, trial: bool) -> None:
        self.mask = SecretMask()
        self.console: list[ConsoleLine] = []
        self.effects: list[Effect] = []
        self.emails_to_send: list[RenderedEmail] = []
        self._config = config
        self._vault = vault
        self._outbound = outbound
        self._trial = trial
        self._console_characters_left = MAX_CONSOLE_CHARACTERS

    def log(self, line: JsonObject) -> None:
        if len(self.console) == MAX_CONSOLE_LINES:
            raise LimitExceeded(f"it wrote more than {MAX_CONSOLE_LINES:,} lines to the console")
        try:
            written = ConsoleLine.model_validate(line)
        except ValidationError:
            raise LimitExceeded("it replaced a built-in function that the console needs") from None
        text = self.mask.text(written.text)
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
                    self._send_email(EmailCall.model_validate(fields))
                    return {}
                case _:
                    return {"value": await self._send_http(HttpCall.model_validate(fields))}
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

    def _send_email(self, call: EmailCall) -> None:
        if call.template not in self._config.templates:
            raise ValueError(f"there is no email template {call.template}")
        if self.mask.value(call.to) != call.to:
            raise ValueError("to: an address cannot be a secret, because the queue of mail shows it")
        template = self._config.templates[call.template]
        rendered, missing = render(template, self.mask.value(call.data or {}), call.to)
        self._record_effect(
            "email", f"To {', '.join(rendered.to)}: {rendered.subject}", rendered.text or rendered.html
        )
        if missing:
            blanks = f"The template {template.name} was given no {', '.join(missing)}, and left that blank."
            self.log({"level": "warn", "text": blanks})
        if not self._trial:
            self.emails_to_send.append(rendered)

    async def _send_http(self, call: HttpCall) -> JsonObject:
        url = self._outbound.check_url(call.url)
        if not is_allowed(url, self._config.allowed_hosts):
            raise ValueError(f"{url.host}:{url.port} is not among the company's allowed hosts")
        headers = {name.lower(): value for name, value in call.headers.items()}
        if reserved := _RESERVED_HEADERS & headers.keys():
            raise ValueError(f"the header {min(reserved)} is set by Floorline")
        body = call.body
        if body is not None:
            is_text = isinstance(body, str)
            headers.setdefault("content-type", "text/plain; charset=utf-8" if is_text else "application/json")
            body = body if is_text else dumps(body).decode()
        effect = self._record_effect("http", f"{call.method.upper()} {call.url}", body)
        reply: Reply | NoReply = _TRIAL_REPLY
        if not self._trial:
            reply = await self._outbound.request(
                call.method,
                url,
                headers=headers,
                body=body and body.encode(),
                timeout=float(call.timeout_sec),
                max_body=MAX_REPLY_BYTES,
            )
            effect.summary += (
                f": {reply.status if isinstance(reply, Reply) else self.mask.text(reply.reason)}"
            )
        return _script_response(reply)

    def _record_effect(self, kind: Literal["email", "http"], summary: str, body: str | None) -> Effect:
        if len(self.effects) == MAX_EFFECTS:
            raise LimitExceeded(f"it made more than {MAX_EFFECTS} emails and HTTP calls")
        shown = self.mask.line(body, 500) if self._trial and body else None
        self.effects.append(Effect(kind=kind, summary=self.mask.line(summary, 300), body=shown))
        return self.effects[-1]


def _script_response(reply: Reply | NoReply) -> JsonObject:
    if isinstance(reply, NoReply):
        raise ValueError(reply.reason)
    if not reply.whole:
        raise ValueError(f"the answer broke off, or is longer than {MAX_REPLY_BYTES >> 20} MB")
    return {
        "status": reply.status,
        "ok": 200 <= reply.status < 300,
        "headers": {
            _replace_surrogates(name).lower(): _replace_surrogates(value)
            for name, value in reply.headers.items()
        },
        "body": reply.body.decode("utf-8-sig", errors="replace"),
    }


def _replace_surrogates(header: str) -> str:
    """A header's bytes that are not UTF-8 can arrive as surrogates, which JSON cannot carry."""
    return header.encode(errors="replace").decode()
