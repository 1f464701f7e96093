"""The base model of set-up records, which gives each an entity tag for optimistic concurrency control."""

import hashlib

from pydantic import computed_field

from floorline_contracts.base import Model
from floorline_contracts.exact_json import dumps


class Versioned(Model):
    """The tag is a hash of the stored content, so no code that changes a record can forget to renew it.

    A secret takes part through a field with `exclude=True` that holds its `secret_version` or salted hash.
    Never use the secret itself, since the tag would then confirm a guess.
    """

    def versioned_content(self) -> object:
        """What the tag covers. Override it to leave out whatever changes without anybody saving."""
        return dict(self)

    @computed_field(  # type: ignore[prop-decorator]
        description="Its version, as in the `ETag` header. Send it as `If-Match` with a change"
    )
    @property
    def etag(self) -> str:
        return f'"{hashlib.sha256(dumps(self.versioned_content())).hexdigest()[:24]}"'
