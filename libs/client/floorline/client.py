"""Calls Floorline's HTTP APIs, and lets an ordinary function wait for people and machines."""

import asyncio
import logging
import random
import ssl
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from floorline_contracts.base import JsonObject
from floorline_contracts.bus import SERVICES, ServiceName
from floorline_contracts.escalations import Escalation, NewEscalation
from floorline_contracts.exact_json import dumps, loads

_RESPONSE_TIMEOUT_SEC = 30
_LONG_POLL_SEC = 25  # below the usual idle timeout of a proxy
_MAX_RETRY_DELAY_SEC = 5.0
_ROUTE_POLL_SEC = 1.0
_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)

_log = logging.getLogger("floorline")


class FloorlineError(Exception):
    """The base class of the client's errors."""


class Unreachable(FloorlineError):
    """No answer came. The service may still have acted on the call."""


class ApiError(FloorlineError):
    """The service answered with a problem. `code` is stable, and `detail` names the cause."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail


class Unanswered(FloorlineError):
    """The row expired or was cancelled. Its key cannot be reused, so ask again with a new key."""

    def __init__(self, row: Escalation) -> None:
        super().__init__(f"Nobody answered {row.key}: it is {row.status}.")
        self.row = row


class Client:
    """An async client for the five services' HTTP APIs.

    `urls` is a deployment's one address, or the address of each service that you use, by name.
    For rows alone, the address of escalations-api will do. Numbers with fractions come back as Decimals.
    """

    def __init__(
        self, urls: str | Mapping[str, str], token: str, *, tls: ssl.SSLContext | None = None
    ) -> None:
        if isinstance(urls, str):
            urls = {service: f"{urls.rstrip('/')}/{service}" for service in SERVICES}
        self._urls = urls
        for service, url in self._urls.items():
            if not url.startswith(("http://", "https://")):
                raise ValueError(f"The address of {service} must begin with http:// or https://")
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"},
            timeout=_RESPONSE_TIMEOUT_SEC + _LONG_POLL_SEC,
            limits=httpx.Limits(max_connections=None),  # each waiting `ask` uses a connection
            verify=tls or ssl.create_default_context(),
            trust_env=False,
        )

    @classmethod
    def for_stack(cls, folder: str | Path, token: str | None = None) -> Self:
        """A client for the stack that `floorline up --dir FOLDER` runs; by default, as its admin."""
        stack = loads((Path(folder) / "stack.json").read_bytes())
        return cls(stack["urls"], token or stack["adminToken"])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self,
        service: ServiceName,
        method: str,
        path: str,
        body: object = None,
        params: JsonObject | None = None,
        *,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Makes one call, with no retry, and returns its JSON. A parameter that is None is left out."""
        response = await self.send(service, method, path, body, params, headers=headers)
        return loads(response.content) if response.content else None

    async def send(
        self,
        service: ServiceName,
        method: str,
        path: str,
        body: object = None,
        params: JsonObject | None = None,
        *,
        headers: Mapping[str, str] | None = None,
    ) -> httpx.Response:
        """Like `request`, but returns the whole response, for its headers."""
        if service not in self._urls:
            raise ValueError(f"This client has no address for {service}. Add it to `urls`.")
        url = self._urls[service].rstrip("/")
        query = {
            name: dumps(value).decode() if isinstance(value, dict) else value
            for name, value in (params or {}).items()
            if value is not None
        }
        try:
            response = await self._http.request(
                method,
                url + path,
                content=None if body is None else dumps(body),
                params=query or None,
                headers=headers,
            )
        except httpx.TransportError as error:
            raise Unreachable(
                f"Cannot reach {service} at {url}: {str(error) or type(error).__name__}"
            ) from error
        if response.is_success:
            return response
        if response.headers.get("Content-Type") == "application/problem+json":
            problem = loads(response.content)
            raise ApiError(response.status_code, problem["code"], problem["detail"])
        raise ApiError(response.status_code, "http-error", f"{url} answered {response.status_code}.")

    async def items(self, service: ServiceName, path: str, **filters: Any) -> AsyncIterator[JsonObject]:
        """Iterates over every item of a list, fetching page after page."""
        while True:
            page = await self.request(service, "GET", path, params=filters)
            for item in page["items"]:
                yield item
            if page["nextCursor"] is None:
                return
            filters["cursor"] = page["nextCursor"]

    async def ask(
        self,
        key: str,
        *,
        role: str,
        type: str = "question",  # noqa: A002
        timeout: str | None = None,
        correlation_id: str | None = None,
        **fields: Any,
    ) -> Escalation:
        """Parks the row with this key, or finds it, and returns it once it is resolved.

        It waits through outages, and a second run gets the first run's answer. `timeout` is when the row
        expires, such as "30m". `fields` are its other fields: `description`, `metadata`, `form_schema`…
        Raises `Unanswered` if the row expires or is cancelled.
        """
        new = NewEscalation(key=key, role=role, type=type, timeout=timeout, **fields)
        body = new.model_dump() | {"correlationId": correlation_id}
        found = await self._request_with_retries("escalations-api", "POST", "/api/escalations", body)
        while found["status"] == "pending":
            path = f"/api/escalations/{found['id']}?wait={_LONG_POLL_SEC}"
            found = await self._request_with_retries("escalations-api", "GET", path)
        row = Escalation.model_validate(found)
        if row.status != "resolved":
            raise Unanswered(row)
        return row

    async def run_route(self, route: JsonObject) -> JsonObject:
        """Starts the route with this `key`, or finds it, and returns it once it is finished or cancelled."""
        found: JsonObject = await self._request_with_retries("line-gateway", "POST", "/api/routes", route)
        while found["status"] == "running":
            await asyncio.sleep(_ROUTE_POLL_SEC)
            found = await self._request_with_retries("line-gateway", "GET", f"/api/routes/{found['id']}")
        return found

    async def resolve(self, row_id: str, resolution: JsonObject) -> Escalation:
        path = f"/api/escalations/{row_id}/resolve"
        return Escalation.model_validate(
            await self.request("escalations-api", "POST", path, {"resolution": resolution})
        )

    async def trace_lot(self, lot: str) -> JsonObject:
        report: JsonObject = await self.request(
            "escalations-api", "GET", f"/api/trace/lots/{quote(lot, safe='')}"
        )
        return report

    async def trace_unit(self, unit_id: str) -> JsonObject:
        path = f"/api/trace/units/{quote(unit_id, safe='')}"
        report: JsonObject = await self.request("escalations-api", "GET", path)
        return report

    async def _request_with_retries(
        self, service: ServiceName, method: str, path: str, body: object = None
    ) -> Any:
        """Retries through an outage, with backoff and no limit. The call must be idempotent."""
        delay = 0.1
        while True:
            try:
                return await self.request(service, method, path, body)
            except (Unreachable, ApiError) as error:
                if isinstance(error, ApiError) and error.status not in _TRANSIENT_STATUSES:
                    raise
                _log.warning("%s Trying again.", f"{str(error).removesuffix('.')}.")
            await asyncio.sleep(random.uniform(delay / 2, delay))
            delay = min(delay * 2, _MAX_RETRY_DELAY_SEC)
