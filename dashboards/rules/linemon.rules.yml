# What linemon cannot tell you itself.
groups:
  - name: linemon
    rules:
      - alert: LinemonDown
        expr: up{job="linemon"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "linemon at {{ $labels.instance }} does not answer"
          description: "Nobody will hear if lineage stops. Look at the process, its store and its token."

      - alert: LinemonAbsent
        expr: absent(up{job="linemon"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus has no linemon to scrape"
          description: "The job {{ $labels.job }} has no targets. Look at the scrape config and service discovery."

      - alert: LinemonStalled
        # A process that has never reconciled counts from its start.
        expr: >-
          time() - (
            max by (job) (linemon_last_reconcile_timestamp_seconds) or min by (job) (linemon_start_time_seconds)
          ) > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "linemon answers, but has stopped reconciling"
          description: "Its figures and alerts are out of date. Look at its log, and whether its store can be written."

      - alert: LinemonDeliveryStuck
        expr: time() - min by (job, route) (linemon_outbox_oldest_timestamp_seconds) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "linemon cannot deliver to the route {{ $labels.route }}"
          description: "Its alerts are kept and tried again. `linemon alerts test` says what is wrong."
