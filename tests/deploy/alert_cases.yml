# For `promtool test rules`.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a healthy plant, with one replica down and rows that wait for people
    input_series:
      - {series: 'up{job="floorline", service="escalations-api"}', values: 1x5}
      - {series: 'up{job="floorline", service="outbox-sender"}', values: 1x5}
      - {series: 'up{job="floorline", service="hook-runner"}', values: 1x5}
      - {series: 'up{job="floorline", service="webhook-dispatcher"}', values: 1x5}
      - {series: 'up{job="floorline", service="line-gateway", instance="a"}', values: 1x5}
      - {series: 'up{job="floorline", service="line-gateway", instance="b"}', values: 0x5}
      - {series: 'floorline_dependency_up{service="hook-runner", dependency="postgres"}', values: 1x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="pending-rows"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="queued-writes"}', values: 5x5}
      - {series: 'floorline_leases_held{kind="line"}', values: 2x5}
      - {series: floorline_lines, values: 2x5}
      - {series: 'floorline_connector_lines{state="down"}', values: 0x5}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}

  - name: everything is wrong
    input_series:
      - {series: 'up{job="floorline", service="escalations-api"}', values: 0x5}
      - {series: 'floorline_dependency_up{service="hook-runner", dependency="postgres"}', values: 0x5}
      - {series: 'floorline_queue_waiting{queue="parked-events"}', values: 1x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="unrelayed-events"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="line-inputs"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="queued-writes"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="unconfirmed"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="emails"}', values: 9999x5}
      - {series: 'floorline_queue_oldest_age_seconds{queue="webhook-messages"}', values: 9999x5}
      - {series: 'floorline_leases_held{kind="line"}', values: 1x5}
      - {series: floorline_lines, values: 2x5}
      - {series: 'floorline_connector_lines{state="down"}', values: 1x5}
    promql_expr_test:
      - expr: count(count by (alertname) (ALERTS{alertstate="firing"}))
        eval_time: 5m
        exp_samples: [{value: 11}]
      - expr: count(count by (service) (ALERTS{alertname="ServiceDown"}))
        eval_time: 5m
        exp_samples: [{value: 5}]
