"""The set-up records of hook-runner: scripts, their hooks, and the secrets, hosts and templates they use."""

import re
from collections.abc import Hashable, Iterator
from functools import cached_property

from floorline import Client
from floorline_cli.plant_files.documents import plain_text
from floorline_cli.plant_files.kind import Kind, KindWithIds, Plan, Record, RecordKey, RecordsByKind, Step
from floorline_contracts.base import JsonObject
from floorline_contracts.dry_runs import DryRunCall
from hook_runner.allowed_hosts.api import HostNote
from hook_runner.domain.hosts import normalize_host
from hook_runner.hooks.models import NewHook
from hook_runner.mail.models import NewTemplate
from hook_runner.script_secrets.api import SecretValue
from hook_runner.scripts.models import NewScript

_QUOTED_URL = re.compile(r"""["'`](https?://([^\s"'`/?#]+)[^\s"'`]*)""", re.IGNORECASE)


class _HookRunnerKind(Kind):
    service = "hook-runner"

    def document(self, item: JsonObject) -> JsonObject:
        texts = {name: plain_text(item[name]) for name in item if (name,) in self.texts and item[name]}
        return super().document(item | texts)

    def dry_run_group(self, record: Record) -> Hashable | None:
        return self.service


class ScriptSecrets(_HookRunnerKind):
    noun = "secret"
    path = "/api/secrets"
    home = "secrets.json"
    model = SecretValue
    is_listed = True
    secrets = (("value",),)

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        if self.body(record, plan):
            yield from super().save(record, current, plan)


class AllowedHosts(_HookRunnerKind):
    noun = "allowed host"
    path = "/api/allowed-hosts"
    home = "allowed-hosts.json"
    model = HostNote
    is_listed = True
    address_fields = (("name",),)

    def checked(self, document: JsonObject) -> JsonObject:
        return document | {"name": normalize_host(document["name"])}


class EmailTemplates(_HookRunnerKind):
    noun = "email template"
    path = "/api/email-templates"
    home = "email-templates"
    model = NewTemplate
    texts = {("text",): ".txt", ("html",): ".html"}


class Scripts(_HookRunnerKind, KindWithIds):
    noun = "script"
    path = "/api/scripts"
    home = "scripts"
    model = NewScript
    namesakes = "numbered"
    texts = {("source",): ".js"}

    def new_addresses(self, record: Record, current: Record | None, plan: Plan) -> list[str]:
        """The URLs in its source. A new script's count only if an allowed host would let it call them.

        A test database often shares its host with the real one, so the allowed hosts alone are no guard.
        """
        if (
            current
            and _is_the_erps(current, plan)
            and current.document["source"] != record.document["source"]
        ):
            return ["its new source, which decides where the ERP is"]
        known = [current] if current else plan.installed[Scripts].values()
        used = {url for each in known for url, _ in _QUOTED_URL.findall(each.document["source"])}
        hosts = {key.names[0].rsplit(":", 1)[0] for key in plan.installed[AllowedHosts]}
        return [
            url
            for url, host in dict(_QUOTED_URL.findall(str(record.document["source"]))).items()
            if url not in used and (current or host.lower().rsplit(":", 1)[0] in hosts)
        ]

    def is_affected(self, record: Record, plan: Plan) -> bool:
        """An inactive script is made active while a hook that is turned off is added to it."""
        added = (hook for key, hook in plan.in_files[Hooks].items() if key not in plan.installed[Hooks])
        return record.document.get("active") is False and any(
            script_key(hook.document) == record.key for hook in added
        )

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        """It stays active until `finish`, since only then are its hooks added, turned off or removed."""
        body = self.body(record, plan)
        if body["active"] is False and (
            current is None or current.item["active"] or self.is_affected(record, plan)
        ):
            body["active"] = True
        yield (self.change if current else self.add)(record, body)

    def finish(self, plan: Plan) -> Iterator[Step]:
        for step in list(plan.steps):
            if step.record.kind is self and step.record.document.get("active") is False and step.record.file:
                yield self.change(step.record, {"active": False})


def script_key(document: JsonObject) -> RecordKey:
    return RecordKey((document["script"],), document.get("scriptNamesake", 1))


def _is_the_erps(script: Record, plan: Plan) -> bool:
    connections = (records for kind, records in plan.installed.items() if ("script",) in kind.address_fields)
    return any(
        script_key(each.document) == script.key for records in connections for each in records.values()
    )


class ScriptUser(Kind):
    """A kind whose records have a `scriptId`. Their files have `script`, with the script's name."""

    @cached_property
    def fields(self) -> list[str]:
        renamed = ["script" if name == "scriptId" else name for name in super().fields]
        return list(dict.fromkeys([*renamed, "scriptNamesake"]))

    @cached_property
    def defaults(self) -> JsonObject:
        return super().defaults | {"scriptNamesake": None}

    def checked(self, document: JsonObject) -> JsonObject:
        if not isinstance(document["script"], str) or type(document.get("scriptNamesake", 1)) is not int:
            raise ValueError("script: must be a script's name, and scriptNamesake a number")
        return document

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        keys = {script.item["id"]: key for key, script in installed[Scripts].items()}
        items = await super().items(api, installed)
        for item in items:
            (name,), namesake = keys.get(item["scriptId"], RecordKey((item["scriptId"],)))
            item |= {"script": name, "scriptNamesake": namesake if namesake > 1 else None}
        return items

    def saved_document(self, record: Record, answer: JsonObject) -> JsonObject:
        (name,), namesake = script_key(record.document)
        return self.document(answer | {"script": name, "scriptNamesake": namesake if namesake > 1 else None})

    def admits(self, record: Record, plan: Plan) -> bool:
        key = script_key(record.document)
        if key in plan.final[Scripts]:
            return True
        if key in plan.in_files[Scripts]:
            plan.notes.append(f"{record.file}: {record} is left out, as its script is.")
        else:
            plan.refuse(record, f"script: no file in {Scripts.home}/ has the name {key.names[0]}.")
        return False

    def body(self, record: Record, plan: Plan) -> JsonObject:
        body = {
            name: value for name, value in super().body(record, plan).items() if not name.startswith("script")
        }
        return body | {"scriptId": plan.final[Scripts][script_key(record.document)].item["id"]}


class Hooks(ScriptUser, _HookRunnerKind, KindWithIds):
    noun = "hook"
    path = "/api/hooks"
    home = "hooks.json"
    model = NewHook
    key_fields = ("transaction", "when", "script")
    is_listed = True
    namesakes = "in order"

    def names(self, document: JsonObject) -> tuple[str, ...]:
        return (*super().names(document), str(script_key(document).namesake))

    def title(self, document: JsonObject) -> str:
        return f"{document['script']} {document['when']} {document['transaction']}"

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        hooks = await super().items(api, installed)
        return sorted(
            hooks, key=lambda hook: (hook["transaction"], hook["when"] != "before", hook["position"])
        )

    def finish(self, plan: Plan) -> Iterator[Step]:
        """Moves hooks into the file's order, by insertion sort. One that the file lacks keeps its place."""
        final = plan.final[Hooks]
        running = [key for key in plan.installed[Hooks] | final if key in final]
        for when in dict.fromkeys(key.names[:2] for key in running):
            chain = [key for key in running if key.names[:2] == when]
            listed = iter(key for key in plan.in_files[Hooks] if key in chain)
            wanted = [next(listed) if key in plan.in_files[Hooks] else key for key in chain]
            for index, key in enumerate(chain):
                path = f"{self.record_path(final[key])}/move"
                for earlier in chain[:index]:
                    if wanted.index(earlier) > wanted.index(key):
                        call = DryRunCall(method="POST", path=path, body={"direction": "up"})
                        yield Step(final[key], call, summary="runs one place sooner")
