"""The set-up records of webhook-dispatcher: webhooks and entities."""

from collections.abc import Iterable, Iterator

from floorline_cli.plant_files.documents import Secret, revealed
from floorline_cli.plant_files.kind import Kind, KindWithIds, Plan, Record, Step, defaults_of
from floorline_contracts.base import JsonObject, Place
from floorline_contracts.dry_runs import DryRunCall
from webhook_dispatcher.domain.webhooks import PLAIN_HEADERS, NewOAuthClient, NewTls, NewWebhook
from webhook_dispatcher.entities.models import NewEntity

#: The fields that belong to one receiver.
_RECEIVER_FIELDS = ("url", "headers", "oauth", "tls", "secret")


class Entities(Kind):
    noun = "entity"
    service = "webhook-dispatcher"
    path = "/api/entities"
    home = "entities"
    model = NewEntity
    key_fields = ("kind", "id")
    is_listed = True

    def file_names(self, document: JsonObject) -> tuple[str, ...]:
        return (document["kind"],)

    def checked(self, document: JsonObject) -> JsonObject:
        NewEntity.model_validate(document)
        return document

    def body(self, record: Record, plan: Plan) -> JsonObject:
        return dict(record.document["fields"])


class Webhooks(KindWithIds):
    noun = "webhook"
    service = "webhook-dispatcher"
    path = "/api/webhooks"
    home = "webhooks"
    model = NewWebhook
    namesakes = "numbered"
    texts = {("payload", "template"): ".payload.txt"}
    secrets = (("secret",), ("oauth", "clientSecret"), ("tls", "key"))
    optional_secrets = (("secret",),)
    without_secret = "Those webhooks sign with new secrets. To see one, rotate it in Setup."
    address_fields = (("url",), ("oauth", "tokenUrl"))

    def secret_places(self, document: JsonObject) -> Iterable[Place]:
        headers = document["headers"] if isinstance(document.get("headers"), dict) else {}
        return [*self.secrets, *(("headers", name) for name in headers if name.lower() not in PLAIN_HEADERS)]

    def checked(self, document: JsonObject) -> JsonObject:
        for name in ("headers", "oauth", "tls"):
            if not isinstance(document.get(name), dict | None):
                raise ValueError(f"{name}: must be an object")
        return document

    def document(self, item: JsonObject) -> JsonObject:
        headers = {name: item["plainHeaders"].get(name, Secret()) for name in sorted(item["headerNames"])}
        oauth, tls = (
            {k: v for k, v in (item[name] or {}).items() if v is not None} for name in ("oauth", "tls")
        )
        if oauth:
            oauth["clientSecret"] = Secret()
        if tls.get("certificate"):
            tls["key"] = Secret()
        return super().document(item | {"headers": headers, "oauth": oauth or None, "tls": tls or None})

    def with_addresses_of(self, current: JsonObject, document: JsonObject) -> JsonObject:
        rest = {name: value for name, value in document.items() if name not in _RECEIVER_FIELDS}
        return rest | {name: current[name] for name in _RECEIVER_FIELDS if name in current}

    def save(self, record: Record, current: Record | None, plan: Plan) -> Iterator[Step]:
        """A PATCH merges `headers`, `oauth` and `tls`, so whatever the file lacks is cleared by name."""
        document = self.defaults | record.document
        for name, model in (("oauth", NewOAuthClient), ("tls", NewTls)):
            document[name] = defaults_of(model) | document[name] if document[name] else None
        stored = current.item["headerNames"] if current else []
        headers = document["headers"] or {}
        document["headers"] = {name: None for name in stored if name not in headers} | headers
        body = revealed(document)
        secret = body.pop("secret", None)
        yield (self.change if current else self.add)(record, body)
        if secret:
            rotation = {"secret": secret} if current else {"secret": secret, "overlap": None}
            yield Step(
                record,
                DryRunCall(method="POST", path=f"{self.record_path(record)}/rotate-secret", body=rotation),
            )
