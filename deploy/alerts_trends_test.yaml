# As alerts_test.yaml, for the rules that compare with the day before. It takes longer steps.

rule_files: [alerts.yaml]
evaluation_interval: 10m

tests:
  # The node "nightly" moved as much at the same hour of the day before.
  - interval: 5m
    input_series:
      - series: forefeed_moves_total{instance="ill"}
        values: 0+300x311 93600+6000x23
      - series: forefeed_tier_promoted_bytes_total{instance="ill",tier="ssd"}
        values: 0+600000000x311 187200000000+12000000000x23
      - series: forefeed_tier_demoted_bytes_total{instance="ill",tier="ssd"}
        values: 0+0x335
      - series: forefeed_moves_total{instance="well"}
        values: 0+6000x335
      - series: forefeed_tier_promoted_bytes_total{instance="well",tier="ssd"}
        values: 0+12000000000x335
      - series: forefeed_tier_demoted_bytes_total{instance="well",tier="ssd"}
        values: 0+0x335
      - series: forefeed_moves_total{instance="nightly"}
        values: 0+0x23 0+6000x23 144000+0x263 144000+6000x23
      - series: forefeed_tier_promoted_bytes_total{instance="nightly",tier="ssd"}
        values: 0+0x23 0+12000000000x23 288000000000+0x263 288000000000+12000000000x23
      - series: forefeed_tier_demoted_bytes_total{instance="nightly",tier="ssd"}
        values: 0+0x335
    alert_rule_test:
      - {alertname: ForefeedMigrationSurge, eval_time: 26h20m}
      - alertname: ForefeedMigrationSurge
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: ill moves far more between its tiers than it usually does.
              action: Unless the work has changed, widen the band between cache.hot and cache.cold.

  - interval: 5m
    input_series:
      - series: forefeed_hot_read_bytes_total{instance="ill"}
        values: 0+9000000000x35 324000000000+5000000000x24
      - series: forefeed_cold_read_bytes_total{instance="ill"}
        values: 0+1000000000x35 36000000000+5000000000x24
      - series: forefeed_hot_read_bytes_total{instance="well"}
        values: 0+5000000000x60
      - series: forefeed_cold_read_bytes_total{instance="well"}
        values: 0+5000000000x60
      - series: forefeed_hot_read_bytes_total{instance="idle"}
        values: 0+9000000000x35 324000000000+0x24
      - series: forefeed_cold_read_bytes_total{instance="idle"}
        values: 0+1000000000x35 36000000000+1000x24
    alert_rule_test:
      - {alertname: ForefeedHotHitRateFalling, eval_time: 3h20m}
      - alertname: ForefeedHotHitRateFalling
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: The hot tier of ill serves only 50% of the bytes read, far below its usual share.
              action: Warm or pin what is read now, or find a better size with forefeed simulate tiers.
