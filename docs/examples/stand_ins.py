"""Stands in for Plex, a webhook receiver and a mail server, and prints what each gets.

python docs/examples/stand_ins.py
"""

import asyncio
from contextlib import suppress

from aiohttp import web

from floorline_sim.mail import MailCatcher
from floorline_sim.plex import PlexStandIn
from floorline_sim.receiver import Receiver


def show(*words: object) -> None:
    print(*words, flush=True)


class PrintingReceiver(Receiver):
    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        show("Received at", request.path, await request.text())
        return web.Response()


async def main() -> None:
    async with (
        PlexStandIn(18080, on_booking=lambda booking: show("Plex booked", booking.source, booking.inputs)),
        PrintingReceiver(18081),
        MailCatcher(18025, keep=lambda mail: show("Mail to", *mail.recipients, mail.subject)),
    ):
        show("On 127.0.0.1: Plex at port 18080, a receiver at 18081 and mail at 18025")
        await asyncio.Event().wait()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
