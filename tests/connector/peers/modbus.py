"""A Modbus TCP device: npm's modbus-serial."""

from floorline_cli.stack.process import HOST
from floorline_contracts.source_tags import BITS
from tests.connector.peers.plc_peer import PlcPeer

STRING_LENGTH = 20


class ModbusPeer(PlcPeer):
    """Bits are coils and the rest holding registers, in the order given, with the low word first.

    `gap` unmapped addresses follow each variable.
    """

    script = "modbus_server.mjs"

    def __init__(self, folder, variables, *, gap=0):
        super().__init__(folder, variables)
        self._places = {}
        free = {"coil": 0, "holding": 0}
        for name, variable in variables.items():
            table = "coil" if variable.type == "bool" else "holding"
            size = STRING_LENGTH // 2 if variable.type == "string" else BITS.get(variable.type, 16) // 16
            self._places[name] = {"table": table, "offset": free[table], "size": size}
            if BITS.get(variable.type, 0) > 16:
                self._places[name]["wordOrder"] = "little"
            free[table] += size + gap
        self._unmapped = free["holding"]

    @property
    def url(self):
        return f"modbus://{HOST}:{self.port}/1"

    def tag(self, name, **fields):
        if name not in self.variables:
            return {"address": f"holding:{self._unmapped}", "type": "int16"} | fields
        place, tag_type = self._places[name], self.variables[name].type
        tag = {"address": f"{place['table']}:{place['offset']}", "type": tag_type}
        if tag_type == "string":
            tag["length"] = STRING_LENGTH
        if "wordOrder" in place:
            tag["wordOrder"] = place["wordOrder"]
        return tag | fields

    async def requests(self):
        return (await self.control())["requests"]

    def _placement(self, name):
        return self._places[name]
