"""The Plex stand-in's containers, master units and operators, and what each data source does to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from floorline_contracts.base import JsonObject, Model


class Booking(Model):
    """An entry of the ledger: a successful call to a data source that writes."""

    transaction_no: str
    source: str
    inputs: JsonObject
    outputs: JsonObject
    at: datetime


class Refusal(Exception):
    """A business error, which Plex reports with HTTP 200 and `Result_Error`."""


@dataclass
class Container:
    location: str = "RECEIVING"
    quantity: Decimal = Decimal(1)
    status: str = "OK"


@dataclass
class PlexState:
    """Unless `strict`, unknown serial numbers are accepted, so that tests need not create containers."""

    strict: bool = False
    containers: dict[str, Container] = field(default_factory=dict)
    master_units: dict[str, list[str]] = field(default_factory=dict)
    operators: dict[int, list[str]] = field(default_factory=dict)  # who is clocked in, by workcenter key

    def execute(self, source: str, inputs: JsonObject, number: int) -> JsonObject:
        """Runs a data source as transaction `number`. Returns `outputs` and `rows`, or raises `Refusal`."""
        procedures: dict[str, Callable[[], JsonObject]] = {
            "production": lambda: self._produce(f"P{number:06}", inputs),
            "status": lambda: _success(Log_Key=number),
            "scrap": lambda: self._scrap(inputs["Serial_No"], inputs["Scrap_Quantity"]),
            "containerMove": lambda: self._move([inputs["Serial_No"]], inputs["Location"]),
            "containerStatus": lambda: self._set_status(inputs["Serial_No"], inputs["Container_Status"]),
            "containerRead": lambda: {"rows": self._container_rows([inputs["Serial_No"]])},
            "operators": lambda: self._operators(inputs["Workcenter_Key"]),
            "masterUnitKey": lambda: self._master_unit_key(inputs["Master_Unit_No"]),
            "masterUnitContents": lambda: self._master_unit_contents(inputs["Master_Unit_Key"]),
            "masterUnitMove": lambda: self._move_master_unit(inputs["Master_Unit_No"], inputs["Location"]),
            "masterUnitBuild": lambda: self._build_master_unit(
                inputs.get("Master_Unit_No") or f"M{number:06}", inputs["Serial_Nos"].split(",")
            ),
        }
        return procedures[source]()

    def _require_containers(self, serials: list[str]) -> None:
        for serial in serials:
            if self.strict and serial not in self.containers:
                raise Refusal(f"Container {serial} was not found.")

    def _produce(self, serial: str, inputs: JsonObject) -> JsonObject:
        self.containers[serial] = Container(
            "PRODUCTION", Decimal(inputs["Quantity"]), inputs.get("Container_Status") or "OK"
        )
        return _success(Recorded_Serial_No=serial)

    def _scrap(self, serial: str, quantity: Decimal) -> JsonObject:
        self._require_containers([serial])
        if container := self.containers.get(serial):
            if self.strict and quantity > container.quantity:
                raise Refusal(f"Container {serial} holds only {container.quantity}.")
            container.quantity = max(container.quantity - quantity, Decimal(0))
        return _success()

    def _move(self, serials: list[str], location: str) -> JsonObject:
        self._require_containers(serials)
        for serial in serials:
            self.containers.setdefault(serial, Container()).location = location
        return {}

    def _set_status(self, serial: str, status: str) -> JsonObject:
        self._require_containers([serial])
        self.containers.setdefault(serial, Container()).status = status
        return _success()

    def _move_master_unit(self, master_unit: str, location: str) -> JsonObject:
        if master_unit not in self.master_units:
            raise Refusal(f"Master unit {master_unit} was not found.")
        self._move(self.master_units[master_unit], location)
        return _success()

    def _build_master_unit(self, master_unit: str, serials: list[str]) -> JsonObject:
        self._require_containers(serials)
        for serial in serials:
            self.containers.setdefault(serial, Container())
        self.master_units[master_unit] = serials
        return _success(Master_Unit_No=master_unit)

    def _operators(self, workcenter_key: int) -> JsonObject:
        return {"rows": [{"Logged_Operators": ", ".join(self.operators.get(workcenter_key, ()))}]}

    def _master_unit_key(self, master_unit: str) -> JsonObject:
        known = master_unit in self.master_units
        key = list(self.master_units).index(master_unit) + 1 if known else None
        return {"outputs": {"Master_Unit_Key": key}}

    def _master_unit_contents(self, key: int) -> JsonObject:
        contents = dict(enumerate(self.master_units.values(), start=1))
        return {"rows": self._container_rows(contents.get(key, []))}

    def _container_rows(self, serials: list[str]) -> list[JsonObject]:
        return [
            {
                "Serial_No": serial,
                "Location": container.location,
                "Quantity": container.quantity,
                "Container_Status": container.status,
            }
            for serial in serials
            if (container := self.containers.get(serial))
        ]


def _success(**outputs: object) -> JsonObject:
    return {"outputs": {"Result_Error": False, "Result_Message": "Success", **outputs}}
