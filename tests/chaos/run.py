"""A seeded load on two replicas of each service, while everything is killed, frozen, refused and upgraded.

python -m tests.chaos.run [--seed N] [--faults N] [--pace SHARE] [--no-upgrade]
"""

import argparse
import asyncio
import sys
import time

from tests.chaos import faults
from tests.chaos.brackets.plant import BracketPlant
from tests.chaos.installation import new_installation
from tests.chaos.plant import LinePlant
from tests.chaos.shift import Shift
from tests.chaos.summary import tally

SPACING_SEC = 2.5
LONGEST_FREEZE_SEC = 30
#: Of the calls that the scripted ERP gets.
DROP_SHARE = 0.03


async def main(seed, count, *, pace, upgrade):
    began = time.monotonic()
    async with new_installation(f"Seed {seed}, {count} faults, pace {pace:g}") as installation:
        site = installation.site
        saboteur = faults.Saboteur(
            site, seed, LONGEST_FREEZE_SEC, connector=installation.connector, clock=installation.clock
        )
        async with Shift() as shift:
            admin = await (installation.start_release() if upgrade else installation.start())
            lines = LinePlant(admin, seed, pace=pace, on_release=upgrade)
            await shift.begin("Lines", lines)
            if upgrade:
                await saboteur.run(faults.plan_for_release(seed), SPACING_SEC)
                print(f"Upgrading, after {saboteur.done.total()} faults to the release", flush=True)
                saboteur.done.clear()
                await installation.upgrade()
                lines.leave_release()
            brackets = BracketPlant(
                await site.company(), installation.mail, seed, drop_share=DROP_SHARE, pace=pace
            )
            await shift.begin("Brackets", brackets)
            await saboteur.run(faults.plan(seed, count), SPACING_SEC)
            broken = await shift.end(saboteur.crashes())
        print(f"Faults  {saboteur.done.total()}: {tally(saboteur.done)}", shift.summary(), *broken, sep="\n")
        if broken:
            await installation.keep_database()
    print(f"{len(broken)} promises broken in {time.monotonic() - began:.0f} s")
    return bool(broken)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=120, help=f"at least {len(faults.EVERY_KIND)}")
    parser.add_argument("--pace", type=float, default=1, help="of people and programs; lower costs less CPU")
    parser.add_argument("--no-upgrade", action="store_true", help="start with today's code")
    arguments = parser.parse_args()
    if arguments.faults < len(faults.EVERY_KIND):
        parser.error(f"--faults must be at least {len(faults.EVERY_KIND)}, for one of every kind")
    run = main(arguments.seed, arguments.faults, pace=arguments.pace, upgrade=not arguments.no_upgrade)
    sys.exit(asyncio.run(run))
