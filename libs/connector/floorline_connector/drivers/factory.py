"""Chooses the driver for a source."""

from importlib import import_module

from floorline_connector.drivers.base import Driver, DriverOptions
from floorline_contracts.plc_addresses import PlcProtocol
from floorline_contracts.source import Source

_DRIVER_CLASSES: dict[PlcProtocol, str] = {
    "modbus": "ModbusDriver",
    "opcua": "OpcUaDriver",
    "logix": "LogixDriver",
    "sparkplug": "SparkplugDriver",
}


def create_driver(source: Source, options: DriverOptions) -> Driver:
    """Makes a driver that is not yet connected.

    A protocol's library is imported on first use, so that a connector spends no memory on the others.
    """
    module = import_module(f"{__package__}.{source.protocol}.driver")
    driver: Driver = getattr(module, _DRIVER_CLASSES[source.protocol])(source, options)
    return driver
