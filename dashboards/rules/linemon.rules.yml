# What linemon cannot tell you itself.
groups:
  - name: linemon
    rules:
      - alert: LinemonDown
        expr: up{job="linemon"} == 0 unless on (job) up{job="linemon"} == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "linemon at {{ $labels.instance }} does not answer"
          description: "Nobody will hear if lineage stops. Look at the process, its store and its token."
          runbook_url: "runbook.md#linemondown"

      - alert: LinemonReplicaDown
        expr: up{job="linemon"} == 0 and on (job) up{job="linemon"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The replica of linemon at {{ $labels.instance }} does not answer"
          description: "Another replica collects and alerts. Bring this one back before that one is needed too."
          runbook_url: "runbook.md#linemonreplicadown"

      - alert: LinemonAbsent
        expr: absent(up{job="linemon"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Prometheus has no linemon to scrape"
          description: "The job {{ $labels.job }} has no targets. Look at the scrape config and service discovery."
          runbook_url: "runbook.md#linemonabsent"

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
          runbook_url: "runbook.md#linemonstalled"

      - alert: LinemonDeliveryStuck
        expr: time() - min by (job, route) (linemon_outbox_oldest_timestamp_seconds) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "linemon cannot deliver to the route {{ $labels.route }}"
          description: "Its alerts are kept and tried again. `linemon alerts test` says what is wrong."
          runbook_url: "runbook.md#linemondeliverystuck"
