"""The example line that the demo plant and the tests build on."""

from floorline_contracts.base import JsonObject


def example_line() -> JsonObject:
    """A line file of three machines and a packer, with no Plex settings. Each call returns a new copy."""
    return {
        "siteId": "site-1",
        "lineId": "line-1",
        "roles": {"exit": "packer", "operator": "line-operator", "receivers": ["bonder"]},
        "machines": [
            _machine("cut", 6, ["1"]),
            _machine("bond", 8, ["1", "2"]),
            _machine("inspect", 4, ["1"]),
        ],
    }


def _machine(process: str, cycle_sec: int, recipe_versions: list[str]) -> JsonObject:
    return {
        "machineId": f"{process}-01",
        "process": process,
        "role": f"{process}-cell",
        "carrier": "none",
        "cycleSec": cycle_sec,
        "queueDepth": 4,
        "recipes": {f"RCP-{process.upper()}-A": recipe_versions},
        "allowedSoftware": ["1.4.0"],
    }
