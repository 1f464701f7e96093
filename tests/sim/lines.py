def example_line():
    def machine(process, cycle_sec, versions):
        return {
            "machineId": f"{process}-01",
            "process": process,
            "role": f"{process}-cell",
            "carrier": "none",
            "cycleSec": cycle_sec,
            "queueDepth": 4,
            "recipes": {f"RCP-{process.upper()}-A": versions},
            "allowedSoftware": ["1.4.0"],
        }

    return {
        "siteId": "site-1",
        "lineId": "line-1",
        "roles": {"exit": "packer", "operator": "line-operator", "receivers": ["bonder"]},
        "machines": [machine("cut", 6, ["1"]), machine("bond", 8, ["1", "2"]), machine("inspect", 4, ["1"])],
    }
