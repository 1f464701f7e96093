"""A stand-in for Plex's Data Source API that keeps a ledger and fails on demand."""

from floorline_sim.plex.server import PlexCall, PlexFault, PlexStandIn
from floorline_sim.plex.sources import OWN_DATA_SOURCES
from floorline_sim.plex.state import Booking, Container

__all__ = ["OWN_DATA_SOURCES", "Booking", "Container", "PlexCall", "PlexFault", "PlexStandIn"]
