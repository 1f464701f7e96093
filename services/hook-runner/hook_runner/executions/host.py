"""What a running script can call: console, secrets, email and http. One of these serves one run."""

from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, ValidationError

from floorline_contracts.base import Input, JsonObject, Name, explain
from floorline_contracts.exact_json import dumps
from floorline_runtime.outbound.client import NoReply, Outbound, Reply
from floorline_runtime.vault import Vault
from hook_runner.access.hosts import is_allowed
from hook_runner.executions.masking import Mask
from hook_runner.executions.models import ConsoleLine, Effect
from hook_runner.mail.models import Letter, Recipients
from hook_runner.mail.templates import fill
from hook_runner.sandbox.process import OverLimit
from hook_runner.setups import Setup

CONSOLE_LINES = 1000
CONSOLE_CHARACTERS = 100_000
MOST_EFFECTS = 50
REPLY_BYTES = 1024 * 1024

_OUR_HEADERS = {"host", "content-length", "transfer-encoding", "connection"}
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
    """In a `trial` a call is checked and recorded, and nothing leaves."""

    def __init__(self, setup: Setup, vault: Vault, outbound: Outbound, *, trial: bool) -> None:
        self.mask = Mask()
        self.console: list[ConsoleLine] = []
        self.effects: list[Effect] = []
        self.letters: list[Letter] = []
        self._setup = setup
        self._vault = vault
        self._outbound = outbound
        self._trial = trial
        self._room = CONSOLE_CHARACTERS

    def log(self, line: JsonObject) -> None:
        if len(self.console) == CONSOLE_LINES:
            raise OverLimit(f"it wrote more than {CONSOLE_LINES:,} lines to the console")
        try:
            written = ConsoleLine.model_validate(line)
        except ValidationError:
            raise OverLimit("it replaced a built-in function that the console needs") from None
        text = self.mask.text(written.text)
        self.console.append(ConsoleLine(level=written.level, text=text[: self._room]))
        self._room -= len(text)
        if self._room < 0:
            raise OverLimit(f"it wrote more than {CONSOLE_CHARACTERS:,} characters to the console")

    async def call(self, call: JsonObject) -> JsonObject:
        """An `error` is thrown in the script, which may catch it."""
        fields = call.get("fields")
        try:
            match call.get("name"):
                case "secrets.get":
                    return {"value": self._secret(SecretCall.model_validate(fields).name)}
                case "email.sendWithTemplate":
                    self._email(EmailCall.model_validate(fields))
                    return {}
                case _:
                    return {"value": await self._http(HttpCall.model_validate(fields))}
        except ValidationError as error:
            return {"error": explain(error)}
        except ValueError as error:
            return {"error": str(error)}

    def _secret(self, name: str) -> str:
        if name not in self._setup.sealed_secrets:
            raise ValueError(f"there is no secret {name}")
        secret = self._vault.open(self._setup.sealed_secrets[name])
        self.mask.add(secret)
        return secret

    def _email(self, call: EmailCall) -> None:
        if call.template not in self._setup.templates:
            raise ValueError(f"there is no email template {call.template}")
        if self.mask.value(call.to) != call.to:
            raise ValueError("to: an address cannot be a secret, because the queue of mail shows it")
        template = self._setup.templates[call.template]
        letter, missing = fill(template, self.mask.value(call.data or {}), call.to)
        self._note("email", f"To {', '.join(letter.to)}: {letter.subject}", letter.text or letter.html)
        if missing:
            blanks = f"The template {template.name} was given no {', '.join(missing)}, and left that blank."
            self.log({"level": "warn", "text": blanks})
        if not self._trial:
            self.letters.append(letter)

    async def _http(self, call: HttpCall) -> JsonObject:
        url = self._outbound.check_url(call.url)
        if not is_allowed(url, self._setup.hosts):
            raise ValueError(f"{url.host}:{url.port} is not among the company's allowed hosts")
        headers = {name.lower(): value for name, value in call.headers.items()}
        if ours := _OUR_HEADERS & headers.keys():
            raise ValueError(f"the header {min(ours)} is set by Floorline")
        body = call.body
        if body is not None:
            is_text = isinstance(body, str)
            headers.setdefault("content-type", "text/plain; charset=utf-8" if is_text else "application/json")
            body = body if is_text else dumps(body).decode()
        effect = self._note("http", f"{call.method.upper()} {call.url}", body)
        reply: Reply | NoReply = _TRIAL_REPLY
        if not self._trial:
            reply = await self._outbound.request(
                call.method,
                url,
                headers=headers,
                body=body and body.encode(),
                timeout=float(call.timeout_sec),
                max_body=REPLY_BYTES,
            )
            effect.summary += (
                f": {reply.status if isinstance(reply, Reply) else self.mask.text(reply.reason)}"
            )
        return _as_the_script_sees(reply)

    def _note(self, kind: Literal["email", "http"], summary: str, body: str | None) -> Effect:
        if len(self.effects) == MOST_EFFECTS:
            raise OverLimit(f"it made more than {MOST_EFFECTS} emails and HTTP calls")
        shown = self.mask.line(body, 500) if self._trial and body else None
        self.effects.append(Effect(kind=kind, summary=self.mask.line(summary, 300), body=shown))
        return self.effects[-1]


def _as_the_script_sees(reply: Reply | NoReply) -> JsonObject:
    if isinstance(reply, NoReply):
        raise ValueError(reply.reason)
    if not reply.whole:
        raise ValueError(f"the answer broke off, or is longer than {REPLY_BYTES >> 20} MB")
    return {
        "status": reply.status,
        "ok": 200 <= reply.status < 300,
        "headers": {_text(name).lower(): _text(value) for name, value in reply.headers.items()},
        "body": reply.body.decode("utf-8-sig", errors="replace"),
    }


def _text(header: str) -> str:
    """aiohttp keeps bytes that are not UTF-8 as surrogates, which JSON cannot carry."""
    return header.encode(errors="replace").decode()
