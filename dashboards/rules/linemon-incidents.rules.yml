# linemon's own incidents. Leave this file out if a [[route]] already takes them to the same people.
groups:
  - name: linemon-incidents
    rules:
      - alert: LinemonIncident
        expr: max by (job, source, producer, kind, severity) (linemon_incident_start_timestamp_seconds{state="firing"})
        annotations:
          summary: "{{ $labels.kind }}{{ with $labels.source }}: {{ . }}{{ end }}{{ with $labels.producer }} ({{ . }}){{ end }}"
          description: "Since {{ $value | humanizeTimestamp }}. `linemon alerts` has the evidence."
          runbook_url: "runbook.md#{{ $labels.kind }}"
