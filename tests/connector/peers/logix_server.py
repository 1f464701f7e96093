"""A Logix controller on cm-ethernetip, run as a program by `LogixPeer`."""

import asyncio
import json
import struct
import sys
from dataclasses import replace
from functools import partial

from ethernetip.cip.attribute import AttributeAccess, CipAttribute
from ethernetip.cip.data_types import CipDataType
from ethernetip.cip.identity_info import IdentityInfo
from ethernetip.cip.service import CipServiceRequest, CipServiceResponse
from ethernetip.cip.status import CipStatus
from ethernetip.logix import data_types
from ethernetip.logix.logix_dispatcher import LogixDispatcher
from ethernetip.logix.tag_database import TagDatabase, TemplateMember
from ethernetip.protocol.eip_adapter import EipAdapter

ATOMIC = {
    "bool": (data_types.BOOL, "<?"),
    "int16": (data_types.INT, "<h"),
    "int32": (data_types.DINT, "<i"),
    "float32": (data_types.REAL, "<f"),
    "float64": (data_types.LREAL, "<d"),
}
# A controller sends a structure as the type 0x02A0 and a handle. The library leaves that header out.
STRUCTURE = 0x02A0
STRING_HANDLES = {"string": 0x0FCE, "string20": 0x1234}
SYMBOL_CLASS, TEMPLATE_CLASS = 0x6B, 0x6C
READ_TEMPLATE, WRITE_TAG, LIST_INSTANCES = 0x4C, 0x4D, 0x55
PRIVILEGE_VIOLATION = 0x0F
IDENTITY_CLASS, STATUS_ATTRIBUTE, REMOTE_RUN = 0x01, 5, 0x3060

config = json.loads(sys.argv[1])
variables, writes, tags = config["variables"], [], TagDatabase()


class Controller(LogixDispatcher):
    """Adds External Access, and keeps a list of writes."""

    def dispatch(self, service_code, path, data):
        if (path.class_id, service_code) == (SYMBOL_CLASS, LIST_INSTANCES):
            # The library serves only the first page of tags, and starts one after the instance asked for.
            after = replace(path, instance_id=max(path.instance_id - 1, 0))
            return self._symbol_object._handle_browse(None, CipServiceRequest(service_code, after, data))
        if (path.class_id, service_code) == (TEMPLATE_CLASS, READ_TEMPLATE):
            data = data[4:6] + data[:4]  # it expects the length before the offset
        return super().dispatch(service_code, path, data)

    def on_unhandled(self, service_code, path, data, default_status=None):
        name = path.symbolic_name
        if service_code == WRITE_TAG and variables[name]["readOnly"]:
            return CipServiceResponse.error(service_code, CipStatus.error(PRIVILEGE_VIOLATION))
        response = super().on_unhandled(service_code, path, data, default_status)
        if service_code == WRITE_TAG:
            writes.append([name, load(name)])
        return response


def store(name, value):
    kind = variables[name]["type"]
    if kind in ATOMIC:
        data = struct.pack(ATOMIC[kind][1], value)
    else:  # the old characters stay behind the new length
        data = struct.pack("<HI", STRING_HANDLES[kind], len(value.encode())) + value.encode()
    tags.find_by_name(name).set_data(data)


def load(name):
    kind, data = variables[name]["type"], tags.find_by_name(name).get_data()
    if kind in ATOMIC:
        return struct.unpack(ATOMIC[kind][1], data)[0]
    return data[6 : 6 + int.from_bytes(data[2:6], "little")].decode()


async def control(controller, reader, writer):
    request = json.loads(await reader.readline())
    for name, value in request["values"].items():
        store(name, value)
    if "status" in request:
        identity = controller.get_class(IDENTITY_CLASS).get_instance(1)
        identity.get_attribute(STATUS_ATTRIBUTE).set_data(struct.pack("<H", request["status"]))
    state = {"writes": writes} if "listWrites" in request else {"values": {n: load(n) for n in variables}}
    writer.write(json.dumps(state).encode() + b"\n")
    writer.close()


async def main():
    string = tags.add_template(
        "STRING", TemplateMember("LEN", data_types.DINT), TemplateMember("DATA", data_types.SINT, 82)
    )
    for name, variable in variables.items():
        if variable["type"] in ATOMIC:
            tags.add_tag(name, ATOMIC[variable["type"]][0])
        else:
            tag = tags.add_struct_tag(name, string)
            tag.tag_type, tag.element_size = STRUCTURE, tag.element_size + 2
            tag._data = bytearray(tag.element_size)
            tags.add_tag(f"{name}.LEN", data_types.DINT)
        store(name, variable["value"])
    tags.add_tag("Totals", data_types.DINT, 4).set_data(struct.pack("<4i", 10, 11, 12, 13))
    identity = IdentityInfo(product_name="Press", status=REMOTE_RUN)
    controller = Controller(tags, identity)
    # pylogix asks for a template's attribute 3, which a controller has and the library lacks.
    template = controller.get_class(TEMPLATE_CLASS).get_instance(string.instance_id)
    template.add_attribute(CipAttribute.create_uint(3, CipDataType.UINT, AttributeAccess.ALL, 0))
    await EipAdapter(controller, identity).listen("127.0.0.1", config["port"])
    server = await asyncio.start_server(partial(control, controller), "127.0.0.1", config["controlPort"])
    await server.serve_forever()


asyncio.run(main())
