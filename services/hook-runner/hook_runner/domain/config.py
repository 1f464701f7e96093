"""What a company configures: hooks, their scripts, and the secrets, hosts and templates that scripts use."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from floorline_contracts.hooks import Transaction
from floorline_contracts.versioned import Versioned

When = Literal["before", "after"]

#: The functions that Floorline calls: `main` for a hook, and the others for an ERP connection.
ScriptFunction = Literal["main", "book", "find", "check"]


class Hook(Versioned):
    id: str
    number: int = Field(description="What messages call it. It never changes, and is never used again")
    position: int = Field(description="Hooks on one transaction run from the lowest to the highest")
    transaction: Transaction
    when: When
    script_id: str
    note: str | None
    required: bool
    time_limit_sec: int
    enabled: bool
    created_at: datetime


class Script(Versioned):
    id: str
    name: str
    source: str
    functions: list[ScriptFunction] = Field(description="Those that its source declares")
    version: int
    time_limit_sec: int
    active: bool
    created_at: datetime
    updated_at: datetime


class NamedRecord(Versioned):
    """A record that scripts know by its name, which is also its id."""

    name: str
    updated_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        return self.name


class Template(NamedRecord):
    subject: str
    text: str | None
    html: str | None


@dataclass(frozen=True)
class HookConfig:
    """A snapshot of everything that one company's scripts need in order to run."""

    company_id: str
    hooks: list[Hook]  # only the enabled ones, in the order that they run
    scripts: dict[str, Script]  # the scripts of those hooks and any with a `book`, by id
    sealed_secrets: dict[str, bytes]
    allowed_hosts: set[str]
    templates: dict[str, Template]
    time_zones: dict[str, str]  # by site

    def erp_script(self, script_id: str) -> Script | None:
        script = self.scripts.get(script_id)
        return script if script and script.active and "book" in script.functions else None

    def hooks_on(self, when: When, transaction: Transaction) -> list[Hook]:
        return [hook for hook in self.hooks if hook.when == when and hook.transaction == transaction]
