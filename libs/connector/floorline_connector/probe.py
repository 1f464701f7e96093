"""Tests a source for Setup: reads its tags once, or lists the PLC's. It never writes a tag."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from floorline_connector.domain import tags
from floorline_connector.drivers.base import Driver, DriverOptions, SourceError
from floorline_connector.drivers.factory import create_driver
from floorline_connector.readings import Reading, TagFailure, Value
from floorline_contracts.source import Source
from floorline_contracts.source_probe import (
    ListedTag,
    Listing,
    PresentedCertificate,
    Probe,
    ProbedTag,
    ProbeFailure,
)
from floorline_contracts.source_tags import FaultTag, MeasurementTag, StateTag, Tag

TIME_LIMIT_SEC = 10

ResultT = TypeVar("ResultT")


async def probe(source: Source, options: DriverOptions) -> Probe:
    readings = await _call(source, options, lambda driver: driver.read())
    if isinstance(readings, ProbeFailure):
        return Probe(failure=readings)
    checked = tags.checked(source.tags, readings)
    return Probe(
        tags=[_probed(name, tag, readings[name], checked[name]) for name, tag in source.named_tags().items()]
    )


async def browse(source: Source, options: DriverOptions, folder: str | None = None) -> Listing:
    found = await _call(source, options, lambda driver: driver.browse(folder))
    if isinstance(found, ProbeFailure):
        return Listing(failure=found)
    return Listing(items=[ListedTag(**vars(item)) for item in found.items], truncated=found.truncated)


async def _call(
    source: Source, options: DriverOptions, call: Callable[[Driver], Awaitable[ResultT]]
) -> ResultT | ProbeFailure:
    driver = create_driver(source, options)
    try:
        async with asyncio.timeout(TIME_LIMIT_SEC):
            await driver.connect()
            return await call(driver)
    except SourceError as error:
        certificate = PresentedCertificate(**vars(error.certificate)) if error.certificate else None
        return ProbeFailure(code=error.code, cause=error.cause, certificate=certificate)
    except TimeoutError:
        return ProbeFailure(code="timeout", cause=f"The PLC did not answer within {TIME_LIMIT_SEC} s.")
    finally:
        await driver.close()


def _probed(name: str, tag: Tag, reading: Reading | TagFailure, checked: Reading | TagFailure) -> ProbedTag:
    probed = ProbedTag(name=name, address=tag.address)
    if isinstance(reading, Reading):
        probed.raw, probed.value = reading.raw, _as_text(reading.value)
    if isinstance(checked, TagFailure):
        probed.failure = ProbeFailure(code=checked.code, cause=checked.cause)
    elif isinstance(tag, MeasurementTag):
        probed.value = _as_text(tags.scaled(tag, checked.value))
    elif isinstance(tag, StateTag):
        probed.meaning = tag.modes[int(checked.value)]
    elif isinstance(tag, FaultTag):
        probed.meaning = tags.fault_text(tag, checked.value) if checked.value else "No fault"
    return probed


def _as_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
