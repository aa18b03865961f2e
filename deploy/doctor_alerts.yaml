# Prometheus alert rules for `forefeed doctor --watch`. docs/machine-metrics.md has the scrape config
# that they expect, and doctor_alerts_test.yaml their cases.

groups:
  - name: forefeed-doctor
    rules:
      # The doctor has already waited for its continuity time.
      - alert: ForefeedMachineApart
        expr: forefeed_doctor_finding == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.machine }} stands apart from its peers in {{ $labels.metric }}."
          action: The doctor's output has the evidence, and what to check.

      - alert: ForefeedDoctorBlind
        expr: |
          up{job="forefeed-doctor"} == 0
          or forefeed_doctor_judging == 0
          or forefeed_doctor_failing_sources > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The doctor at {{ $labels.instance }} cannot see all machines."
          action: Check that it runs. Its output names the source that fails.
