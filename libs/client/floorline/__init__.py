"""Floorline's HTTP client. The machine side of the MQTT protocol is in `floorline.machine`."""

from floorline.client import ApiError, Client, FloorlineError, Unanswered, Unreachable
from floorline_contracts.escalations import Escalation as Row

__all__ = ["ApiError", "Client", "FloorlineError", "Row", "Unanswered", "Unreachable"]
