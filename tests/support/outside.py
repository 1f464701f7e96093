"""An installation that a test knows only as a user does: by its addresses and a token."""

from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import httpx

from tests.support.api import Account


@dataclass
class Outside:
    urls: dict
    http: httpx.AsyncClient

    def replica(self, service):
        return SimpleNamespace(url=self.urls[service])


@asynccontextmanager
async def admin_of(urls, token, *, tls=False):
    async with httpx.AsyncClient(timeout=60, trust_env=False, verify=tls) as http:
        yield Account(Outside(urls, http), "", "", "", "admin", token)
