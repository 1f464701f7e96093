"""The service's own settings, in addition to the runtime's."""

from floorline_contracts.base import Duration
from floorline_runtime.settings import Settings


class DispatcherSettings(Settings):
    #: How long events and the communication log are kept, and so how long an event's id is remembered.
    keep_webhook_log: Duration = "30d"
    #: The same for Floorline's own events that no webhook wanted. Only previews use those.
    keep_unwanted_events: Duration = "24h"
