"""Sets a plant up through the public APIs."""

from floorline_sim.example import example_line


def line_with_workcenters(line_id="line-1"):
    line = example_line() | {"lineId": line_id}
    for machine in line["machines"]:
        machine["workcenter"] = f"{line_id}-{machine['process']}"
    return line


async def apply_line(admin, line):
    """Saves the line and its workcenters, and gives its machines' credentials."""
    path = f"/api/lines/{line['siteId']}/{line['lineId']}"
    await admin.gateway.put(path, line)
    credentials = {}
    for key, machine in enumerate(line["machines"], 1):
        if "workcenter" in machine:
            await add_workcenter(admin, machine["workcenter"], key)
        name = machine["machineId"]
        credentials[name] = await admin.gateway.post(f"{path}/machines/{name}/credentials", {})
    return credentials


async def add_workcenter(admin, name, plex_key):
    await admin.outbox.put(
        f"/api/workcenters/{name}", {"siteId": "site-1", "plexKey": plex_key, "plexCode": name}
    )


async def add_hook(admin, when, source, transaction="shop_floor.scrap"):
    script = await admin.hooks.post("/api/scripts", {"name": f"{when} {transaction}", "source": source})
    return await admin.hooks.post(
        "/api/hooks", {"transaction": transaction, "when": when, "scriptId": script["id"]}
    )


def route(key, *unit_ids, line_id="line-1"):
    return {
        "key": key,
        "siteId": "site-1",
        "lineId": line_id,
        "stations": ["cut-01", "bond-01", "inspect-01", "packer"],
        "units": [{"unitId": unit_id, "container": f"S-{unit_id}", "quantity": 2} for unit_id in unit_ids],
    }
