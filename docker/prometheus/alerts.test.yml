# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a broken promise is one alert, whatever the replicas, groups and signals
    interval: 1m
    input_series:
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="coverage"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="b", group="team", signal="coverage"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="ece"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="refund", signal="automated_error"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="urgency", signal="coverage"}', values: 0x60}
    alert_rule_test:
      - {alertname: CalibrantPromiseBroken, eval_time: 14m}
      - alertname: CalibrantPromiseBroken
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: Labels showed that a promise failed, so it is suspended and its answers go to people.
              description: Find what changed in the model or the traffic. The next recalibration replaces the group.
              groups: "[refund][team]"
      - {alertname: CalibrantMiscalibrated, eval_time: 60m}
      - {alertname: CalibrantDrift, eval_time: 60m}

  - name: a recall that the audit cannot check
    interval: 5m
    input_series:
      - {series: 'calibrant_audit_too_thin{job="calibrant", group="fraud", level="0.9", option="yes"}', values: 1x900}
      - {series: 'calibrant_audit_too_thin{job="calibrant", group="team", level="0.9", option="legal"}', values: 0x900}
    alert_rule_test:
      - {alertname: CalibrantRecallUnchecked, eval_time: 71h}
      - alertname: CalibrantRecallUnchecked
        eval_time: 73h
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: For three days the audit has been too thin to check a recall that is being promised.
              description: Raise the audit rate, so that people see more of the automated answers.
              groups: "[fraud]"

  - name: probabilities are off while the promises hold
    interval: 1m
    input_series:
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="ece"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="b", group="team", signal="ece"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="coverage"}', values: 0x60}
    alert_rule_test:
      - {alertname: CalibrantMiscalibrated, eval_time: 39m}
      - alertname: CalibrantMiscalibrated
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: Labels show that the served probabilities are off.
              description: The next recalibration repairs them. Check in /ui that jobs are running.
              groups: "[team]"
      - {alertname: CalibrantPromiseBroken, eval_time: 60m}

  - name: drift is held from its first signal, and ends with its last
    interval: 1m
    input_series:
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="confidence"}', values: 0x9 1x9 0x40}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="choice"}', values: 0x19 1x19 0x20}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="b", group="team", signal="choice"}', values: 0x19 1x19 0x20}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="all", signal="language"}', values: 0x19 1x19 0x20}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="all", signal="model"}', values: 0x60}
    alert_rule_test:
      - {alertname: CalibrantDrift, eval_time: 24m}
      - alertname: CalibrantDrift
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: Traffic has moved away from the baseline, so the promises may no longer hold.
              description: More is being audited, and a promise that fails will be suspended. Look for the cause in /ui.
              groups: "[all][team]"
      - {alertname: CalibrantDrift, eval_time: 40m}
      - {alertname: CalibrantModelChanged, eval_time: 30m}

  - name: a new model is one alert, though it also brings drift and notes
    interval: 1m
    input_series:
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="all", signal="model"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="b", group="all", signal="model"}', values: 0x9 1x50}
      - {series: 'calibrant_drift_alarm{job="calibrant", instance="a", group="team", signal="confidence"}', values: 0x9 1x50}
      - {series: 'calibrant_answers_total{job="calibrant", instance="a"}', values: 0+100x60}
      - {series: 'calibrant_unguaranteed_answers_total{job="calibrant", instance="a", reason="unseen_model"}', values: 0x9 100+100x50}
    alert_rule_test:
      - {alertname: CalibrantModelChanged, eval_time: 14m}
      - alertname: CalibrantModelChanged
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: The upstream answers with another model than before.
              description: Pin the earlier model, or fit a calibration for the new one with `calibrant fit --reask`.
      - {alertname: CalibrantDrift, eval_time: 60m}
      - {alertname: CalibrantUnguaranteedAnswers, eval_time: 60m}

  - name: notes on 2% of answers, then on 20%
    interval: 1m
    input_series:
      - {series: 'calibrant_answers_total{job="calibrant", instance="a"}', values: 0+100x60}
      - {series: 'calibrant_answers_total{job="calibrant", instance="b"}', values: 0+100x60}
      - {series: 'calibrant_unguaranteed_answers_total{job="calibrant", instance="a", reason="unseen_question"}', values: 0+4x60}
      - {series: 'calibrant_unguaranteed_answers_total{job="calibrant", instance="a", reason="suspended"}', values: 0+50x60}
      - {series: 'calibrant_unguaranteed_answers_total{job="calibrant", instance="b", reason="unseen_model"}', values: 0x30 36+36x29}
    alert_rule_test:
      - {alertname: CalibrantUnguaranteedAnswers, eval_time: 30m}
      - alertname: CalibrantUnguaranteedAnswers
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: 20% of answers were asked for a promise and got a note.
              description: Find the reason in calibrant_unguaranteed_answers_total, and send outcomes for that traffic.

  - name: one replica stops, then the other, then both leave service discovery
    interval: 1m
    input_series:
      - {series: 'up{job="calibrant", instance="a"}', values: 1x4 0x14 stale}
      - {series: 'up{job="calibrant", instance="b"}', values: 1x14 0x4 stale}
    alert_rule_test:
      - {alertname: CalibrantDown, eval_time: 16m}
      - alertname: CalibrantDown
        eval_time: 17m
        exp_alerts: &down
          - exp_labels: {job: calibrant, severity: critical}
            exp_annotations:
              summary: No replica of Calibrant answers Prometheus.
              description: Read the service's log for why it stopped, and check that Prometheus can reach it.
      - {alertname: CalibrantDown, eval_time: 21m, exp_alerts: *down}

  - name: the upstream fails 1% of requests, then 25%
    interval: 1m
    input_series:
      - {series: 'calibrant_decisions_total{job="calibrant", instance="a"}', values: 0+99x30 3045+75x29}
      - {series: 'calibrant_upstream_errors_total{job="calibrant", instance="a", kind="timeout"}', values: 0+1x60}
      - {series: 'calibrant_upstream_errors_total{job="calibrant", instance="b", kind="rate_limited"}', values: 0x30 24+24x29}
    alert_rule_test:
      - {alertname: CalibrantUpstreamErrors, eval_time: 30m}
      - alertname: CalibrantUpstreamErrors
        eval_time: 50m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: critical}
            exp_annotations:
              summary: 25% of requests fail at the upstream.
              description: Find the kind in calibrant_upstream_errors_total, then check the model's health, key and rate limit.

  - name: an idle service is quiet
    interval: 1m
    input_series:
      - {series: 'calibrant_decisions_total{job="calibrant"}', values: 7x30}
      - {series: 'calibrant_upstream_errors_total{job="calibrant", kind="unreachable"}', values: 7x30}
      - {series: 'calibrant_answers_total{job="calibrant"}', values: 7x30}
      - {series: 'calibrant_unguaranteed_answers_total{job="calibrant", reason="no_calibration"}', values: 7x30}
    alert_rule_test:
      - {alertname: CalibrantUpstreamErrors, eval_time: 30m}
      - {alertname: CalibrantUnguaranteedAnswers, eval_time: 30m}

  - name: the database restarts, and later stays away until decisions are lost
    interval: 1m
    input_series:
      - {series: 'calibrant_database_up{job="calibrant", instance="a"}', values: 1 0 0 1x6 0x50}
      - {series: 'calibrant_database_up{job="calibrant", instance="b"}', values: 1 0 0 1x26 0x30}
      - {series: 'calibrant_spool_bytes{job="calibrant", instance="a"}', values: 0x9 0+50x19 1000x30}
      - {series: 'calibrant_spool_bytes{job="calibrant", instance="b"}', values: 0x29 0+100x9 1000x20}
      - {series: 'calibrant_spool_limit_bytes{job="calibrant", instance="a"}', values: 1000x60}
      - {series: 'calibrant_spool_limit_bytes{job="calibrant", instance="b"}', values: 1000x60}
      - {series: 'calibrant_log_decisions_total{job="calibrant", instance="a", outcome="spooled"}', values: 0x9 0+5x19 100x30}
      - {series: 'calibrant_log_decisions_total{job="calibrant", instance="a", outcome="lost"}', values: 0x30 5+5x29}
      - {series: 'calibrant_log_decisions_total{job="calibrant", instance="b", outcome="lost"}', values: 0x40 5+5x19}
    alert_rule_test:
      - {alertname: CalibrantDatabaseDown, eval_time: 2m}
      - alertname: CalibrantDatabaseDown
        eval_time: 15m
        exp_alerts: &database
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: A replica cannot use the database. It serves decisions and spools them, but takes no labels.
              description: Restore the database before the spool fills; the spool is then replayed by itself.
      - {alertname: CalibrantDatabaseDown, eval_time: 60m, exp_alerts: *database}
      - {alertname: CalibrantSpoolFilling, eval_time: 25m}
      - alertname: CalibrantSpoolFilling
        eval_time: 26m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: critical}
            exp_annotations:
              summary: A spool is 80% full. Once it is full, decisions go unlogged.
              description: Make the database take writes again, or raise CALIBRANT_MAX_SPOOL_BYTES.
      - {alertname: CalibrantDecisionsLost, eval_time: 30m}
      - alertname: CalibrantDecisionsLost
        eval_time: 32m
        exp_alerts: &lost
          - exp_labels: {job: calibrant, severity: critical}
            exp_annotations:
              summary: Decisions were served that neither the database nor the spool could take.
              description: Restore the database, or free space in the data dir.
      - {alertname: CalibrantDecisionsLost, eval_time: 60m, exp_alerts: *lost}
      - {alertname: CalibrantDecisionsRefused, eval_time: 60m}

  - name: a decision is refused once, and later others at every retry
    interval: 1m
    input_series:
      - {series: 'calibrant_log_decisions_total{job="calibrant", instance="a", outcome="refused"}', values: 0 1x29 2+1x29}
      - {series: 'calibrant_log_decisions_total{job="calibrant", instance="b", outcome="refused"}', values: 0x30 1+1x29}
    alert_rule_test:
      - {alertname: CalibrantDecisionsRefused, eval_time: 12m}
      - alertname: CalibrantDecisionsRefused
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: calibrant, severity: warning}
            exp_annotations:
              summary: The database refuses some decisions. They wait in the spool.
              description: Check the database's log, grants and schema; the decisions are retried by themselves.
      - {alertname: CalibrantDecisionsLost, eval_time: 45m}
