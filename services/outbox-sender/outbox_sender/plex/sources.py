"""Which data source does each job, and what its inputs and outputs are called in this tenant."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from floorline_contracts.base import Input, JsonObject, Model, Name, Text
from floorline_contracts.exact_json import loads

SourceName = Literal[
    "production",
    "scrap",
    "status",
    "containerMove",
    "masterUnitMove",
    "masterUnitBuild",
    "containerRead",
    "operators",
    "masterUnitKey",
    "masterUnitContents",
]
Renames = Annotated[dict[Name, Name | None], Field(max_length=100)]


class Override(Input):
    """Changes to one source's defaults. What is not named stays, and a name set to null is left out."""

    id: int | None = Field(None, ge=1, lt=2**63, strict=True)
    inputs: Renames = Field({}, description="Plex's name for an input, and the variable that fills it")
    constants: dict[Name, Text | bool | int | Decimal | None] = Field(
        {}, max_length=100, description="Plex's name for an input, and the value that it always has"
    )
    outputs: Renames = Field({}, description="Plex's name for an output or column, and the fact it gives")


class Source(Model):
    id: int | None
    inputs: dict[str, str]
    constants: JsonObject = {}
    outputs: dict[str, str]

    def body(self, variables: Mapping[str, object]) -> JsonObject:
        """An input without a value is left out, so that Plex uses its own default."""
        values = {name: variables.get(variable) for name, variable in self.inputs.items()}
        return self.constants | {
            name: loads(f"{value:f}") if isinstance(value, Decimal) else value  # never as 1E+2
            for name, value in values.items()
            if value is not None
        }

    def facts(self, given: JsonObject) -> JsonObject:
        """An answer's outputs, or one of its rows, under our own names.

        Plex's usual words for a refusal always count, so that no mapping makes one pass for a booking.
        """
        return {
            fact: given[name] for name, fact in (*_RESULT.items(), *self.outputs.items()) if name in given
        }


_RESULT = {"Result_Error": "error", "Result_Message": "message", "Result_Code": "code"}
_WORKCENTER = {"Workcenter_Key": "workcenter.plexKey"}

# A guessed id would run some other procedure in the customer's ERP, so three sources have none.
DEFAULTS: dict[SourceName, Source] = {
    "production": Source(
        id=20446,
        inputs=_WORKCENTER | {"Quantity": "request.quantity", "Container_Status": "request.containerStatus"},
        outputs=_RESULT | {"Recorded_Serial_No": "serialNo"},
    ),
    "scrap": Source(
        id=21052,
        inputs={
            "Serial_No": "request.container",
            "Scrap_Reason": "request.reason",
            "Scrap_Quantity": "request.quantity",
        },
        outputs=_RESULT,
    ),
    "status": Source(
        id=None,
        inputs=_WORKCENTER
        | {
            "Workcenter_Status_Key": "statusKey",
            "Workcenter_Event_Key": "eventKey",
            "Description": "request.description",
        },
        outputs=_RESULT | {"Log_Key": "logKey"},
    ),
    "containerMove": Source(
        id=8176, inputs={"Serial_No": "container", "Location": "request.location"}, outputs=_RESULT
    ),
    "masterUnitMove": Source(
        id=None, inputs={"Master_Unit_No": "masterUnit", "Location": "request.location"}, outputs=_RESULT
    ),
    "masterUnitBuild": Source(
        id=None,
        inputs={"Serial_Nos": "containers", "Master_Unit_No": "masterUnit"},
        outputs=_RESULT | {"Master_Unit_No": "masterUnit"},
    ),
    "containerRead": Source(id=6455, inputs={"Serial_No": "container"}, outputs={"Location": "location"}),
    "operators": Source(id=16878, inputs=_WORKCENTER, outputs={"Logged_Operators": "operators"}),
    "masterUnitKey": Source(
        id=233972, inputs={"Master_Unit_No": "masterUnit"}, outputs={"Master_Unit_Key": "masterUnitKey"}
    ),
    "masterUnitContents": Source(
        id=4390,
        inputs={"Master_Unit_Key": "masterUnitKey"},
        outputs={"Serial_No": "container", "Location": "location"},
    ),
}

_OF_ALL = ("id", "createdAt", "workcenter.id", "workcenter.plexKey", "workcenter.plexCode", "siteId")
_OF_WRITES = (*_OF_ALL, "statusKey", "eventKey", "detailReasonKey", "user", "request.description")
_OF_MOVES = (*_OF_ALL, "materialRequest", "transportOrder")

#: What can fill a source's inputs, beside the variables of its defaults.
_VARIABLES: dict[SourceName, tuple[str, ...]] = {
    "production": _OF_WRITES,
    "scrap": _OF_WRITES,
    "status": _OF_WRITES,
    "containerMove": _OF_MOVES,
    "masterUnitMove": _OF_MOVES,
    "masterUnitBuild": _OF_MOVES,
    "operators": _OF_ALL,
}
BOOKING = frozenset(name for name, source in DEFAULTS.items() if "error" in source.outputs.values())


def resolve(overrides: Mapping[SourceName, Override]) -> dict[SourceName, Source]:
    """Raises ValueError for a variable or a fact that the source does not have."""
    return {name: _overridden(name, overrides.get(name, Override())) for name in DEFAULTS}


def _overridden(name: SourceName, override: Override) -> Source:
    default = DEFAULTS[name]
    variables = {*default.inputs.values(), *_VARIABLES.get(name, ())}
    facts = {*default.outputs.values(), *(["logKey"] if name in BOOKING else [])}
    inputs = _renamed(f"{name}.inputs", default.inputs, override.inputs, variables)
    return Source(
        id=override.id or default.id,
        inputs={plex: ours for plex, ours in inputs.items() if plex not in override.constants},
        constants=override.constants,
        outputs=_renamed(f"{name}.outputs", default.outputs, override.outputs, facts),
    )


def _renamed(place: str, defaults: dict[str, str], renames: Renames, known: set[str]) -> dict[str, str]:
    for plex, ours in renames.items():
        if ours is not None and ours not in known:
            raise ValueError(f"{place}.{plex}: {ours} is not one of {', '.join(sorted(known))}")
    kept = {plex: ours for plex, ours in defaults.items() if ours not in renames.values()}
    return {plex: ours for plex, ours in {**kept, **renames}.items() if ours is not None}
