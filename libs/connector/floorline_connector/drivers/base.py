"""The interface that every driver implements, with its options and outcomes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from floorline_connector.readings import Readings
from floorline_contracts.source_tags import TagType
from floorline_runtime.outbound.own_networks import OwnNetworks

MAX_BROWSE_ITEMS = 1000

SourceErrorCode = Literal[
    "address-refused",  # by the address guard
    "unreachable",
    "timeout",
    "disconnected",
    "offline",  # a gateway or broker answers, but the device behind it does not
    "untrusted-certificate",
    "security",
    "denied",
    "protocol",
    "not-browsable",
]


@dataclass(frozen=True)
class ServerCertificate:
    subject: str
    fingerprint: str  # SHA-256, as 64 lower-case hexadecimal digits


@dataclass(frozen=True)
class DriverOptions:
    """What a driver needs that is not in the line file."""

    allow_loopback: bool = False
    own: OwnNetworks = field(default_factory=OwnNetworks)
    password: str | None = field(default=None, repr=False)
    trusted_fingerprints: frozenset[str] = frozenset()
    #: The folder for the connector's own OPC UA certificate, which is made on first use.
    certificate_folder: Path | None = None


class SourceError(Exception):
    """The PLC as a whole cannot be read. Close the driver, and make a new one to try again."""

    def __init__(self, code: SourceErrorCode, cause: str, certificate: ServerCertificate | None = None):
        super().__init__(cause)
        self.code = code
        self.cause = cause
        self.certificate = certificate


@dataclass(frozen=True)
class Written:
    """The PLC confirmed the write."""


@dataclass(frozen=True)
class WriteRefused:
    """The value was not written."""

    cause: str


@dataclass(frozen=True)
class WriteUnknown:
    """The value may have been written, or may still be. Read the tag to find out."""

    cause: str


WriteOutcome = Written | WriteRefused | WriteUnknown


@dataclass(frozen=True)
class BrowseItem:
    name: str
    address: str  # a tag's `address`, or a folder's argument to `browse`
    type: TagType | None = None  # None for a folder, or a value that no tag can hold
    is_folder: bool = False


@dataclass(frozen=True)
class BrowseResult:
    items: list[BrowseItem]
    truncated: bool = False  # at MAX_BROWSE_ITEMS


class Driver(Protocol):
    """One connection to one PLC. Make one call at a time; each has its own time limit."""

    async def connect(self) -> None:
        """Raises SourceError."""

    async def read(self) -> Readings:
        """Reads every tag of `Source.named_tags()`, or raises SourceError.

        The tags may come from different scans of the PLC. For values that belong to a number that has just
        changed, read again.
        """

    async def write(self, name: str, value: int) -> WriteOutcome:
        """Sends one write to an `OutputTag`, once."""

    async def browse(self, folder: str | None = None) -> BrowseResult:
        """Lists one level of the PLC's tags, or raises SourceError."""

    async def close(self) -> None:
        """Never raises, and may be called in any state."""
