"""Blocking calls to one Logix controller through pylogix, whose statuses become failures or exceptions."""

import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pylogix import PLC
from pylogix.utils import parse_tag_name

from floorline_connector.drivers.base import (
    BrowseItem,
    SourceError,
    WriteOutcome,
    WriteRefused,
    WriteUnknown,
    Written,
)
from floorline_connector.drivers.logix.tag_tree import TAG_TYPES, list_folder
from floorline_connector.drivers.values import decode_text, refuse_unless_fits, to_reading
from floorline_connector.readings import Reading, Readings, TagFailure
from floorline_contracts.plc_addresses import logix_slot
from floorline_contracts.source import Source
from floorline_contracts.source_tags import Tag, TagType

_SUCCESS = "Success"
_NOT_FOUND = ("Path segment error", "Path destination unknown", "Unknown error 255")
_DENIED = ("Privilege violation",)
_NOT_WRITTEN = (*_NOT_FOUND, *_DENIED, "Attribute not settable", "Device state conflict")

#: The CIP request Get_Attribute_Single for the Identity object's status: class 1, instance 1, attribute 5.
_GET_STATUS = bytes([0x0E, 3, 0x20, 1, 0x24, 1, 0x30, 5])
_REPLY_DATA_OFFSET = 50
#: By bits 4 to 7 of that status: the states in which the program is not scanned.
_NOT_RUNNING = {5: "has a major fault", 7: "is in Program mode"}


class LogixController:
    def __init__(self, source: Source, ip: str) -> None:
        self._source = source
        self._slot = logix_slot(source.url)
        # The driver keeps the time limits. The socket's own is longer, and only a backstop.
        self._plc = PLC(ip, self._slot, 2 * source.timeout_sec, port=source.endpoint.port)
        self._plc.StringEncoding = "latin-1"  # which takes any bytes; `decode_text` decides later

    def connect(self) -> None:
        connected, status = self._plc.conn.connect()
        if isinstance(status, OSError):
            raise status
        if not connected:
            cause = (
                f"has no controller in slot {self._slot}, or no connection to spare. Check the slot at the"
                " end of the URL: a CompactLogix is in slot 0."
                if status == "Forward open failed"
                else "did not open an EtherNet/IP session. Check the port."
            )
            raise SourceError("protocol", f"{self._source.endpoint} {cause}")

    def check_running(self) -> None:
        """A controller that is not running still answers, with its last values."""
        error, reply = self._call(self._plc.conn.send, _GET_STATUS)
        if not error and (state := _NOT_RUNNING.get(reply[_REPLY_DATA_OFFSET] >> 4)):
            raise SourceError(
                "offline", f"The controller at {self._source.endpoint} {state}, so its tags are not current."
            )

    def read_one(self, tag: Tag) -> Reading | TagFailure:
        # pylogix decodes by the type that it saw first, which an online edit can change.
        self._plc.KnownTags.pop(_base_name(tag), None)
        try:
            return self._decode(tag, self._call(self._plc.Read, tag.address))
        except (struct.error, KeyError):
            return TagFailure(
                "wrong-type", f"{tag.address} does not exist, or has a type that cannot be read."
            )

    def read_together(self, tags: Mapping[str, Tag]) -> Readings:
        """For numbers and bits that `read_one` has read. pylogix misreads some kinds of string in a batch."""
        responses = self._call(self._plc.Read, [tag.address for tag in tags.values()])
        return {
            name: self._decode(tag, each) for (name, tag), each in zip(tags.items(), responses, strict=True)
        }

    def write(self, tag: Tag, value: int, tag_type: TagType) -> WriteOutcome:
        if refusal := refuse_unless_fits(tag, value, tag_type):
            return refusal
        status = self._call(self._plc.Write, tag.address, value).Status
        if status == _SUCCESS:
            return Written()
        cause = f'The controller answered the write to {tag.address} with "{status}".'
        if status in _NOT_WRITTEN:
            return WriteRefused(f"{cause} Check that its External Access is Read/Write.")
        return WriteUnknown(cause)

    def browse(self, folder: str | None) -> list[BrowseItem]:
        try:
            response = self._call(self._plc.GetTagList, bool(folder and folder.startswith("Program:")))
        except (struct.error, ValueError, IndexError):
            raise SourceError(
                "not-browsable", "The controller's list of tags cannot be read. Type the tag's name."
            ) from None
        if response.Status != _SUCCESS:
            raise SourceError(
                "not-browsable", f'The controller does not list its tags ("{response.Status}").'
            )
        return list_folder(folder or "", response.Value or [], self._plc.UDT)

    def close(self) -> None:
        self._plc.Close()

    def abort(self) -> None:
        """May be called from another thread, to end a call that is blocked."""
        with suppress(OSError):
            self._plc.conn.Socket.shutdown(socket.SHUT_RDWR)
        self._plc.conn.Socket.close()
        self._plc.conn.msg_socket.close()

    def _call(self, method: Callable[..., Any], *arguments: object) -> Any:
        """pylogix reports a lost connection as one tag's status, and would reconnect at the next call."""
        try:
            return method(*arguments)
        finally:
            if not self._plc.conn.SocketConnected:
                raise ConnectionResetError

    def _decode(self, tag: Tag, response: Any) -> Reading | TagFailure:
        status, value = response.Status, response.Value
        if status in _NOT_FOUND or (status == _SUCCESS and value is None):
            return TagFailure(
                "not-found",
                f"The controller has no tag {tag.address}. Check the name, any index, and its External"
                " Access. A program's tag is written Program:NAME.TAG.",
            )
        if status != _SUCCESS:
            return TagFailure(
                "denied" if status in _DENIED else "device-error",
                f'The controller answered the read of {tag.address} with "{status}".',
            )
        type_name = self._plc.CIPTypes[self._plc.KnownTags[_base_name(tag)][0]][1]
        if isinstance(value, bool):  # also a bit of a word, or of a BOOL array
            type_name = "BOOL"
        elif isinstance(value, str):
            type_name, value = "STRING", decode_text(value.encode("latin-1"))
        elif type_name == "STRUCT":
            return self._read_custom_string(tag, value)
        if type_name not in TAG_TYPES:
            return TagFailure(
                "wrong-type", f"{tag.address} is a {type_name}. Choose a number, bit or string."
            )
        return to_reading(tag, value, TAG_TYPES[type_name], f"{type_name} {value!r}")

    def _read_custom_string(self, tag: Tag, data: bytes) -> Reading | TagFailure:
        """A string type of another length, such as STRING20, is a structure of LEN and then DATA."""
        length = self._call(self._plc.Read, f"{tag.address}.LEN").Value
        size = int.from_bytes(data[:4], "little")
        if length is None or size > len(data) - 4:
            return TagFailure("wrong-type", f"{tag.address} is a structure. Name one of its members.")
        text = decode_text(data[4 : 4 + size])
        return to_reading(tag, text, "string", f"STRING {text!r}")


def _base_name(tag: Tag) -> str:
    """The key under which pylogix keeps a tag's type: its name without a last index or bit."""
    return str(parse_tag_name(tag.address)[1])
