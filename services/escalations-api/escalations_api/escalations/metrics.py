"""Prometheus metrics and log lines for committed changes to escalations."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram

from escalations_api.domain.commands import EscalationChange
from floorline_runtime.logs import log

_ANSWER_BUCKETS_SEC = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400, 7 * 86400)


class EscalationMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._changes = Counter("floorline_row_changes", "Changes to rows", ["action"], registry=registry)
        self._answer_seconds = Histogram(
            "floorline_row_answer_seconds",
            "From parking a row to its answer",
            buckets=_ANSWER_BUCKETS_SEC,
            registry=registry,
        )

    def record(self, changes: Sequence[EscalationChange]) -> None:
        for change in changes:
            escalation = change.escalation
            self._changes.labels(change.action).inc()
            if change.action == "resolved":
                self._answer_seconds.observe((change.at - escalation.created_at).total_seconds())
            elif change.action in ("expired", "reassigned"):
                log.info(
                    f"row {change.action}",
                    row=escalation.id,
                    role=escalation.role,
                    correlationId=escalation.correlation_id,
                )
