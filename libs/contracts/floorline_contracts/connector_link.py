"""What a connector and line-gateway exchange over HTTP: the machines to serve, and Setup's requests."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from floorline_contracts.base import Key, Model, Name, Text
from floorline_contracts.line_file import MachineSpec
from floorline_contracts.source import Source
from floorline_contracts.source_probe import Listing, Probe

SYNC_PATH = "/connector/sync"
ANSWERS_PATH = "/connector/answers"

#: The longest that line-gateway keeps a sync waiting for a change.
MAX_SYNC_WAIT_SEC = 10

#: The problem's code when a later process has called with the same id, as from a copy of a state folder.
COPIED = "connector-copied"

#: A connector touches this file in its state folder after each sync, for health checks.
SYNCED_FILE = "synced"

RandomId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]


class BrokerAccess(Model):
    url: str
    ca: str | None = Field(None, description="The certificate that signed the broker's own, as PEM")


class SourceSecrets(Model):
    password: str | None = Field(None, repr=False)
    trusted_fingerprints: list[str] = []


class AssignedMachine(Model):
    spec: MachineSpec
    topic: str
    #: Changes whenever another connector takes the line. The machine's `bootId` must begin with it.
    term: str
    username: str | None
    password: str | None = Field(repr=False)
    secrets: SourceSecrets


class Assignment(Model):
    """Everything that one connector is to serve."""

    broker: BrokerAccess
    machines: list[AssignedMachine]
    standing_by: list[str] = Field(description="The lines that it may serve, but another connector does")


class SetupRequest(Model):
    """Something that an admin waits for, and that only a connector can find out."""

    id: str
    action: Literal["test", "browse", "certificate"]
    source: Source | None = None
    secrets: SourceSecrets = SourceSecrets()
    folder: str | None = None


class SetupAnswer(Model):
    """It has the one field that its request's action asks for, or else `error`."""

    id: Key
    probe: Probe | None = None
    listing: Listing | None = None
    certificate: str | None = Field(None, max_length=20_000, description="DER, in Base64")
    error: Text | None = None


class SyncRequest(Model):
    """A connector's heartbeat, which also asks for whatever has changed."""

    connector_id: RandomId = Field(description="Kept in its state folder")
    run_id: RandomId = Field(description="New in each process")
    latest_run_id: RandomId | None = Field(description="As in the last answer that this process got")
    host: Name
    connected_sec: float = Field(ge=0, description="How long its syncs have succeeded without a break")
    revision: Key | None = Field(description="Of the assignment that it has")
    working_on: list[Key] = Field([], max_length=1000, description="The requests that it has already")
    problems: dict[Key, Text] = Field({}, max_length=10_000, description="By a line's id")


class SyncResponse(Model):
    latest_run_id: str = Field(description="The latest process that is known to have this connector's id")
    revision: str
    assignment: Assignment | None = Field(description="Null if the connector has this revision")
    requests: list[SetupRequest]
