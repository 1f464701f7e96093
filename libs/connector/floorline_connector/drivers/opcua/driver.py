"""The OPC UA driver.

It polls with the Read service. A subscription can fall silent while its session stays open, which would
look like a machine whose values do not change.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from asyncua import ua

from floorline_connector.drivers.base import (
    MAX_BROWSE_ITEMS,
    BrowseItem,
    DriverOptions,
    SourceError,
    WriteOutcome,
    WriteRefused,
)
from floorline_connector.drivers.opcua.session import PinnedClient, configure_security
from floorline_connector.drivers.opcua.statuses import (
    certificate_refused,
    session_failure,
    value_failure,
    write_outcome,
)
from floorline_connector.drivers.protocol_driver import GOODBYE_SEC, ProtocolDriver
from floorline_connector.drivers.values import refuse_unless_fits, to_reading
from floorline_connector.readings import Reading, Readings, TagFailure
from floorline_contracts.plc_addresses import parse_node_address
from floorline_contracts.source import Source
from floorline_contracts.source_tags import Tag, TagType

_TAG_TYPES: dict[ua.VariantType, TagType] = {
    ua.VariantType.Boolean: "bool",
    ua.VariantType.SByte: "int8",
    ua.VariantType.Byte: "uint8",
    ua.VariantType.Int16: "int16",
    ua.VariantType.UInt16: "uint16",
    ua.VariantType.Int32: "int32",
    ua.VariantType.UInt32: "uint32",
    ua.VariantType.Int64: "int64",
    ua.VariantType.UInt64: "uint64",
    ua.VariantType.Float: "float32",
    ua.VariantType.Double: "float64",
    ua.VariantType.String: "string",
}
_VARIANT_TYPES = {tag_type: variant for variant, tag_type in _TAG_TYPES.items()}

_NAMESPACES = ua.NodeId.from_string(f"i={ua.ObjectIds.Server_NamespaceArray}")
_READ_LIMIT = ua.NodeId.from_string(
    f"i={ua.ObjectIds.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead}"
)
_OBJECTS = f"i={ua.ObjectIds.ObjectsFolder}"


class OpcUaDriver(ProtocolDriver):
    protocol_name = "OPC UA"

    def __init__(self, source: Source, options: DriverOptions) -> None:
        super().__init__(source, options)
        self._client: PinnedClient | None = None
        self._namespaces: list[str] = []
        self._read_limit = MAX_BROWSE_ITEMS
        self._nodes: dict[str, ua.NodeId] = {}  # by tag name
        self._latest: Readings = {}

    @property
    def _connected(self) -> PinnedClient:
        assert self._client
        return self._client

    async def _connect(self) -> None:
        await self._dial(self._open_socket)
        discovery = self._connected
        async with asyncio.timeout(self._timeout):
            await discovery.send_hello()
            await discovery.open_secure_channel()
            endpoints = await discovery.get_endpoints()
        await discovery.disconnect_sessionless()

        self._client = PinnedClient(self._source, discovery.ip)
        await configure_security(self._client, endpoints, self._source, self._options)
        try:
            await self._client.connect()
        except ConnectionError:
            if self._source.security == "none":
                raise
            # Some servers drop a client that they do not trust, and give no status.
            raise certificate_refused(self._source, "it closed the connection") from None
        [limit] = await self._read_nodes([_READ_LIMIT])
        self._read_limit = (limit.Value and limit.Value.Value) or self._read_limit

    async def _open_socket(self, ip: str) -> None:
        self._client = PinnedClient(self._source, ip)
        await self._client.connect_socket()

    async def _read(self) -> Readings:
        # A server that is starting may add a namespace later. With no tag, this still tests the session.
        if len(self._nodes) < len(self._tags) or not self._tags:
            await self._read_namespaces()
            nodes = {name: self._node_id(tag.address) for name, tag in self._tags.items()}
            self._nodes = {name: node for name, node in nodes.items() if node is not None}
        values = dict(zip(self._nodes, await self._read_nodes(list(self._nodes.values())), strict=True))
        self._latest = {
            name: _decode(tag, values[name]) if name in values else self._unknown_namespace(tag)
            for name, tag in self._tags.items()
        }
        return dict(self._latest)

    async def _write(self, name: str, value: int) -> WriteOutcome:
        # A write must have the variable's exact type, which a read tells.
        tag, current = self._tags[name], self._latest.get(name) or (await self._read())[name]
        if isinstance(current, TagFailure):
            return WriteRefused(current.cause)
        if refusal := refuse_unless_fits(tag, value, current.type):
            return refusal
        # It carries no timestamp and no status, which some servers refuse.
        data = ua.DataValue(ua.Variant(value, _VARIANT_TYPES[current.type]), StatusCode=None)
        write = ua.WriteValue(NodeId=self._nodes[name], AttributeId=ua.AttributeIds.Value, Value=data)
        async with asyncio.timeout(self._timeout):
            [status] = await self._connected.uaclient.write(ua.WriteParameters([write]))
        return write_outcome(tag.address, status.value)

    async def _browse(self, folder: str | None) -> Iterable[BrowseItem]:
        await self._read_namespaces()
        children = await self._children(folder or _OBJECTS)
        variables = [each.NodeId for each in children if each.NodeClass == ua.NodeClass.Variable]
        values = iter(await self._read_nodes(variables))
        items = []
        for child in children:
            item = BrowseItem(child.BrowseName.Name or "", self._address_of(child.NodeId), is_folder=True)
            if child.NodeClass == ua.NodeClass.Variable:
                variant = next(values).Value or ua.Variant()
                # The members of a structure or an array are often nodes below it.
                has_members = variant.is_array or variant.VariantType == ua.VariantType.ExtensionObject
                item = replace(item, type=_tag_type(variant), is_folder=bool(has_members))
            items.append(item)
        return items

    async def _children(self, folder: str) -> list[ua.ReferenceDescription]:
        node = None
        with suppress(ValueError):
            node = self._node_id(folder)
        missing = SourceError("not-browsable", f"The server has no folder {folder[:200]}.")
        if node is None:
            raise missing
        description = ua.BrowseDescription(
            NodeId=node,
            ReferenceTypeId=ua.NodeId.from_string(f"i={ua.ObjectIds.HierarchicalReferences}"),
            NodeClassMask=ua.NodeClass.Object | ua.NodeClass.Variable,
            ResultMask=ua.BrowseResultMask.All,
        )
        client = self._connected.uaclient
        [page] = await client.browse(ua.BrowseParameters(NodesToBrowse=[description]))
        if not page.StatusCode.is_good():
            raise missing
        children = list(page.References or ())
        while page.ContinuationPoint and page.References:
            enough = len(children) > MAX_BROWSE_ITEMS
            [page] = await client.browse_next(ua.BrowseNextParameters(enough, [page.ContinuationPoint]))
            children += page.References or ()
        return children[: MAX_BROWSE_ITEMS + 1]

    async def _close(self, *, healthy: bool) -> None:
        if client := self._client:
            self._client = None
            try:
                if not healthy:
                    client.disconnect_socket()
                with suppress(TimeoutError):
                    async with asyncio.timeout(GOODBYE_SEC):
                        await client.disconnect()  # which also ends its background tasks
            finally:
                client.disconnect_socket()

    def _explain(self, error: Exception) -> SourceError:
        if isinstance(error, ua.UaStatusCodeError):
            return session_failure(self._source, error.code)
        return super()._explain(error)

    async def _read_nodes(self, nodes: Sequence[ua.NodeId]) -> list[ua.DataValue]:
        values = []
        for start in range(0, len(nodes), self._read_limit):
            wanted = [
                ua.ReadValueId(node, ua.AttributeIds.Value) for node in nodes[start:][: self._read_limit]
            ]
            # A MaxAge of 0 asks the server for the device's present value, not a cached one.
            request = ua.ReadParameters(MaxAge=0, NodesToRead=wanted)
            async with asyncio.timeout(self._timeout):
                values += await self._connected.uaclient.read(request)
        return values

    async def _read_namespaces(self) -> None:
        [uris] = await self._read_nodes([_NAMESPACES])
        self._namespaces = (uris.Value and uris.Value.Value) or []

    def _node_id(self, address: str) -> ua.NodeId | None:
        namespace, identifier = parse_node_address(address)
        if isinstance(namespace, str):
            if namespace not in self._namespaces:
                return None
            namespace = self._namespaces.index(namespace)
        return ua.NodeId.from_string(f"ns={namespace};{identifier}")

    def _address_of(self, node: ua.NodeId) -> str:
        """Names the namespace by its URI, because its index can change when the server restarts."""
        index = node.NamespaceIndex
        address = ua.NodeId(node.Identifier, index, node.NodeIdType).to_string()
        if not 0 < index < len(self._namespaces):
            return address
        uri = self._namespaces[index].replace("%", "%25").replace(";", "%3B")
        return f"nsu={uri};{address.partition(';')[2]}"

    def _unknown_namespace(self, tag: Tag) -> TagFailure:
        known = ", ".join(self._namespaces[1:21])
        return TagFailure("not-found", f"The server lacks the namespace of {tag.address}. It has {known}.")


def _tag_type(variant: ua.Variant) -> TagType | None:
    return None if variant.is_array else _TAG_TYPES.get(variant.VariantType)


def _decode(tag: Tag, data: ua.DataValue) -> Reading | TagFailure:
    if data.StatusCode is not None and not data.StatusCode.is_good():
        return value_failure(tag.address, data.StatusCode.value)
    variant = data.Value
    if variant is None or variant.VariantType == ua.VariantType.Null:
        return TagFailure("bad-quality", f"{tag.address} has no value yet.")
    if not (tag_type := _tag_type(variant)):
        found = f"an array of {variant.VariantType.name}" if variant.is_array else variant.VariantType.name
        return TagFailure("wrong-type", f"{tag.address} holds {found}. Choose one number, bit or string.")
    value = "" if variant.Value is None else variant.Value  # a null string
    return to_reading(tag, value, tag_type, f"{variant.VariantType.name} {value!r}")
