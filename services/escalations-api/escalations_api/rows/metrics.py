from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram

from escalations_api.rows.actions import Change
from floorline_runtime.logs import log

_WAITS_SEC = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 86400, 7 * 86400)


class RowMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._changes = Counter("floorline_row_changes", "Changes to rows", ["action"], registry=registry)
        self._waits = Histogram(
            "floorline_row_answer_seconds",
            "From parking a row to its answer",
            buckets=_WAITS_SEC,
            registry=registry,
        )

    def count(self, changes: Sequence[Change]) -> None:
        for change in changes:
            row = change.row
            self._changes.labels(change.what).inc()
            if change.what == "resolved":
                self._waits.observe((change.at - row.created_at).total_seconds())
            elif change.what in ("expired", "reassigned"):
                log.info(f"row {change.what}", row=row.id, role=row.role, correlationId=row.correlation_id)
