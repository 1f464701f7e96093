"""Has the services try a plan's steps in dry runs, and then makes those that change something."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from floorline import ApiError, Client, FloorlineError
from floorline_cli.plant_files.documents import is_same, secrets_in
from floorline_cli.plant_files.kind import Mistakes, Plan, Record, Step
from floorline_cli.plant_files.kinds import KINDS
from floorline_contracts.base import JsonObject, place
from floorline_contracts.dry_runs import FAILED_DEPENDENCY, MAX_CALLS, DryRunAnswer, DryRunResult
from floorline_contracts.exact_json import loads

#: Of records that stand alone. A dry run holds its locks until it ends, so each is kept short.
_RECORDS_PER_DRY_RUN = 50


@dataclass(frozen=True)
class Change:
    step: Step
    before: JsonObject | None
    after: JsonObject | None
    changed_secrets: list[str]


class CutOff(FloorlineError):
    """An apply stopped after its checks had passed."""


async def check(api: Client, plan: Plan) -> list[Change]:
    """Returns what the steps would change, or raises `Mistakes`."""
    answers: dict[int, DryRunAnswer] = {}
    for steps in _dry_run_groups(plan.steps):
        service = steps[0].record.kind.service
        if len(steps) > MAX_CALLS:
            raise Mistakes(f"{service} takes {MAX_CALLS:,} changes at once. Apply the files in parts.")
        result = await api.request(service, "POST", "/api/dry-run", {"calls": [step.call for step in steps]})
        answers |= zip(map(id, steps), DryRunResult.model_validate(result).answers, strict=True)

    changes = []
    documents: dict[Record, JsonObject | None] = {}
    for step in plan.steps:
        record, answer = step.record, answers[id(step)]
        if answer.status >= 400:
            if answer.status != FAILED_DEPENDENCY:
                plan.refuse(record, _cause(record, answer.body))
            continue
        current = plan.installed[type(record.kind)].get(record.key)
        before = documents.get(record, current.document if current else None)
        after = documents[record] = _document_after(step, answer)
        if after is not None and answer.body:
            record.item = answer.body
        if (
            step.summary
            or answer.changed_secrets
            or before is None
            or after is None
            or not is_same(before, after)
        ):
            changes.append(Change(step, before, after, answer.changed_secrets))
    for kind in KINDS:
        kind.verify(plan)
    if plan.mistakes:
        raise Mistakes(*dict.fromkeys(plan.mistakes))
    return changes


def _dry_run_groups(steps: list[Step]) -> Iterator[list[Step]]:
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    numbers: dict[Record, int] = {}
    for step in steps:
        kind = step.record.kind
        number = numbers.setdefault(step.record, len(numbers))
        groups[kind.dry_run_group(step.record) or (kind, number // _RECORDS_PER_DRY_RUN)].append(step)
    yield from groups.values()


def _document_after(step: Step, answer: DryRunAnswer) -> JsonObject | None:
    if step.call.method == "DELETE":
        return None
    return step.record.kind.saved_document(step.record, answer.body) if answer.body else step.record.document


def _cause(record: Record, problem: JsonObject) -> str:
    """The server's words, and the variables that would give a secret which it asks for."""
    fields = tuple(error["field"] for error in problem["errors"])
    unset = [
        secret.variable
        for at, secret in secrets_in(record.document)
        if secret.variable and not secret.value and place(at).startswith(fields)
    ]
    return f"{problem['detail']} Set {', '.join(unset)}." if unset else str(problem["detail"])


async def make(api: Client, plan: Plan, changes: list[Change]) -> None:
    """Each call names the version that was read, so none undoes what somebody has saved since."""
    ids: dict[str, str | None] = {}
    etags: dict[Record, str | None] = {}
    namesakes = Counter((kind, key.names) for kind, records in plan.installed.items() for key in records)
    for made, change in enumerate(changes):
        record, call = change.step.record, change.step.call.with_ids(ids)
        assert call, "an id is missing only after a failure"
        holder = record.kind.version_holder(record, plan)
        current = plan.installed[type(holder.kind)].get(holder.key)
        etag = etags.get(holder, current.item.get("etag") if current else None)
        is_new = current is None and holder not in etags and call.method == "PUT"
        headers = {"If-Match": etag} if etag else {"If-None-Match": "*"} if is_new else {}
        if call.placeholder and record.kind.namesakes != "refused":
            headers["If-Namesakes"] = str(namesakes[type(record.kind), record.key.names])
            namesakes[type(record.kind), record.key.names] += 1
        try:
            response = await api.send(record.kind.service, call.method, call.path, call.body, headers=headers)
        except FloorlineError as error:
            is_conflict = isinstance(error, ApiError) and error.status == 412
            cause = (
                "Somebody has just changed it. Look at the difference with --dry-run."
                if is_conflict
                else error
            )
            raise CutOff(
                f"Stopped at {record}, after {made} of {len(changes)} changes: {cause}\n"
                "Run the command again to make the rest."
            ) from None
        answer = loads(response.content) if response.content else {"etag": response.headers.get("ETag")}
        etags[holder] = answer.get("etag")
        if call.placeholder:
            ids[call.placeholder] = answer["id"]
