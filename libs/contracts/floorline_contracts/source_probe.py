"""What a connector finds when an admin tests or browses a source."""

from pydantic import Field

from floorline_contracts.base import Model
from floorline_contracts.source_tags import TagType


class PresentedCertificate(Model):
    subject: str
    fingerprint: str = Field(description="SHA-256, as 64 hexadecimal digits")


class ProbeFailure(Model):
    code: str
    cause: str
    certificate: PresentedCertificate | None = Field(None, description="The server's, if it is not trusted")


class ProbedTag(Model):
    name: str = Field(description="Its path under `tags`, such as `good` or `measurements.force`")
    address: str
    raw: str | None = Field(None, description="What came over the wire")
    value: str | None = Field(None, description="As decoded and scaled")
    meaning: str | None = Field(None, description="Such as a state's mode, or a fault's text")
    failure: ProbeFailure | None = None


class Probe(Model):
    failure: ProbeFailure | None = Field(None, description="Why the PLC as a whole could not be read")
    tags: list[ProbedTag] = []


class ListedTag(Model):
    name: str
    address: str = Field(description="A tag's `address`, or the `folder` to browse next")
    type: TagType | None = Field(None, description="Null for a folder, or a value that no tag can hold")
    is_folder: bool = False


class Listing(Model):
    failure: ProbeFailure | None = None
    items: list[ListedTag] = []
    truncated: bool = False
