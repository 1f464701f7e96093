"""Plex's data sources (its stored procedures): their default ids, inputs and outputs, and overrides."""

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
    "containerStatus",
    "containerRead",
    "operators",
    "masterUnitKey",
    "masterUnitContents",
]
Renames = Annotated[dict[Name, Name | None], Field(max_length=100)]


class SourceOverride(Input):
    """Changes to one source's defaults. What is not named stays, and a name set to null is left out."""

    id: int | None = Field(None, ge=1, lt=2**63, strict=True)
    inputs: Renames = Field({}, description="Plex's name for an input, and the variable that fills it")
    constants: dict[Name, Text | bool | int | Decimal | None] = Field(
        {}, max_length=100, description="Plex's name for an input, and the value that it always has"
    )
    outputs: Renames = Field({}, description="Plex's name for an output or column, and the fact it gives")


class DataSource(Model):
    id: int | None
    inputs: dict[str, str]
    constants: JsonObject = {}
    outputs: dict[str, str]

    def body(self, variables: Mapping[str, object]) -> JsonObject:
        """The body of a call. An input without a value is left out, so that Plex uses its own default."""
        values = {name: variables.get(variable) for name, variable in self.inputs.items()}
        return self.constants | {
            name: loads(f"{value:f}") if isinstance(value, Decimal) else value  # never as 1E+2
            for name, value in values.items()
            if value is not None
        }

    def to_facts(self, answer: JsonObject) -> JsonObject:
        """An answer's outputs, or one of its rows, under Floorline's names.

        Plex's standard error outputs are always read, so that a wrong mapping cannot hide a refusal.
        """
        return {
            fact: answer[name]
            for name, fact in (*_RESULT_OUTPUTS.items(), *self.outputs.items())
            if name in answer
        }


_RESULT_OUTPUTS = {"Result_Error": "error", "Result_Message": "message", "Result_Code": "code"}
_WORKCENTER_INPUT = {"Workcenter_Key": "workcenter.plexKey"}

# A guessed id would run some other procedure in the customer's ERP, so four sources have none.
DEFAULTS: dict[SourceName, DataSource] = {
    "production": DataSource(
        id=20446,
        inputs=_WORKCENTER_INPUT
        | {"Quantity": "request.quantity", "Container_Status": "request.containerStatus"},
        outputs=_RESULT_OUTPUTS | {"Recorded_Serial_No": "serialNo"},
    ),
    "scrap": DataSource(
        id=21052,
        inputs={
            "Serial_No": "request.container",
            "Scrap_Reason": "request.reason",
            "Scrap_Quantity": "request.quantity",
        },
        outputs=_RESULT_OUTPUTS,
    ),
    "status": DataSource(
        id=None,
        inputs=_WORKCENTER_INPUT
        | {
            "Workcenter_Status_Key": "statusKey",
            "Workcenter_Event_Key": "eventKey",
            "Description": "request.description",
        },
        outputs=_RESULT_OUTPUTS | {"Log_Key": "logKey"},
    ),
    "containerMove": DataSource(
        id=8176, inputs={"Serial_No": "container", "Location": "request.location"}, outputs=_RESULT_OUTPUTS
    ),
    "masterUnitMove": DataSource(
        id=None,
        inputs={"Master_Unit_No": "masterUnit", "Location": "request.location"},
        outputs=_RESULT_OUTPUTS,
    ),
    "masterUnitBuild": DataSource(
        id=None,
        inputs={"Serial_Nos": "containers", "Master_Unit_No": "masterUnit"},
        outputs=_RESULT_OUTPUTS | {"Master_Unit_No": "masterUnit"},
    ),
    "containerStatus": DataSource(
        id=None,
        inputs={"Serial_No": "container", "Container_Status": "request.status"},
        outputs=_RESULT_OUTPUTS,
    ),
    "containerRead": DataSource(
        id=6455,
        inputs={"Serial_No": "container"},
        outputs={"Location": "location", "Container_Status": "status"},
    ),
    "operators": DataSource(id=16878, inputs=_WORKCENTER_INPUT, outputs={"Logged_Operators": "operators"}),
    "masterUnitKey": DataSource(
        id=233972, inputs={"Master_Unit_No": "masterUnit"}, outputs={"Master_Unit_Key": "masterUnitKey"}
    ),
    "masterUnitContents": DataSource(
        id=4390,
        inputs={"Master_Unit_Key": "masterUnitKey"},
        outputs={"Serial_No": "container", "Location": "location"},
    ),
}

_COMMON_VARIABLES = (
    "id",
    "createdAt",
    "workcenter.id",
    "workcenter.plexKey",
    "workcenter.plexCode",
    "siteId",
)
_WRITE_VARIABLES = (
    *_COMMON_VARIABLES,
    "statusKey",
    "eventKey",
    "detailReasonKey",
    "user",
    "request.description",
)
_MOVE_VARIABLES = (*_COMMON_VARIABLES, "materialRequest", "transportOrder")

#: What can fill a source's inputs, beside the variables of its defaults.
_VARIABLES: dict[SourceName, tuple[str, ...]] = {
    "production": _WRITE_VARIABLES,
    "scrap": _WRITE_VARIABLES,
    "status": _WRITE_VARIABLES,
    "containerMove": _MOVE_VARIABLES,
    "masterUnitMove": _MOVE_VARIABLES,
    "masterUnitBuild": _MOVE_VARIABLES,
    "containerStatus": ("id", "createdAt", "request.description"),
    "operators": _COMMON_VARIABLES,
}
BOOKING_SOURCES = frozenset(name for name, source in DEFAULTS.items() if "error" in source.outputs.values())


def resolve_sources(overrides: Mapping[SourceName, SourceOverride]) -> dict[SourceName, DataSource]:
    """The defaults with the overrides applied. Raises ValueError for an unknown variable or fact."""
    return {name: _apply_override(name, overrides.get(name, SourceOverride())) for name in DEFAULTS}


def _apply_override(name: SourceName, override: SourceOverride) -> DataSource:
    default = DEFAULTS[name]
    variables = {*default.inputs.values(), *_VARIABLES.get(name, ())}
    facts = {*default.outputs.values(), *(["logKey"] if name in BOOKING_SOURCES else [])}
    inputs = _apply_renames(f"{name}.inputs", default.inputs, override.inputs, variables)
    return DataSource(
        id=override.id or default.id,
        inputs={
            plex_name: our_name
            for plex_name, our_name in inputs.items()
            if plex_name not in override.constants
        },
        constants=override.constants,
        outputs=_apply_renames(f"{name}.outputs", default.outputs, override.outputs, facts),
    )


def _apply_renames(place: str, defaults: dict[str, str], renames: Renames, known: set[str]) -> dict[str, str]:
    for plex_name, our_name in renames.items():
        if our_name is not None and our_name not in known:
            raise ValueError(f"{place}.{plex_name}: {our_name} is not one of {', '.join(sorted(known))}")
    kept = {
        plex_name: our_name for plex_name, our_name in defaults.items() if our_name not in renames.values()
    }
    return {
        plex_name: our_name for plex_name, our_name in {**kept, **renames}.items() if our_name is not None
    }
