"""Calls the services over HTTP as one account."""

from dataclasses import dataclass
from functools import partialmethod

from floorline_contracts.exact_json import dumps, loads
from floorline_runtime.identity import passwords, setup, tokens
from floorline_runtime.identity.caller import Grant
from tests.support.waiting import until


def body_of(response, expect=None):
    """Its JSON, fractions as Decimals. Its status must be `expect`, or any 2xx without one."""
    fits = response.status_code == expect if expect else response.is_success
    assert fits, f"{response.request.method} {response.url.path} gave {response.status_code}: {response.text}"
    return loads(response.content) if response.content else None


@dataclass
class Api:
    site: object
    service: str
    token: str

    async def send(self, method, path, body=None, *, headers=None, replica=None, **options):
        """The httpx response, whatever its status. `options` are httpx's: `params`, `content`…"""
        if body is not None:
            options["content"] = dumps(body)
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            **(headers or {}),
        }
        url = (replica or self.site.replica(self.service)).url + path
        return await self.site.http.request(method, url, headers=headers, **options)

    async def call(self, method, path, body=None, *, expect=None, **options):
        return body_of(await self.send(method, path, body, **options), expect)

    get = partialmethod(call, "GET")
    post = partialmethod(call, "POST")
    put = partialmethod(call, "PUT")
    patch = partialmethod(call, "PATCH")
    delete = partialmethod(call, "DELETE")

    async def items(self, path, **params):
        """Every item of a list, through all its pages."""
        items, params = [], {"limit": 1000, **params}
        while True:
            page = await self.get(path, params=params)
            items += page["items"]
            if not page["nextCursor"]:
                return items
            params["cursor"] = page["nextCursor"]

    async def when(self, path, *, timeout=60, **fields):
        """Waits until the record at `path` has these values, and returns it."""

        async def has_them():
            record = await self.get(path)
            assert {name: record[name] for name in fields} == fields, record
            return record

        return await until(has_them, timeout=timeout)


@dataclass
class Account:
    site: object
    company_id: str
    company_name: str
    user_id: str
    name: str
    token: str

    def __post_init__(self):
        self.rows = self.api("escalations-api")
        self.outbox = self.api("outbox-sender")
        self.hooks = self.api("hook-runner")
        self.webhooks = self.api("webhook-dispatcher")
        self.gateway = self.api("line-gateway")

    def api(self, service):
        return Api(self.site, service, self.token)

    async def user(self, name, *roles, password=None, full_name=None):
        """Another account of the same company. A role is a name, or a grant as the API takes it."""
        user_id = await setup.create_user(
            self.site.identity,
            self.company_id,
            name,
            [Grant.model_validate(role) for role in roles],
            full_name=full_name,
            password_hash=password and await passwords.hashed(password),
        )
        issued = await tokens.issue(self.site.identity, user_id)
        return Account(self.site, self.company_id, self.company_name, user_id, name, issued.token)
