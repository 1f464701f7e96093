"""A company's script connection, as it is saved, stored and shown."""

from typing import Literal

from pydantic import ConfigDict, Field

from floorline_contracts.base import Name
from floorline_contracts.versioned import Versioned
from outbox_sender.domain.holds import ContainerStatuses
from outbox_sender.erp.connector import StoredConnection
from outbox_sender.erp.limits import CallLimits


class NewScriptConnection(CallLimits):
    name: Name = Field(
        max_length=40, description="What screens and messages call the ERP", examples=["Tryton"]
    )
    script_id: Name = Field(description="One of hook-runner's scripts, with a function `book`")
    container_statuses: ContainerStatuses | None = Field(
        None, description="If given, the script also gets each held container's status to book"
    )


class ScriptConnection(NewScriptConnection, Versioned):
    model_config = ConfigDict(extra="ignore")

    id: Literal["erp-script"] = "erp-script"


class StoredScriptConnection(StoredConnection):
    script_id: str
    container_statuses: ContainerStatuses | None

    @property
    def shows_holds(self) -> bool:
        return self.container_statuses is not None

    def to_public(self) -> ScriptConnection:
        return ScriptConnection(**dict(self))
