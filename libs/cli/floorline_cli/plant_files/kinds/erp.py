"""The set-up records of outbox-sender: workcenters, and the connection to Plex or another ERP."""

from collections.abc import Hashable

from floorline_cli.plant_files.kind import Kind, Plan, Record
from floorline_cli.plant_files.kinds.scripts import Scripts, ScriptUser, script_key
from floorline_contracts.base import JsonObject
from outbox_sender.connection.models import NewConnection
from outbox_sender.domain.workcenter import NewWorkcenter
from outbox_sender.script.models import NewScriptConnection


class _OutboxKind(Kind):
    service = "outbox-sender"

    def dry_run_group(self, record: Record) -> Hashable | None:
        return self.service


class Workcenters(_OutboxKind):
    noun = "workcenter"
    path = "/api/workcenters"
    home = "workcenters"
    model = NewWorkcenter

    def document(self, item: JsonObject) -> JsonObject:
        return super().document(item | {"name": item["id"]})


class _Connection(_OutboxKind):
    key_fields = ()

    def reason_to_keep(self, current: Record, plan: Plan) -> str | None:
        is_left_out = Plex.left_out(plan) or ErpScript.left_out(plan)
        return "the ERP connection of the files is left out" if is_left_out else None


class Plex(_Connection):
    noun = "Plex connection"
    path = "/api/plex"
    home = "plex.json"
    model = NewConnection
    secrets = (("password",),)
    address_fields = (("baseUrl",), ("username",))  # Plex's tenants share a host


class ErpScript(ScriptUser, _Connection):
    noun = "ERP connection"
    path = "/api/erp-script"
    home = "erp-script.json"
    model = NewScriptConnection
    address_fields = (("script",), ("scriptNamesake",))

    def verify(self, plan: Plan) -> None:
        for record in plan.final[ErpScript].values():
            script = plan.final[Scripts].get(script_key(record.document))
            is_known = script and "functions" in script.item  # one that was refused has its own mistake
            if script and is_known and not (script.item["active"] and "book" in script.item["functions"]):
                plan.refuse(script, "the ERP connection needs it to be active, and to have a function book.")
