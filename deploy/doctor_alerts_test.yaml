# Cases for `promtool test rules`. In each, "ill" must raise the alert and "well" must not.

rule_files: [doctor_alerts.yaml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: forefeed_doctor_finding{machine="ill",metric="power"}
        values: _ _ 1+0x10
      - series: forefeed_doctor_finding{machine="well",metric="power"}
        values: 1 stale
    alert_rule_test:
      - alertname: ForefeedMachineApart
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, machine: ill, metric: power}
            exp_annotations:
              summary: ill stands apart from its peers in power.
              action: The doctor's output has the evidence, and what to check.

  - interval: 1m
    input_series:
      - series: forefeed_doctor_failing_sources{instance="ill"}
        values: 0 1+0x30
      - series: forefeed_doctor_judging{instance="well"}
        values: 0+0x5 1+0x30
    alert_rule_test:
      - {alertname: ForefeedDoctorBlind, eval_time: 10m}
      - alertname: ForefeedDoctorBlind
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The doctor at ill cannot see all machines.
              action: Check that it runs. Its output names the source that fails.
