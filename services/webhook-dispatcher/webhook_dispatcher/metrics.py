"""The service's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Histogram


class DispatcherMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.accepted = Counter(
            "floorline_events_accepted", "Events accepted, less repeats", registry=registry
        )
        attempts = Counter("floorline_webhook_attempts", "Calls to receivers", ["outcome"], registry=registry)
        self.attempts = {name: attempts.labels(name) for name in ("delivered", "retried", "given_up", "gone")}
        self.call_seconds = Histogram(
            "floorline_webhook_call_seconds", "How long a receiver took to answer", registry=registry
        )
        self.delivery_seconds = Histogram(
            "floorline_webhook_delivery_seconds",
            "From a message's joining its queue to its delivery",
            buckets=(0.005, 0.025, 0.1, 0.5, 2, 10, 60, 600, 3600),
            registry=registry,
        )
