"""A stand-in for Plex's Data Source API that keeps a ledger and fails on demand."""

from floorline_sim.plex.books import Booking, Container
from floorline_sim.plex.server import Call, Fault, PlexStandIn
from floorline_sim.plex.sources import OWN_DATA_SOURCES

__all__ = ["OWN_DATA_SOURCES", "Booking", "Call", "Container", "Fault", "PlexStandIn"]
