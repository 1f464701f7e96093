"""The set-up records of escalations-api: sites, people, single sign-on and tablets."""

from collections.abc import Iterator
from functools import cached_property

from escalations_api.accounts.models import NewUser
from escalations_api.domain.calendar import Calendar
from escalations_api.sign_on.models import NewSignOn
from escalations_api.tablets.models import NewTablet, TabletChange
from floorline import Client
from floorline_cli.plant_files.documents import revealed
from floorline_cli.plant_files.kind import Kind, KindWithIds, Plan, Record, RecordsByKind, Step
from floorline_contracts.base import JsonObject
from floorline_runtime.identity.caller import ADMIN, Grant


def _short_grants(roles: list[str | JsonObject]) -> list[str | JsonObject]:
    return [
        role if isinstance(role, str) else Grant.model_validate(role).model_dump(exclude_defaults=True)
        for role in roles
    ]


class Sites(Kind):
    noun = "site"
    service = "escalations-api"
    path = "/api/sites"
    home = "sites"
    model = Calendar
    key_fields = ("siteId",)

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        return "a site cannot be removed, since past reports need its shifts"


class People(KindWithIds):
    noun = "person"
    service = "escalations-api"
    path = "/api/users"
    home = "people"
    model = NewUser
    secrets = optional_secrets = (("password",), ("badge",))
    without_secret = "Give those people their passwords and badges in Setup."

    @cached_property
    def fields(self) -> list[str]:
        return [*super().fields, "disabled"]

    @cached_property
    def defaults(self) -> JsonObject:
        return super().defaults | {"disabled": False}

    def names(self, document: JsonObject) -> tuple[str, ...]:
        return (document["name"].lower(),)

    async def items(self, api: Client, installed: RecordsByKind) -> list[JsonObject]:
        """Without the accounts that a line file or single sign-on makes."""
        users = await super().items(api, installed)
        return [user for user in users if not (user["machineOf"] or user["singleSignOn"])]

    def document(self, item: JsonObject) -> JsonObject:
        return super().document(item | {"roles": _short_grants(item["roles"])})

    def has_secret(self, item: JsonObject, name: str) -> bool:
        return bool(item[f"has{name.title()}"])

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        return "it is the account that you are using" if current.item["name"] == plan.account else None

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        """A password is its owner's to change, so only an account with none gets the file's."""
        body = {
            name: value
            for name, value in self.body(record, plan).items()
            if value is not None or (name,) not in self.secrets
        }
        if current is None:
            disabled = body.pop("disabled")
            yield self.add(record, body)
            yield self.change(record, {"disabled": disabled})
            return
        if current.item["hasPassword"]:
            body.pop("password", None)
        if body["disabled"] is current.item["disabled"]:
            del body["disabled"]
        yield self.change(record, body)

    def verify(self, plan: Plan) -> None:
        holders: dict[str, Record] = {}
        for record in plan.in_files[People].values():
            badge = revealed(record.document).get("badge")
            if badge and holders.setdefault(badge, record) is not record:
                plan.refuse(record, f"badge: {holders[badge]} has the same one.")
            is_own = record.key.names == (plan.account.lower(),) and "roles" in record.item
            if is_own and (record.item["disabled"] or ADMIN not in record.item["roles"]):
                plan.refuse(record, "you are using this account, so it must stay an enabled admin.")


class SingleSignOn(Kind):
    noun = "sign-on provider"
    service = "escalations-api"
    path = "/api/sign-on"
    home = "sign-on.json"
    model = NewSignOn
    key_fields = ()
    secrets = (("clientSecret",),)
    address_fields = (("issuer",), ("clientId",))

    def document(self, item: JsonObject) -> JsonObject:
        groups = [group | {"roles": _short_grants(group["roles"])} for group in item["groups"]]
        return super().document(item | {"groups": groups})


class Tablets(KindWithIds):
    noun = "tablet"
    service = "escalations-api"
    path = "/api/tablets"
    home = "tablets"
    model = NewTablet
    key_fields = ("siteId", "lineId", "stationId", "name")
    namesakes = "numbered"

    def file_names(self, document: JsonObject) -> tuple[str, ...]:
        return (document["name"],)

    def change(self, record: Record, body: JsonObject) -> Step:
        changeable = [field.alias for field in TabletChange.model_fields.values()]
        return super().change(record, {name: value for name, value in body.items() if name in changeable})

    def add(self, record: Record, body: JsonObject) -> Step:
        step = super().add(record, body)
        step.summary = "its device needs a code from Setup"
        return step
