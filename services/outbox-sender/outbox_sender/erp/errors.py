"""The errors of calls that book nothing."""

from outbox_sender.domain.outcomes import Down


class LookupFailed(Exception):
    """The ERP gave no usable answer. `down` is set if the cause is an outage, which can be waited out."""

    def __init__(self, reason: str, down: Down | None = None) -> None:
        super().__init__(reason)
        self.down = down


class ErpDown(LookupFailed):
    """A `LookupFailed` whose cause is an outage."""

    down: Down

    def __init__(self, down: Down) -> None:
        super().__init__(down.reason, down)
