"""What the connector is given for each machine, and what it says of each."""

import ssl
from dataclasses import dataclass, field

from floorline_connector.drivers.base import DriverOptions
from floorline_contracts.line_file import MachineSpec


@dataclass(frozen=True)
class MqttLogin:
    host: str
    port: int
    topic: str  # also the key of the machine's stored state
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None


@dataclass(frozen=True)
class ServedMachine:
    spec: MachineSpec  # it has a `source`
    login: MqttLogin
    options: DriverOptions = field(default_factory=DriverOptions)
    #: A fencing token, which changes when another connector may have counted the machine. Each `bootId`
    #: begins with it, and state that was stored under another is discarded.
    term: str = ""


@dataclass(frozen=True)
class MachineStatus:
    plc_problem: str | None = None
    broker_problem: str | None = None
    storage_problem: str | None = None
    unreadable_tags: tuple[str, ...] = ()
    unacked_events: int = 0
