"""outbox-sender's settings."""

from pydantic import Field

from floorline_runtime.settings import RetentionPeriod, Settings


class OutboxSettings(Settings):
    #: After this long without a verdict admins are alerted or, if hook-runner keeps failing, it is Not sent.
    hook_wait_sec: float = Field(60, gt=0, le=3600)
    #: The wait before a failed move's second try. Its third waits twice as long.
    move_retry_sec: float = Field(2, ge=0, le=3600)
    #: How long sent, stopped, declined and superseded entries are kept. Without it, for ever.
    keep_writes: RetentionPeriod | None = None
