"""Answers the requests that an admin makes in Setup: a source's test, its tags, and our own certificate."""

import asyncio
import base64

from floorline_connector.drivers.certificates import client_certificate
from floorline_connector.link.machines import driver_options
from floorline_connector.link.settings import LinkSettings
from floorline_connector.probe import browse, probe
from floorline_contracts.connector_link import SetupAnswer, SetupRequest


async def answer(settings: LinkSettings, request: SetupRequest) -> SetupAnswer:
    if request.source is None:
        files = await asyncio.to_thread(client_certificate, settings.state_folder)
        return SetupAnswer(
            id=request.id, certificate=base64.b64encode(files.certificate.read_bytes()).decode()
        )
    options = driver_options(settings, request.secrets)
    if request.action == "browse":
        return SetupAnswer(id=request.id, listing=await browse(request.source, options, request.folder))
    return SetupAnswer(id=request.id, probe=await probe(request.source, options))
