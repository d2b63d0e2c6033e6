# For `promtool test rules`.
rule_files:
  - ../../dashboards/rules/*.yml
evaluation_interval: 1m

tests:
  - name: linemon dies, after a restart that woke nobody
    interval: 1m
    input_series:
      - series: up{job="linemon", instance="a:9750"}
        values: 1 0 1 1 1 0x10
    alert_rule_test:
      - {eval_time: 1m, alertname: LinemonDown}
      - {eval_time: 6m, alertname: LinemonDown}
      - {eval_time: 15m, alertname: LinemonAbsent}
      - eval_time: 7m
        alertname: LinemonDown
        exp_alerts:
          - exp_labels: {job: linemon, instance: "a:9750", severity: critical}
            exp_annotations:
              summary: linemon at a:9750 does not answer
              description: Nobody will hear if lineage stops. Look at the process, its store and its token.
              runbook_url: runbook.md#linemondown

  - name: its target vanishes
    interval: 1m
    input_series:
      - series: up{job="linemon", instance="a:9750"}
        values: 1 1 stale
      - series: up{job="other", instance="b:9100"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 6m, alertname: LinemonAbsent}
      - {eval_time: 7m, alertname: LinemonDown}
      - eval_time: 7m
        alertname: LinemonAbsent
        exp_alerts:
          - exp_labels: {job: linemon, severity: critical}
            exp_annotations:
              summary: Prometheus has no linemon to scrape
              description: The job linemon has no targets. Look at the scrape config and service discovery.
              runbook_url: runbook.md#linemonabsent

  - name: one stops reconciling, one never begins, one is well
    interval: 1m
    input_series:
      - series: linemon_last_reconcile_timestamp_seconds{job="stopped"}
        values: 0x30
      - series: linemon_start_time_seconds{job="never"}
        values: 0x30
      - series: linemon_start_time_seconds{job="well"}
        values: 0x30
      - series: linemon_last_reconcile_timestamp_seconds{job="well"}
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 15m, alertname: LinemonStalled}
      - eval_time: 16m
        alertname: LinemonStalled
        exp_alerts:
          - exp_labels: {job: stopped, severity: critical}
            exp_annotations: &stalled
              summary: linemon answers, but has stopped reconciling
              description: Its figures and alerts are out of date. Look at its log, and whether its store can be written.
              runbook_url: runbook.md#linemonstalled
          - exp_labels: {job: never, severity: critical}
            exp_annotations: *stalled

  - name: one route is stuck, and one is merely busy
    interval: 1m
    input_series:
      - series: linemon_outbox_oldest_timestamp_seconds{job="linemon", route="oncall"}
        values: 0x30
      - series: linemon_outbox_oldest_timestamp_seconds{job="linemon", route="busy"}
        values: 0+60x30
    alert_rule_test:
      - {eval_time: 15m, alertname: LinemonDeliveryStuck}
      - eval_time: 16m
        alertname: LinemonDeliveryStuck
        exp_alerts:
          - exp_labels: {job: linemon, route: oncall, severity: warning}
            exp_annotations:
              summary: linemon cannot deliver to the route oncall
              description: Its alerts are kept and tried again. `linemon alerts test` says what is wrong.
              runbook_url: runbook.md#linemondeliverystuck

  - name: a firing incident is one alert, though a standby shows it too, and a silenced one is none
    interval: 1m
    input_series:
      - series: linemon_incident_start_timestamp_seconds{job="linemon", instance="a", source="hook", producer="etl", kind="lineage_stopped", severity="critical", state="firing"}
        values: 60x5
      - series: linemon_incident_start_timestamp_seconds{job="linemon", instance="b", source="hook", producer="etl", kind="lineage_stopped", severity="critical", state="firing"}
        values: 60x5
      - series: linemon_incident_start_timestamp_seconds{job="linemon", instance="a", source="log", kind="source_quiet", severity="warning", state="silenced"}
        values: 60x5
    alert_rule_test:
      - eval_time: 2m
        alertname: LinemonIncident
        exp_alerts:
          - exp_labels: {job: linemon, source: hook, producer: etl, kind: lineage_stopped, severity: critical}
            exp_annotations:
              summary: "lineage_stopped: hook (etl)"
              description: Since 1970-01-01 00:01:00 +0000 UTC. `linemon alerts` has the evidence.
              runbook_url: runbook.md#lineage_stopped

  - name: a standby is lost, and the leader works
    interval: 1m
    input_series:
      - series: up{job="linemon", instance="a"}
        values: 1x30
      - series: up{job="linemon", instance="b"}
        values: 0x30
    promql_expr_test:
      - expr: count by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="LinemonReplicaDown", instance="b", severity="warning"}', value: 1}]
