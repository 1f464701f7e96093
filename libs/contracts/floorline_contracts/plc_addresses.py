"""The syntax of a source's URL and of its tags' addresses, for each PLC protocol.

Every parser raises ValueError with a message for a controls engineer.
"""

import re
from typing import Literal, NamedTuple, cast
from urllib.parse import unquote, urlsplit
from uuid import UUID

PlcProtocol = Literal["modbus", "opcua", "logix", "sparkplug"]
ModbusTable = Literal["holding", "input", "coil", "discrete"]

LAST_MODBUS_OFFSET = 65535

_PROTOCOLS: dict[str, PlcProtocol] = {
    "modbus": "modbus",
    "opc.tcp": "opcua",
    "logix": "logix",
    "sparkplug": "sparkplug",
}
_DEFAULT_PORTS = {"modbus": 502, "opc.tcp": 4840, "logix": 44818, "mqtt": 1883, "mqtts": 8883}
_TABLES_BY_PREFIX = {"0": "coil", "1": "discrete", "3": "input", "4": "holding"}
_LOGIX_MEMBER = r"[A-Za-z_][\w:]*(\[\d{1,9}(,\d{1,9}){0,2}\])?"


class Endpoint(NamedTuple):
    scheme: str
    host: str
    port: int
    path: str

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class SparkplugId(NamedTuple):
    group: str
    node: str
    device: str | None = None


class ModbusAddress(NamedTuple):
    table: ModbusTable
    offset: int
    bit: int | None = None  # of a register, where 0 is the lowest

    @property
    def is_register(self) -> bool:
        return self.table in ("holding", "input")


class NodeAddress(NamedTuple):
    namespace: int | str  # an index or a URI
    identifier: str  # such as `s=Count`


def protocol_of(url: str) -> PlcProtocol:
    scheme, separator, _ = url.partition("://")
    if not separator or scheme not in _PROTOCOLS:
        raise ValueError(
            "write modbus://HOST:PORT/UNIT, opc.tcp://HOST:PORT, logix://HOST:PORT/SLOT"
            " or sparkplug://GROUP/NODE/DEVICE"
        )
    return _PROTOCOLS[scheme]


def parse_endpoint(url: str) -> Endpoint:
    if "@" in url:
        raise ValueError(
            "must not hold a user name or a password, which would show in lists and logs."
            ' Give the name as "user", and store the password as the source\'s secret'
        )
    try:
        parts = urlsplit(url)
        port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
    except ValueError:
        port = 0
    if not port or not re.fullmatch(r"[\w.:-]{1,253}", parts.hostname or "", re.ASCII):
        raise ValueError("needs a host name or an IP address, and any port must be from 1 to 65535")
    if "?" in url or "#" in url:
        raise ValueError("takes no options after ? or #")
    return Endpoint(parts.scheme, parts.hostname or "", port, parts.path)


def parse_broker(url: str) -> Endpoint:
    if not url.startswith(("mqtt://", "mqtts://")) or (broker := parse_endpoint(url)).path.strip("/"):
        raise ValueError("write mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
    return broker


def _path_number(url: str, default: int, meaning: str) -> int:
    text = parse_endpoint(url).path.strip("/") or str(default)
    if not re.fullmatch(r"[0-9]{1,3}", text) or int(text) > 255:
        raise ValueError(f"must end in {meaning}, from 0 to 255, such as /{default}")
    return int(text)


def modbus_unit(url: str) -> int:
    return _path_number(url, 1, "the unit id (the slave address)")


def logix_slot(url: str) -> int:
    return _path_number(url, 0, "the controller's slot in its chassis")


def parse_sparkplug_id(url: str) -> SparkplugId:
    levels = [unquote(level) for level in url.removeprefix("sparkplug://").removesuffix("/").split("/")]
    if len(levels) not in (2, 3) or not all(re.fullmatch(r"[^/+#@\x00-\x1f]+", level) for level in levels):
        raise ValueError(
            "write sparkplug://GROUP/NODE/DEVICE, or sparkplug://GROUP/NODE for the edge node's own metrics,"
            ' with no +, # or @. The broker\'s address goes in "broker"'
        )
    return SparkplugId(*levels)


def _from_manual(number: str) -> str:
    """Explains a Modicon reference such as 40001, whose first digit names the table."""
    table, position = _TABLES_BY_PREFIX[number[0]], int(number[1:])
    return f"Addresses count from 0, so a manual's {number} is {table}:{max(position - 1, 0)}"


def parse_modbus_address(text: str) -> ModbusAddress:
    if re.fullmatch(r"[0134][0-9]{4,5}", text):
        raise ValueError(f"name the table. {_from_manual(text)}")
    match = re.fullmatch(r"(holding|input|coil|discrete):([0-9]{1,6})(?:\.([0-9]{1,2}))?", text)
    if not match:
        raise ValueError(
            "write holding:N, input:N, coil:N or discrete:N, counting from 0. A register's bit is holding:N.B"
        )
    address = ModbusAddress(cast(ModbusTable, match[1]), int(match[2]), int(match[3]) if match[3] else None)
    if address.offset > LAST_MODBUS_OFFSET:
        raise ValueError(f"the last Modbus address is {LAST_MODBUS_OFFSET}. {modicon_hint(address)}".strip())
    if address.bit is not None and not address.is_register:
        raise ValueError(f"is a single bit already, so write {address.table}:{address.offset}")
    if address.bit is not None and address.bit > 15:
        raise ValueError("a register's bits are numbered from 0, the lowest, to 15")
    return address


def modicon_hint(address: ModbusAddress) -> str:
    """Advice for an offset that looks like a Modicon reference, as in holding:40001; otherwise nothing."""
    number = str(address.offset)
    looks_like_one = len(number) >= 5 and _TABLES_BY_PREFIX.get(number[0]) == address.table
    return _from_manual(number) if looks_like_one else ""


def parse_node_address(text: str) -> NodeAddress:
    match = re.fullmatch(r"(?:ns=([0-9]{1,5});|nsu=([^;]+);)?(i=[0-9]{1,10}|[sg]=.+|b=[\w+/]+=*)", text)
    if not match or int(match[1] or 0) > 65535 or (match[3][0] == "i" and int(match[3][2:]) >= 2**32):
        raise ValueError("write a node id, such as ns=1;s=Count, ns=2;i=1001 or nsu=URI;s=Count")
    if match[3][0] == "g":
        try:
            UUID(match[3][2:])
        except ValueError:
            raise ValueError("g= takes a GUID, such as g=09087e75-8e5e-499b-954f-f2a9603db28a") from None
    return NodeAddress(unquote(match[2]) if match[2] else int(match[1] or 0), match[3])


def check_logix_address(text: str) -> None:
    if not re.fullmatch(rf"{_LOGIX_MEMBER}(\.{_LOGIX_MEMBER})*(\.\d\d?)?", text, re.ASCII):
        raise ValueError(
            "write a tag's name, such as Count, Press.Counts[2], Status.3 or Program:MainProgram.Count"
        )
