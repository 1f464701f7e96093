"""Changes bond-01 over to another recipe: a person loads the film, then the machine is told.

    python docs/examples/changeover.py STACK_DIR ORDER

Stop it at any moment and run it again with the same order: it picks up where it was.
"""

import asyncio
import sys

from floorline import Client

LINE = {"siteId": "site-1", "lineId": "line-1"}
RECIPE = {"id": "RCP-BOND-A", "version": "2"}


async def changeover(client: Client, order: str) -> str:
    loaded = await client.ask(
        f"changeover/{order}/film",
        role="line-operator",
        description=f"Load the film for {order} into bond-01, and scan its lot.",
        metadata=LINE,
        form_schema={
            "properties": {"lot": {"type": "string", "title": "Film lot", "minLength": 1}},
            "required": ["lot"],
        },
    )
    # An ended row keeps its key, so each attempt has its own.
    attempt = 0
    while True:
        attempt += 1
        command = await client.ask(
            f"changeover/{order}/command-{attempt}",
            role="bond-cell",
            type="machine-command",
            metadata={**LINE, "machineId": "bond-01", "op": "changeover", "args": {"recipe": RECIPE}},
            timeout="10m",
        )
        if command.resolution["status"] == "accepted":
            return f"bond-01 is changing over for {order}, with film {loaded.resolution['lot']}."

        cause = command.resolution.get("reason") or command.resolution["status"]
        choice = await client.ask(
            f"changeover/{order}/choice-{attempt}",
            role="line-operator",
            description=f"bond-01 did not change over: {cause}. Choose retry, manual.",
            priority=1,
            metadata={**LINE, "decisions": ["retry", "manual"]},
        )
        if choice.resolution["decision"] == "manual":
            return f"{choice.resolved_by} changes bond-01 over by hand."


async def main(stack: str, order: str) -> None:
    async with Client.for_stack(stack) as client:
        print(await changeover(client, order))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
