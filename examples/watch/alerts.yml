# Alert rules for the metrics of `vacsim watch --listen`. Name this file under rule_files in prometheus.yml.
groups:
  - name: vacsim
    rules:
      - alert: VacsimCriticalFinding
        expr: vacsim_finding{severity="critical"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }}: {{ $labels.kind }} is an outage, or leads to one"
          description: "vacsim diagnose DIR --server {{ $labels.server }} gives the cause and the remedy."

      - alert: VacsimWarningFinding
        expr: vacsim_finding{severity="warning"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }}: {{ $labels.kind }} has lasted for an hour"
          description: "vacsim diagnose DIR --server {{ $labels.server }} gives the cause and the remedy."

      - alert: VacsimDeadlineNear
        expr: vacsim_deadline_seconds{severity="critical"} < 14 * 86400
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }}: the forecast has {{ $labels.kind }} in {{ $value | humanizeDuration }}"
          description: "vacsim import DIR --server {{ $labels.server }} writes the scenario, for run and tune."

      - alert: VacsimTableChanged
        expr: time() - vacsim_table_change_timestamp_seconds < 4 * 86400
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.server }}: {{ $labels.figure }} of {{ $labels.table }} has changed"
          description: "vacsim diagnose DIR --server {{ $labels.server }} says how, and what was done to the table."

      - alert: VacsimForecastsMiss
        expr: vacsim_forecast_score_ratio < 0.6 and vacsim_forecast_figures >= 20
        for: 1d
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.server }}: only {{ $value | humanizePercentage }} of the forecast figures were right"
          description: "Do not rely on this server's deadlines. vacsim diagnose DIR lists the misses."

      # The rest fire when the rules above could not.
      - alert: VacsimServerNotSampled
        expr: vacsim_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} gives no samples"
          description: "vacsim diagnose DIR --server {{ $labels.server }} gives the last error."

      - alert: VacsimDiagnosisOld
        expr: vacsim_up == 1 unless vacsim_last_sample_timestamp_seconds - vacsim_diagnosis_timestamp_seconds < 3600
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.server }} is sampled, but its findings are missing or over an hour old"
          description: "Run vacsim diagnose DIR --server {{ $labels.server }}. If that works, split the list of servers."

      - alert: VacsimForecastOld
        expr: >
          vacsim_up == 1 and vacsim_last_sample_timestamp_seconds - vacsim_first_sample_timestamp_seconds > 2 * 86400
          unless vacsim_last_sample_timestamp_seconds - vacsim_forecast_timestamp_seconds < 2 * 86400
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.server }} has no recent forecast, so it has no deadlines"
          description: "vacsim diagnose DIR --server {{ $labels.server }} says why."

      - alert: VacsimWatchDown
        expr: up{job="vacsim"} == 0 or absent(vacsim_up)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "vacsim watch is not scraped"
          description: "No finding of its servers raises an alert meanwhile."
