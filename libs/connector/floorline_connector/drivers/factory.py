"""Chooses the driver for a source."""

from importlib import import_module

from floorline_connector.drivers.base import Driver, DriverOptions
from floorline_contracts.source import Source


def create_driver(source: Source, options: DriverOptions) -> Driver:
    """Makes a driver that is not yet connected.

    A protocol's library is imported on first use, so that a connector spends no memory on the others.
    """
    driver: Driver = import_module(f"{__package__}.{source.protocol}.driver").create(source, options)
    return driver
