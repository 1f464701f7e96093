"""The leaders' Prometheus metrics, and the log lines for routes and stops."""

from collections import Counter as Tally

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from floorline_contracts.escalations import CreateEscalation
from floorline_contracts.facets import EscalationType
from floorline_contracts.keys import DecisionKey
from floorline_contracts.lines import RouteEvent
from floorline_runtime.logs import log
from line_gateway.domain.state.line import TurnChanges


class LeaderMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.lines = Gauge("floorline_lines", "Lines that should have a leader", registry=registry)
        self.turn_seconds = Histogram(
            "floorline_line_turn_seconds", "From taking a line's inputs to their commit", registry=registry
        )
        self._messages = Counter(
            "floorline_machine_messages", "Listed MQTT messages", ["channel", "outcome"], registry=registry
        )
        self._stops = Counter(
            "floorline_route_stops", "Stops that needed a decision", ["error_code"], registry=registry
        )
        self._routes = Counter(
            "floorline_routes", "Routes that reached a status", ["status"], registry=registry
        )

    def record(self, line_key: str, changes: TurnChanges) -> None:
        kinds = Tally((each.channel, "refused" if each.refusal else "ok") for each in changes.messages)
        for labels, count in kinds.items():
            self._messages.labels(*labels).inc(count)
        for event in changes.events:
            if isinstance(event, RouteEvent):
                self._routes.labels(event.data.status).inc()
                log.info(event.type, line=line_key, key=event.data.key, correlationId=event.correlation_id)
            elif (
                isinstance(event, CreateEscalation)
                and event.escalation.type == EscalationType.HANDOFF_ERROR
                and DecisionKey.parse(event.escalation.key or "").ask == 1
            ):
                self._stops.labels(event.escalation.subtype).inc()
                log.info(
                    "units stopped",
                    line=line_key,
                    cause=event.escalation.subtype,
                    correlationId=event.correlation_id,
                )
