"""The limits on calls that an admin sets for every kind of connection."""

from decimal import Decimal

from pydantic import Field

from floorline_contracts.base import Input


class CallLimits(Input):
    # Capped so that a call and its read-back can finish during a graceful shutdown.
    timeout_sec: Decimal = Field(Decimal(20), ge=Decimal("0.1"), le=60)
    concurrency: int = Field(4, ge=1, le=64, description="The most calls that each replica makes at once")
