"""A real OpenID provider, npm's oidc-provider, in a process of its own."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from floorline_cli.stack.process import HOST, ChildProcess, free_port, is_listening

SERVER = Path(__file__).parents[1] / "connector/peers/oidc_server.mjs"


class OidcProvider:
    def __init__(self, folder):
        port, self._control_port = free_port(), free_port()
        # To a browser this is another site than the dashboard's 127.0.0.1, as a real provider is.
        self.issuer = f"http://localhost:{port}"
        config = json.dumps({"issuer": self.issuer, "port": port, "controlPort": self._control_port})
        self._process = ChildProcess(
            "oidc-provider", [shutil.which("node"), SERVER, config], {}, folder / "oidc-provider.log"
        )

    async def __aenter__(self):
        assert (SERVER.parent / "node_modules/oidc-provider").exists(), (
            f"First: sh {SERVER.parent}/install.sh"
        )
        await self._process.start()
        await self._process.ready(lambda: is_listening(self._control_port))
        return self

    async def __aexit__(self, *_):
        await self._process.kill()

    async def register(self, http, redirect_uri):
        """A new client, as the fields of `PUT /api/sign-on`."""
        client = (await http.post(f"{self.issuer}/reg", json={"redirect_uris": [redirect_uri]})).json()
        return {
            "issuer": self.issuer,
            "clientId": client["client_id"],
            "clientSecret": client["client_secret"],
        }

    async def set_person(self, subject, *, only_in="userinfo", **claims):
        reader, writer = await asyncio.open_connection(HOST, self._control_port)
        writer.write(json.dumps({subject: {only_in: claims}}).encode() + b"\n")
        await reader.read()
        writer.close()


@pytest.fixture(scope="session")
async def oidc_provider(tmp_path_factory):
    async with OidcProvider(tmp_path_factory.mktemp("oidc-provider")) as provider:
        yield provider
