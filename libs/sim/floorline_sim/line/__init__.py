"""Simulated machines: ordinary MQTT clients that pass units to each other and fail on demand."""

from floorline_sim.line.history import MachineHistory
from floorline_sim.line.line import SimLine
from floorline_sim.line.machine import INSTANT, SimMachine

__all__ = ["INSTANT", "MachineHistory", "SimLine", "SimMachine"]
