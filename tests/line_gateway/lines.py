"""The line that these tests run on."""

from floorline_sim.example import example_line

STATIONS = ["cut-01", "bond-01", "inspect-01", "packer"]
LINE = example_line()


def line(**changes):
    """`cut={…}` changes that machine, and any other name changes the file's own field."""
    file = example_line()
    for spec in file["machines"]:
        spec |= changes.pop(spec["process"], {})
    return file | changes


def route(key, *units, stations=STATIONS, **fields):
    units = [{"unitId": unit} if isinstance(unit, str) else unit for unit in units or ("U1", "U2")]
    return {
        "key": key,
        "siteId": "site-1",
        "lineId": "line-1",
        "stations": stations,
        "units": units,
        **fields,
    }
