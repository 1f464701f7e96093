"""Works out the calls that make an install match its files. It does no I/O."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace

from floorline_cli.plant_files.documents import is_same, secrets_in, value_at
from floorline_cli.plant_files.kind import Kind, Plan, Record, RecordsByKind
from floorline_cli.plant_files.kinds import KINDS
from floorline_contracts.base import place

_MOST_NAMED = 10


@dataclass(frozen=True)
class ApplyOptions:
    prune: bool = False
    #: The files whose addresses may be put to use.
    address_files: Collection[str] = ()
    all_addresses: bool = False
    #: The files whose addresses are meant to differ from the install's.
    kept_address_files: Collection[str] = ()

    def may_use_addresses_of(self, record: Record) -> bool:
        is_asked = self.all_addresses or record.file in self.address_files
        return is_asked and record.file not in self.kept_address_files


def make_plan(account: str, installed: RecordsByKind, in_files: RecordsByKind, options: ApplyOptions) -> Plan:
    """Its steps may include some that change nothing, which only the server can tell."""
    plan = Plan(account, installed, in_files)
    files = {record.file for records in in_files.values() for record in records.values()}
    plan.mistakes += [
        f"{option} {file}: no such plant file. Give its path inside the folder, such as plex.json."
        for option, given in (
            ("--use-address", options.address_files),
            ("--keep-address", options.kept_address_files),
        )
        for file in given
        if file not in files
    ]
    plan.mistakes += [
        f"{file}: give it --use-address or --keep-address, but not both."
        for file in options.kept_address_files
        if file in options.address_files
    ]
    for kind in KINDS:
        _plan_saves(kind, plan, options)
    _plan_removals(plan, options)
    for kind in KINDS:
        plan.steps += kind.finish(plan)
    return plan


def _plan_saves(kind: Kind, plan: Plan, options: ApplyOptions) -> None:
    installed = plan.installed[type(kind)]
    final = plan.final[type(kind)] = dict(installed)
    unset: list[str] = []
    records = list(plan.in_files[type(kind)].values())
    if kind.namesakes == "numbered":
        records.sort(key=lambda record: record.key.namesake)  # so that they get these numbers here too
    for record in records:
        current = installed.get(record.key)
        record.item = dict(current.item) if current else {"id": f"$new-{secrets.token_hex(8)}"}
        if not kind.admits(record, plan):
            continue
        if not options.may_use_addresses_of(record) and (
            addresses := kind.new_addresses(record, current, plan)
        ):
            plan.withheld.append(record)
            document = kind.with_addresses_of(current.document, record.document) if current else None
            is_left_out = current is None or document is current.document
            outcome = "is left out" if is_left_out else "keeps the install's address"
            advice = f"To use {', '.join(addresses)}, add --use-address {record.file}"
            plan.notes.append(f"{record.file}: {record} {outcome}. {advice}")
            if is_left_out or document is None:
                continue
            record = replace(record, document=document)
        final[record.key] = record
        has_values = any(secret.value for _, secret in secrets_in(record.document))
        differs = current is None or not is_same(current.document, record.document)
        if _has_its_secrets(record, current, plan, unset) and (
            differs or has_values or kind.is_affected(record, plan)
        ):
            plan.steps += kind.save(record, current, plan)
    if unset:
        plan.notes.append(f"Not set: {_some_of(unset)}. {kind.without_secret}")


def _has_its_secrets(record: Record, current: Record | None, plan: Plan, unset: list[str]) -> bool:
    """A secret that the install has needs no variable. `unset` collects those of optional ones."""
    is_complete = True
    for at, secret in secrets_in(record.document):
        if secret.value or (current and value_at(current.document, at)):
            continue
        if at in record.kind.optional_secrets:
            unset.append(str(secret.variable))
        else:
            plan.refuse(record, f"{place(at)}: set the environment variable {secret.variable}.")
            is_complete = False
    return is_complete


def _plan_removals(plan: Plan, options: ApplyOptions) -> None:
    removals = []
    for kind in KINDS:
        extra = [
            each for key, each in plan.installed[type(kind)].items() if key not in plan.in_files[type(kind)]
        ]
        if extra and not options.prune:
            plan.notes.append(
                f"Not in the files, and kept without --prune: {_some_of(list(map(str, extra)))}."
            )
            continue
        for current in extra:
            if reason := kind.reason_to_keep(current, plan):
                plan.notes.append(f"The {current} is not in the files, but is kept: {reason}.")
            else:
                del plan.final[type(kind)][current.key]
                removals.append(current)
    for current in reversed(removals):
        plan.steps += current.kind.remove(current, plan)


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
