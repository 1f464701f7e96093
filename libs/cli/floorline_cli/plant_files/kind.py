"""What `export` and `apply` know about a kind of set-up record, and the plan that the kinds add steps to."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple
from urllib.parse import quote

from pydantic import BaseModel

from floorline import Client
from floorline_cli.plant_files.documents import Secret, revealed, value_at
from floorline_contracts.base import JsonObject, Place, place
from floorline_contracts.bus import ServiceName
from floorline_contracts.dry_runs import DryRunCall
from floorline_contracts.exact_json import dumps, loads
from floorline_sim.provisioning import get_or_none


class Mistakes(Exception):
    """Each argument names a file, and what is wrong with it."""


class RecordKey(NamedTuple):
    """Identifies a record in any install."""

    names: tuple[str, ...]
    #: Counts records that have the same names, from the oldest.
    namesake: int = 1


@dataclass(eq=False)
class Record:
    kind: "Kind"
    key: RecordKey
    document: JsonObject
    #: Its path in the folder. Empty for a record that was read from an install.
    file: str = ""
    #: The API's latest answer about it. For a record that is not added yet, `id` is a placeholder.
    item: JsonObject = field(default_factory=dict)
    #: The environment variables that its addresses came from.
    address_variables: dict[Place, str] = field(default_factory=dict)

    def __str__(self) -> str:
        namesake = f"({self.key.namesake})" if self.key.namesake > 1 else ""
        return " ".join(filter(None, [self.kind.noun, self.kind.title(self.document), namesake]))


@dataclass
class Step:
    """One call to the API."""

    record: Record
    call: DryRunCall
    #: For a step whose effect does not show in the record's document. It is never dropped as needless.
    summary: str | None = None


Records = dict[RecordKey, Record]
RecordsByKind = dict[type["Kind"], Records]


@dataclass
class Plan:
    #: The name of the account that applies it.
    account: str
    installed: RecordsByKind
    in_files: RecordsByKind
    #: What the install will hold afterwards. It is filled in kind by kind.
    final: RecordsByKind = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    #: The records of the files that are not applied in full, since they give a new address.
    withheld: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)

    def refuse(self, record: Record, cause: str) -> None:
        self.mistakes.append(
            f"{record.file}: {record}: {cause}" if record.file else f"removing {record}: {cause}"
        )


def path_part(name: str) -> str:
    """Dots are escaped too, since a client would resolve the name `..`."""
    return quote(name, safe="").replace(".", "%2E")


def defaults_of(model: type[BaseModel]) -> JsonObject:
    fields = model.model_fields.values()
    defaults: JsonObject = loads(
        dumps({each.alias: each.default for each in fields if not each.is_required()})
    )
    return defaults


class Kind:
    """By default a record is named in its path, and is added or replaced by a PUT."""

    noun: ClassVar[str]
    service: ClassVar[ServiceName]
    path: ClassVar[str]
    #: Its folder, or its one file.
    home: ClassVar[str]
    #: The body that adds one. A file has its fields, so a new field needs no change here.
    model: ClassVar[type[BaseModel]]
    #: The fields that name a record. With none, a company has one record of the kind.
    key_fields: ClassVar[tuple[str, ...]] = ("name",)
    #: Whether an exported file holds a list of records.
    is_listed: ClassVar[bool] = False
    #: How records with the same names are told apart: by the field `namesake`, or by their order.
    namesakes: ClassVar[Literal["refused", "numbered", "in order"]] = "refused"
    #: The suffix of the file that each long text is kept in.
    texts: ClassVar[dict[Place, str]] = {}
    secrets: ClassVar[tuple[Place, ...]] = ()
    #: The secrets without which a record can be added.
    optional_secrets: ClassVar[tuple[Place, ...]] = ()
    #: What follows for a record that is saved without such a secret.
    without_secret: ClassVar[str] = ""
    #: The fields that say which other system it calls.
    address_fields: ClassVar[tuple[Place, ...]] = ()

    # Documents

    @cached_property
    def fields(self) -> list[str]:
        required_first = sorted(self.model.model_fields.values(), key=lambda each: not each.is_required())
        aliases = [str(each.alias) for each in required_first]
        return list(dict.fromkeys([*self.key_fields, *aliases, *(str(at[0]) for at in self.secrets)]))

    @cached_property
    def defaults(self) -> JsonObject:
        return defaults_of(self.model)

    def title(self, document: JsonObject) -> str:
        return "/".join(document[name] for name in self.key_fields)

    def names(self, document: JsonObject) -> tuple[str, ...]:
        return tuple(document[name] for name in self.key_fields)

    def file_names(self, document: JsonObject) -> tuple[str, ...]:
        """What its subfolder, if any, and its file are named after."""
        return self.names(document)

    def secret_places(self, document: JsonObject) -> Iterable[Place]:
        return self.secrets

    def checked(self, document: JsonObject) -> JsonObject:
        """Raises `ValueError` for what would break the planning. The server judges the rest."""
        return document

    # Reading an install

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        """`installed` has the kinds that come before this one."""
        if not self.key_fields:
            return list(filter(None, [await get_or_none(api, self.service, self.path)]))
        return [item async for item in api.items(self.service, self.path, limit=1000)]

    def document(self, item: JsonObject) -> JsonObject:
        """Leaves out each field that is empty by default and in the item."""
        return {
            name: item[name]
            for name in self.fields
            if name in item
            and not (item[name] in (None, [], {}) and item[name] == self.defaults.get(name, ...))
        } | {str(at[0]): Secret() for at in self.secrets if not at[1:] and self.has_secret(item, str(at[0]))}

    def has_secret(self, item: JsonObject, name: str) -> bool:
        return True

    def saved_document(self, record: Record, answer: JsonObject) -> JsonObject:
        """The document of a record from the files, as the server has filled it in and spelled it."""
        return self.document(answer)

    # Addresses

    def new_addresses(self, record: Record, current: Record | None, plan: Plan) -> list[str]:
        """Those that the file itself gives, and that the install's record does not have."""
        return [
            f"{place(at)} {address}"
            for at in self.address_fields
            if (address := value_at(record.document, at))
            and at not in record.address_variables
            and str(address).rstrip("/") != str(current and value_at(current.document, at)).rstrip("/")
        ]

    def with_addresses_of(self, current: JsonObject, document: JsonObject) -> JsonObject:
        """What can be applied of a document that has new addresses. By default nothing can."""
        return current

    # Planning

    def admits(self, record: Record, plan: Plan) -> bool:
        """False leaves out a record whose references do not hold, after a note or a mistake in the plan."""
        return True

    def is_affected(self, record: Record, plan: Plan) -> bool:
        """Whether a record whose file has not changed needs steps for another record's sake."""
        return False

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        """Why `--prune` does not remove this record."""
        is_missing = self.left_out(plan)
        return (
            f"a {self.noun} of the files, which may be its replacement, is left out" if is_missing else None
        )

    @classmethod
    def left_out(cls, plan: Plan) -> bool:
        return not plan.in_files[cls].keys() <= plan.final[cls].keys()

    def version_holder(self, record: Record, plan: Plan) -> Record:
        """The record whose version a change to this one must name."""
        return record

    def record_path(self, record: Record) -> str:
        return "/".join([self.path, *map(path_part, record.key.names)])

    def body(self, record: Record, plan: Plan) -> JsonObject:
        return {
            name: value for name, value in revealed(record.document).items() if name not in self.key_fields
        }

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        yield Step(
            record, DryRunCall(method="PUT", path=self.record_path(record), body=self.body(record, plan))
        )

    def remove(self, current: Record, plan: Plan) -> Iterator[Step]:
        yield Step(current, DryRunCall(method="DELETE", path=self.record_path(current)))

    def finish(self, plan: Plan) -> Iterator[Step]:
        """The steps that must follow every kind's saves and removals."""
        yield from ()

    def dry_run_group(self, record: Record) -> Hashable | None:
        """Steps that affect each other are tried in one dry run. With None, a record stands alone."""
        return None

    def verify(self, plan: Plan) -> None:
        """Checks what spans two services, once each record's `item` is the dry run's answer."""


class KindWithIds(Kind):
    """A record is added by a POST, which gives it an id, and is changed by a PATCH."""

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        return sorted(await super().items(api, installed), key=lambda item: item["id"])

    def record_path(self, record: Record) -> str:
        return f"{self.path}/{record.item['id']}"

    def body(self, record: Record, plan: Plan) -> JsonObject:
        """With every default, since a PATCH keeps what it does not name."""
        return revealed(self.defaults | record.document)

    def add(self, record: Record, body: JsonObject) -> Step:
        return Step(
            record, DryRunCall(method="POST", path=self.path, body=body, placeholder=record.item["id"])
        )

    def change(self, record: Record, body: JsonObject) -> Step:
        return Step(record, DryRunCall(method="PATCH", path=self.record_path(record), body=body))

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        yield (self.change if current else self.add)(record, self.body(record, plan))
