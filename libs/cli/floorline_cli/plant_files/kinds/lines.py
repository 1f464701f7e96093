"""The set-up records of line-gateway: lines, their PLCs' passwords, and trusted certificates."""

from collections.abc import Hashable, Iterator

from floorline import Client
from floorline_cli.plant_files.documents import revealed
from floorline_cli.plant_files.kind import (
    Kind,
    KindWithIds,
    Plan,
    Record,
    RecordKey,
    Records,
    RecordsByKind,
    Step,
)
from floorline_cli.plant_files.kinds.erp import Workcenters
from floorline_contracts.base import Input, JsonObject, Slug
from floorline_contracts.dry_runs import DryRunCall
from floorline_contracts.line_file import LineFile
from floorline_contracts.plc_addresses import parse_endpoint, protocol_of
from line_gateway.sources.models import NewTrustedCertificate
from line_gateway.sources.source_secrets import account_of

#: The fields of a source that say which PLC it is, and how to sign in there.
_PLC_FIELDS = ("url", "broker", "security", "user")


def _sources(line: JsonObject) -> JsonObject:
    return {machine["machineId"]: machine["source"] for machine in line["machines"] if "source" in machine}


def _address(source: JsonObject) -> str:
    return " through ".join(filter(None, [source["url"], source.get("broker")]))


def _sources_elsewhere(line: JsonObject, current: JsonObject | None) -> JsonObject:
    """By machine: those that have moved to another PLC, and new ones on a PLC that the line does not read."""
    stored = {name: _address(source) for name, source in _sources(current).items()} if current else {}
    return {
        name: source
        for name, source in _sources(line).items()
        if _address(source) not in ([stored[name]] if name in stored else stored.values())
    }


def _withheld_lines(plan: Plan) -> list[RecordKey]:
    return [record.key for record in plan.withheld if isinstance(record.kind, Lines)]


class Lines(Kind):
    noun = "line"
    service = "line-gateway"
    path = "/api/lines"
    home = "lines"
    model = LineFile
    key_fields = ("siteId", "lineId")

    def checked(self, document: JsonObject) -> JsonObject:
        """Leaves out defaults, but for `cycleSec`, which a machine that takes jobs must give."""
        file = LineFile.model_validate(document)
        short = file.model_dump(exclude_defaults=True)
        for machine, written in zip(file.machines, short["machines"], strict=True):
            if machine.takes_jobs:
                written.setdefault("cycleSec", 0.0)
        return short

    def document(self, item: JsonObject) -> JsonObject:
        return self.checked(item["file"])

    def new_addresses(self, record: Record, current: Record | None, plan: Plan) -> list[str]:
        """A machine's first PLC counts too, since a test PLC's counts would be booked in production."""
        elsewhere = _sources_elsewhere(record.document, current.document if current else None)
        return [f"{machine_id} at {_address(source)}" for machine_id, source in elsewhere.items()]

    def with_addresses_of(self, current: JsonObject, document: JsonObject) -> JsonObject:
        machines, stored_sources, elsewhere = [], _sources(current), _sources_elsewhere(document, current)
        for machine in document["machines"]:
            if source := elsewhere.get(machine["machineId"]):
                stored = stored_sources.get(machine["machineId"])
                if not stored or protocol_of(source["url"]) != protocol_of(stored["url"]):
                    return current
                kept = {name: stored[name] for name in _PLC_FIELDS if name in stored}
                machine = machine | {
                    "source": kept | {k: v for k, v in source.items() if k not in _PLC_FIELDS}
                }
            machines.append(machine)
        return document | {"machines": machines}

    def body(self, record: Record, plan: Plan) -> JsonObject:
        return record.document

    def dry_run_group(self, record: Record) -> Hashable | None:
        return record.key.names

    def verify(self, plan: Plan) -> None:
        """A line may be saved before its workcenters, so a missing one is no mistake."""
        for line in plan.final[Lines].values():
            named = {
                machine["workcenter"] for machine in line.document["machines"] if "workcenter" in machine
            }
            if missing := sorted(name for name in named if RecordKey((name,)) not in plan.final[Workcenters]):
                plan.notes.append(f"The {line} names workcenters that will not exist: {', '.join(missing)}.")


class _PlcPassword(Input):
    site_id: Slug
    line_id: Slug
    account: str
    password: str


def _machines_by_account(lines: Records, names: tuple[str, ...]) -> dict[str | None, str]:
    line = lines.get(RecordKey(names[:2]))
    sources = LineFile.model_validate(line.document).sources if line else {}
    return {account_of(source): machine_id for machine_id, source in sources.items() if source.user}


class PlcPasswords(Kind):
    """A password is named by its account, since it serves every source of the line that has that one."""

    noun = "PLC password"
    service = "line-gateway"
    path = "/api/lines"
    home = "plc-passwords.json"
    model = _PlcPassword
    key_fields = ("siteId", "lineId", "account")
    is_listed = True
    secrets = (("password",),)

    def title(self, document: JsonObject) -> str:
        return f"{document['siteId']}/{document['lineId']} {document['account']}"

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        items = []
        for key, line in installed[Lines].items():
            if accounts := _machines_by_account(installed[Lines], key.names):
                connector = await api.request(self.service, "GET", f"{line.kind.record_path(line)}/connector")
                items += [
                    {"siteId": key.names[0], "lineId": key.names[1], "account": account}
                    for account, machine_id in accounts.items()
                    if machine_id in connector["passwords"]
                ]
        return items

    def admits(self, record: Record, plan: Plan) -> bool:
        if self._machine(record, plan):
            return True
        accounts = _machines_by_account(plan.in_files[Lines], record.key.names)
        if record.document["account"] in accounts:
            plan.notes.append(f"{record.file}: {record} is left out, as its PLC is.")
        else:
            plan.refuse(record, f"account: its line's file has {', '.join(map(str, accounts)) or 'none'}.")
        return False

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        if password := revealed(record.document).get("password"):
            yield Step(
                record, DryRunCall(method="PUT", path=self._path(record, plan), body={"password": password})
            )

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        if RecordKey(current.key.names[:2]) in _withheld_lines(plan):
            return "its line keeps the install's PLCs"
        return super().reason_to_keep(current, plan)

    def remove(self, current: Record, plan: Plan) -> Iterator[Step]:
        if self._machine(current, plan):  # the gateway itself drops a password that no source uses
            yield Step(current, DryRunCall(method="DELETE", path=self._path(current, plan)))

    def dry_run_group(self, record: Record) -> Hashable | None:
        return record.key.names[:2]

    def version_holder(self, record: Record, plan: Plan) -> Record:
        return plan.final[Lines][RecordKey(record.key.names[:2])]

    def _machine(self, record: Record, plan: Plan) -> str | None:
        return _machines_by_account(plan.final[Lines], record.key.names).get(record.document["account"])

    def _path(self, record: Record, plan: Plan) -> str:
        site_id, line_id, _ = record.key.names
        return f"{self.path}/{site_id}/{line_id}/machines/{self._machine(record, plan)}/source/password"


class TrustedCertificates(KindWithIds):
    noun = "trusted certificate"
    service = "line-gateway"
    path = "/api/trusted-certificates"
    home = "trusted-certificates.json"
    model = NewTrustedCertificate
    key_fields = ("url", "fingerprint")
    is_listed = True

    def checked(self, document: JsonObject) -> JsonObject:
        return document | {"url": f"opc.tcp://{parse_endpoint(NewTrustedCertificate(**document).url)}"}

    def document(self, item: JsonObject) -> JsonObject:
        return super().document(item | {"url": f"opc.tcp://{item['server']}"})

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        return "a line keeps the install's PLCs, which may need it" if _withheld_lines(plan) else None

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        if current is None:  # its `subject` is only a label, and cannot be changed
            yield self.add(record, self.body(record, plan))
