# Each alert has an entry of the same name in docs/how-to/answer-an-alert.md.
groups:
  - name: floorline
    rules:
      - alert: ServiceDown
        # A stopped container leaves Docker's DNS, so its `up` is absent rather than 0.
        expr: |
          max by (service) (up{job="floorline"}) == 0
          or absent(up{service="escalations-api"})
          or absent(up{service="outbox-sender"})
          or absent(up{service="hook-runner"})
          or absent(up{service="webhook-dispatcher"})
          or absent(up{service="line-gateway"})
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.service }} has no replica that answers"}

      - alert: DependencyDown
        expr: min by (service, dependency) (floorline_dependency_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.service }} cannot use {{ $labels.dependency }}"}

      - alert: EventsNotFlowing
        expr: max by (service) (floorline_queue_oldest_age_seconds{queue=~"unrelayed-events|unread-event-batches"}) > 120
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Events from {{ $labels.service }} are not reaching the other services"}

      - alert: EventParked
        expr: max by (service) (floorline_queue_waiting{queue="parked-events"}) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.service }} could not apply an event"}

      - alert: LineNotLed
        expr: sum(floorline_leases_held{kind="line"}) < max(floorline_lines)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A line has no leader"}

      - alert: LineFallingBehind
        expr: max(floorline_queue_oldest_age_seconds{queue="line-inputs"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Machines' messages or people's decisions are waiting for a line's leader"}

      - alert: ConnectorDown
        expr: max(floorline_connector_lines{state="down"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Nothing is coming in from the PLCs of a line"}

      - alert: WritesWaiting
        expr: max by (queue) (floorline_queue_oldest_age_seconds{queue=~"queued-writes|queued-moves"}) > 600
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Plex is over ten minutes behind the floor ({{ $labels.queue }})"}

      - alert: WriteUnconfirmed
        expr: max(floorline_queue_oldest_age_seconds{queue="unconfirmed"}) > 1800
        labels: {severity: warning}
        annotations: {summary: "An unconfirmed write has waited half an hour for a person"}

      - alert: HookWorkWaiting
        expr: max by (queue) (floorline_queue_oldest_age_seconds{queue=~"after-hooks|emails"}) > 900
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "hook-runner's {{ $labels.queue }} are over a quarter of an hour behind"}

      - alert: WebhookBehind
        expr: max(floorline_queue_oldest_age_seconds{queue="webhook-messages"}) > 900
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A webhook's oldest message has waited over a quarter of an hour"}
