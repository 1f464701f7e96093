"""The data sources that the stand-in has, and how it checks a call's inputs."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from floorline_contracts.base import JsonObject

InputType = Literal["Int32", "Decimal", "String"]


@dataclass(frozen=True)
class DataSource:
    id: int
    name: str  # as in Floorline's `dataSources`
    required: dict[str, InputType]
    optional: dict[str, InputType]
    is_write: bool = False
    outputs: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()

    def describe(self) -> JsonObject:
        inputs = [
            {"name": name, "type": kind, "required": name in self.required, "nullable": name in self.optional}
            for name, kind in (self.required | self.optional).items()
        ]
        return {
            "id": self.id,
            "name": self.name,
            "inputs": inputs,
            "outputs": [{"name": name} for name in self.outputs],
            "columns": [{"name": name} for name in self.columns],
        }

    def check(self, inputs: JsonObject) -> list[tuple[str, str]]:
        """Plex's code and message for each mistake."""
        known = self.required | self.optional
        mistakes = [("REQUIRED", name, "is required") for name in self.required if name not in inputs]
        for name, value in inputs.items():
            if name not in known:
                mistakes.append(("NOT_FOUND", name, "is not an input of this data source"))
            elif value is None and name in self.required:
                mistakes.append(("NOT_NULLABLE", name, "cannot be null"))
            elif value is not None and not _has_type(known[name], value):
                mistakes.append(("TYPE_MISMATCH", name, f"must be of type {known[name]}"))
        return [(f"DATA_SOURCE_INPUT_{code}", f"{name} {why}.") for code, name, why in mistakes]


def _has_type(kind: InputType, value: object) -> bool:
    if kind == "String":
        return isinstance(value, str)
    if kind == "Decimal":
        return isinstance(value, int | Decimal) and not isinstance(value, bool)
    return type(value) is int and -(2**31) <= value < 2**31


_RESULT = ("Result_Error", "Result_Message")
_WORKCENTER: dict[str, InputType] = {"Workcenter_Key": "Int32"}
_SERIAL: dict[str, InputType] = {"Serial_No": "String"}

SOURCES = (
    DataSource(
        20446,
        "production",
        {**_WORKCENTER, "Quantity": "Decimal"},
        {"Container_Status": "String"},
        is_write=True,
        outputs=("Recorded_Serial_No", *_RESULT),
    ),
    DataSource(
        21052,
        "scrap",
        {**_SERIAL, "Scrap_Reason": "String", "Scrap_Quantity": "Decimal"},
        {},
        is_write=True,
        outputs=_RESULT,
    ),
    DataSource(8176, "containerMove", {**_SERIAL, "Location": "String"}, {}, is_write=True),
    DataSource(6455, "containerRead", _SERIAL, {}, columns=("Location", "Quantity", "Container_Status")),
    DataSource(16878, "operators", _WORKCENTER, {}, columns=("Logged_Operators",)),
    DataSource(233972, "masterUnitKey", {"Master_Unit_No": "String"}, {}, outputs=("Master_Unit_Key",)),
    DataSource(
        4390, "masterUnitContents", {"Master_Unit_Key": "Int32"}, {}, columns=("Serial_No", "Location")
    ),
    # No public id is known for the next four. Their ids and inputs are the stand-in's own.
    DataSource(
        900001,
        "status",
        {**_WORKCENTER, "Workcenter_Status_Key": "Int32"},
        {"Workcenter_Event_Key": "Int32", "Description": "String"},
        is_write=True,
        outputs=("Log_Key", *_RESULT),
    ),
    DataSource(
        900002,
        "masterUnitMove",
        {"Master_Unit_No": "String", "Location": "String"},
        {},
        is_write=True,
        outputs=_RESULT,
    ),
    DataSource(
        900003,
        "masterUnitBuild",
        {"Serial_Nos": "String"},  # separated by commas
        {"Master_Unit_No": "String"},
        is_write=True,
        outputs=("Master_Unit_No", *_RESULT),
    ),
    DataSource(
        900004,
        "containerStatus",
        {**_SERIAL, "Container_Status": "String"},
        {"Note": "String"},
        is_write=True,
        outputs=_RESULT,
    ),
)

#: The `dataSources` setting that points Floorline at the stand-in's own four.
OWN_DATA_SOURCES: JsonObject = {source.name: {"id": source.id} for source in SOURCES[-4:]}
