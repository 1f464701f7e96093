"""Why a replica cannot use one of the servers that it depends on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from floorline_contracts.bus import ProbeReply


@dataclass(frozen=True)
class DependencyFault:
    dependency: str
    #: For a server that answers and takes no work, the documented name of the cause. None if it is silent.
    cause: str | None
    description: str

    @classmethod
    def unreachable(cls, dependency: str) -> Self:
        return cls(dependency, None, f"cannot reach {dependency}")

    @classmethod
    def login_refused(cls, dependency: str, setting: str) -> Self:
        return cls(dependency, LOGIN_REFUSED, f"{dependency} refuses the login in {setting}")


LOGIN_REFUSED = "login-refused"

NO_POSTGRES = DependencyFault.unreachable("postgres")
READ_ONLY = DependencyFault("postgres", "read-only", "postgres is read-only")
DISK_FULL = DependencyFault("postgres", "disk-full", "postgres cannot write, because its disk is full")
NO_RABBITMQ = DependencyFault.unreachable("rabbitmq")
PUBLISHING_BLOCKED = DependencyFault(
    "rabbitmq", "resource-alarm", "rabbitmq takes no messages, because of a memory or disk alarm"
)


def outage_report(silent: Sequence[str], faults: Sequence[DependencyFault]) -> ProbeReply:
    return ProbeReply(
        down=[*silent, *(fault.dependency for fault in faults)],
        causes=[fault.cause for fault in faults if fault.cause],
    )
