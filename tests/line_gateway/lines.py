"""The line that these tests run on."""

from copy import deepcopy

STATIONS = ["cut-01", "bond-01", "inspect-01", "packer"]


def machine(process, cycle_sec, *versions):
    return {
        "machineId": f"{process}-01",
        "process": process,
        "role": f"{process}-cell",
        "carrier": "none",
        "cycleSec": cycle_sec,
        "queueDepth": 4,
        "recipes": {f"RCP-{process.upper()}-A": list(versions)},
        "allowedSoftware": ["1.4.0"],
    }


LINE = {
    "siteId": "site-1",
    "lineId": "line-1",
    "roles": {"exit": "packer", "operator": "line-operator", "receivers": ["bonder"]},
    "machines": [machine("cut", 6, "1"), machine("bond", 8, "1", "2"), machine("inspect", 4, "1")],
}


def line(**changes):
    """`cut={…}` changes that machine, and any other name changes the file's own field."""
    file = deepcopy(LINE)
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
