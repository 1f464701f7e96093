"""Changes weld-01 over to another recipe: a person loads the wire, then the machine is told.

    python docs/examples/changeover.py STACK_DIR ORDER

Stop it at any moment and run it again with the same order: it picks up where it was.
"""

import asyncio
import sys

from floorline import Client

LINE = {"siteId": "site-1", "lineId": "assembly"}
RECIPE = {"id": "WELD-7", "version": "2"}


async def changeover(client: Client, order: str) -> str:
    loaded = await client.ask(
        f"changeover/{order}/wire",
        role="line-operator",
        description=f"Load the wire for {order} into weld-01, and scan its lot.",
        metadata=LINE,
        form_schema={
            "properties": {"lot": {"type": "string", "title": "Wire lot", "minLength": 1}},
            "required": ["lot"],
        },
    )
    # An ended row keeps its key, so each attempt has its own.
    attempt = 0
    while True:
        attempt += 1
        command = await client.ask(
            f"changeover/{order}/command-{attempt}",
            role="weld-cell",
            type="machine-command",
            metadata={**LINE, "machineId": "weld-01", "op": "changeover", "args": {"recipe": RECIPE}},
            timeout="10m",
        )
        if command.resolution["status"] == "accepted":
            return f"weld-01 is changing over for {order}, with wire {loaded.resolution['lot']}."

        cause = command.resolution.get("reason") or command.resolution["status"]
        choice = await client.ask(
            f"changeover/{order}/choice-{attempt}",
            role="line-operator",
            description=f"weld-01 did not change over: {cause}. Choose retry, manual.",
            priority=1,
            metadata={**LINE, "decisions": ["retry", "manual"]},
        )
        if choice.resolution["decision"] == "manual":
            return f"{choice.resolved_by} changes weld-01 over by hand."


async def main(stack: str, order: str) -> None:
    async with Client.for_stack(stack) as client:
        print(await changeover(client, order))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
