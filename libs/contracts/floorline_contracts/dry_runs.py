"""The bodies of `POST /api/dry-run`, which tries changes to the set-up and keeps none of them."""

from typing import Any, Literal, Self

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Model

MAX_CALLS = 5000
FAILED_DEPENDENCY = 424


class DryRunCall(Input):
    method: Literal["POST", "PUT", "PATCH", "DELETE"]
    path: str = Field(
        pattern=r"^/api/[!->@-~]+$",
        max_length=20_000,
        description="Percent-encoded, with no query",
        examples=["/api/scripts"],
    )
    body: JsonObject = {}
    placeholder: str | None = Field(
        None,
        pattern=r"^\$[\w-]{1,60}$",
        description="Stands for the `id` in its answer: as a part of a later call's path, or as a field of"
        " its body whose name ends in `Id`",
    )

    def with_ids(self, ids: dict[str, str | None]) -> Self | None:
        """Replaces placeholders. Returns None if one of them got no id."""
        parts = [ids.get(part, part) for part in self.path.split("/")]
        fields = {
            name: ids[value]
            for name, value in self.body.items()
            if name.endswith("Id") and isinstance(value, str) and value in ids
        }
        if None in parts or None in fields.values():
            return None
        return self.model_copy(update={"path": "/".join(map(str, parts)), "body": self.body | fields})


class DryRun(Input):
    calls: list[DryRunCall] = Field(max_length=MAX_CALLS)


class DryRunAnswer(Model):
    status: int = Field(description="424 if it needs the id from a call that was refused")
    body: Any = None
    changed_secrets: list[str] = Field([], description="The fields that would replace a different secret")


class DryRunResult(Model):
    answers: list[DryRunAnswer]
