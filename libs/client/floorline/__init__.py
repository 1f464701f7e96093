"""What integrators and machine builders import."""

from floorline.client import ApiError, Client, FloorlineError, Unanswered, Unreachable
from floorline_contracts.escalations import Escalation as Row

__all__ = ["ApiError", "Client", "FloorlineError", "Row", "Unanswered", "Unreachable"]
