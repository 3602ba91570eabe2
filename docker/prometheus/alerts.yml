# One incident shows on every replica, and often in many groups, so each rule gives one alert for a whole job.
groups:
  - name: calibrant-promises
    rules:
      - alert: CalibrantPromiseBroken
        expr: max by (job) (calibrant_drift_alarm{signal=~"coverage|automated_error|recall"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Labels showed that a promise failed, so it is suspended and its answers go to people.
          description: Find what changed in the model or the traffic. The next recalibration replaces the group.
          groups: >-
            {{ range printf
            "max by (group) (calibrant_drift_alarm{job=%q, signal=~'coverage|automated_error|recall'}) == 1"
            $labels.job | query | sortByLabel "group" }}[{{ .Labels.group }}]{{ end }}

      - alert: CalibrantRecallUnchecked
        expr: max by (job) (calibrant_audit_too_thin) == 1
        # A new calibration has few labels of its own at first.
        for: 4320m
        labels:
          severity: warning
        annotations:
          summary: For three days the audit has been too thin to check a recall that is being promised.
          description: Raise the audit rate, so that people see more of the automated answers.
          groups: >-
            {{ range printf "max by (group) (calibrant_audit_too_thin{job=%q}) == 1"
            $labels.job | query | sortByLabel "group" }}[{{ .Labels.group }}]{{ end }}

      - alert: CalibrantMiscalibrated
        # A broken promise in the same group is the same incident.
        expr: |
          max by (job) (
            calibrant_drift_alarm{signal="ece"} == 1
            unless on (job, group) calibrant_drift_alarm{signal=~"coverage|automated_error|recall"} == 1
          )
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Labels show that the served probabilities are off.
          description: The next recalibration repairs them. Check in /ui that jobs are running.
          groups: >-
            {{ range printf "max by (group) (calibrant_drift_alarm{job=%q, signal='ece'}) == 1"
            $labels.job | query | sortByLabel "group" }}[{{ .Labels.group }}]{{ end }}

      - alert: CalibrantModelChanged
        expr: max by (job) (calibrant_drift_alarm{signal="model"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The upstream answers with another model than before.
          description: Pin the earlier model, or fit a calibration for the new one with `calibrant fit --reask`.

      - alert: CalibrantDrift
        # A new model moves the answers too, and has its own alert.
        expr: |
          max by (job) (calibrant_drift_alarm{signal=~"confidence|choice|language"}) == 1
          unless on (job) calibrant_drift_alarm{signal="model"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Traffic has moved away from the baseline, so the promises may no longer hold.
          description: More is being audited, and a promise that fails will be suspended. Look for the cause in /ui.
          groups: >-
            {{ range printf "max by (group) (calibrant_drift_alarm{job=%q, signal=~'confidence|choice|language'}) == 1"
            $labels.job | query | sortByLabel "group" }}[{{ .Labels.group }}]{{ end }}

      - alert: CalibrantUnguaranteedAnswers
        # The answers of a new model are left to CalibrantModelChanged while that alarm is on, and
        # suspended ones to CalibrantPromiseBroken.
        expr: |
          sum by (job) (
            rate(calibrant_unguaranteed_answers_total{reason!~"unseen_model|suspended"}[10m])
            or (
              rate(calibrant_unguaranteed_answers_total{reason="unseen_model"}[10m])
              unless on (job) calibrant_drift_alarm{signal="model"} == 1
            )
          ) / sum by (job) (rate(calibrant_answers_total[10m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of answers were asked for a promise and got a note."
          description: Find the reason in calibrant_unguaranteed_answers_total, and send outcomes for that traffic.

  - name: calibrant-service
    rules:
      - alert: CalibrantDown
        expr: max by (job) (up{job="calibrant"}) == 0 or absent(up{job="calibrant"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Calibrant answers Prometheus.
          description: Read the service's log for why it stopped, and check that Prometheus can reach it.

      - alert: CalibrantUpstreamErrors
        # Not over calibrant_requests_total: a status has no series until its first use, so rate() misses a first burst.
        expr: |
          sum by (job) (rate(calibrant_upstream_errors_total[5m])) / (
            sum by (job) (rate(calibrant_upstream_errors_total[5m])) + sum by (job) (rate(calibrant_decisions_total[5m]))
          ) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail at the upstream."
          description: Find the kind in calibrant_upstream_errors_total, then check the model's health, key and rate limit.

  - name: calibrant-log
    rules:
      - alert: CalibrantDatabaseDown
        expr: min by (job) (calibrant_database_up) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replica cannot use the database. It serves decisions and spools them, but takes no labels.
          description: Restore the database before the spool fills; the spool is then replayed by itself.

      - alert: CalibrantSpoolFilling
        expr: max by (job) (calibrant_spool_bytes / calibrant_spool_limit_bytes) > 0.5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A spool is {{ $value | humanizePercentage }} full. Once it is full, decisions go unlogged.
          description: Make the database take writes again, or raise CALIBRANT_MAX_SPOOL_BYTES.

      - alert: CalibrantDecisionsLost
        expr: sum by (job) (increase(calibrant_log_decisions_total{outcome="lost"}[10m])) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Decisions were served that neither the database nor the spool could take.
          description: Restore the database, or free space in the data dir.

      - alert: CalibrantDecisionsRefused
        # They are retried every minute, so this counter climbs for as long as any is refused.
        expr: sum by (job) (increase(calibrant_log_decisions_total{outcome="refused"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The database refuses some decisions. They wait in the spool.
          description: Check the database's log, grants and schema; the decisions are retried by themselves.
