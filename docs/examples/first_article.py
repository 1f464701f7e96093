"""A custom route: one unit goes first, and a person chooses from it how the rest are welded.

    python docs/examples/first_article.py STACK_DIR ORDER UNIT UNIT...

Stop it at any moment and run it again with the same arguments: it picks up where it was.
"""

import asyncio
import sys

from floorline import Client

LINE = {"siteId": "site-1", "lineId": "assembly"}
BY_MACHINE = ["weld-01", "leak-01", "packer"]
BY_HAND = ["welder", "leak-01", "packer"]


async def first_article(client: Client, order: str, first: str, *rest: str) -> dict[str, str]:
    """Gives the status that each unit ended with."""

    async def run(leg: str, stations: list[str], *unit_ids: str) -> dict[str, str]:
        units = [{"unitId": unit_id} for unit_id in unit_ids]
        route = await client.run_route(
            {"key": f"{order}/{leg}", **LINE, "orderRef": order, "stations": stations, "units": units}
        )
        return {unit["unitId"]: unit["status"] for unit in route["units"]}

    statuses = await run("first", BY_MACHINE, first)
    verdict = await client.ask(
        f"{order}/verdict",
        role="line-operator",
        type="first-article",
        description=f"Check the weld of {first}. Choose how to weld the rest of {order}: machine, manual.",
        metadata={**LINE, "units": [{"unitId": first}], "decisions": ["machine", "manual"]},
        timeout="8h",
    )
    stations = BY_MACHINE if verdict.resolution["decision"] == "machine" else BY_HAND
    return statuses | await run("rest", stations, *rest)


async def main(stack: str, *arguments: str) -> None:
    async with Client.for_stack(stack) as client:
        for unit_id, status in (await first_article(client, *arguments)).items():
            print(unit_id, status)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
