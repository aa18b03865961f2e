# Cases for `promtool test rules`. In each, the node "ill" must raise the alert and "well" must not.

rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: up{job="forefeed",instance="ill"}
        values: 1 0+0x30
      - series: up{job="forefeed",instance="well"}
        values: 1 0 1+0x30
    alert_rule_test:
      - {alertname: ForefeedDown, eval_time: 2m}
      - alertname: ForefeedDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill cannot be scraped.
              action: Check that the node runs, and that Prometheus has its metrics token.

  - interval: 1m
    input_series:
      - series: forefeed_mount_requests_total{job="forefeed",instance="ill",mount="data"}
        values: 0+600x30
      - series: forefeed_mount_failures_total{job="forefeed",instance="ill",mount="data"}
        values: 0+60x30
      - series: forefeed_mount_requests_total{job="forefeed",instance="well",mount="data"}
        values: 0+600x30
      - series: forefeed_mount_failures_total{job="forefeed",instance="well",mount="data"}
        values: 0+6x30
    alert_rule_test:
      - {alertname: ForefeedRequestsFailing, eval_time: 4m}
      - alertname: ForefeedRequestsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: forefeed, instance: ill, mount: data}
            exp_annotations:
              summary: 10% of the requests to data on ill fail.
              action: The node's log names the cause.

  - interval: 1m
    input_series:
      - series: forefeed_pending_age_seconds{job="forefeed",instance="ill"}
        values: 0+60x30
      - series: forefeed_pending_age_seconds{job="forefeed",instance="well"}
        values: 30+0x30
    alert_rule_test:
      - {alertname: ForefeedWritesStuck, eval_time: 12m}
      - alertname: ForefeedWritesStuck
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: forefeed, instance: ill}
            exp_annotations:
              summary: A write has been only on ill for over ten minutes.
              action: Keep the node's buffer folder, and check that the origin takes writes.

  - interval: 1m
    input_series:
      - series: forefeed_job_wait_seconds_total{job="forefeed",instance="ill",job_name="resnet"}
        values: 0+48x30
      - series: forefeed_job_wait_seconds_total{job="forefeed",instance="well",job_name="resnet"}
        values: 0+6x30
    alert_rule_test:
      - {alertname: ForefeedJobStarved, eval_time: 14m}
      - alertname: ForefeedJobStarved
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill, job_name: resnet}
            exp_annotations:
              summary: resnet waits for origins 80% of the time on ill.
              action: Warm its data with `forefeed warm`, or enlarge the cache.

  - interval: 1m
    input_series:
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="ill",le="0.064"}
        values: 0+80x30
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="ill",le="4.096"}
        values: 0+100x30
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="ill",le="+Inf"}
        values: 0+100x30
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="well",le="0.064"}
        values: 0+100x30
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="well",le="4.096"}
        values: 0+100x30
      - series: forefeed_origin_latency_seconds_bucket{job="forefeed",instance="well",le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: ForefeedOriginSlow, eval_time: 9m}
      - alertname: ForefeedOriginSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: Origins often take over 2 s to answer ill.
              action: Check the origins' load and the network.

  - interval: 1m
    input_series:
      - series: forefeed_origin_requests_total{job="forefeed",instance="ill"}
        values: 0+600x30
      - series: forefeed_origin_retries_total{job="forefeed",instance="ill"}
        values: 0+150x30
      - series: forefeed_origin_requests_total{job="forefeed",instance="well"}
        values: 0+0x30
      - series: forefeed_origin_retries_total{job="forefeed",instance="well"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: ForefeedOriginRetrying, eval_time: 9m}
      - alertname: ForefeedOriginRetrying
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: 25% of the requests from ill to origins are retries.
              action: An origin is throttling or failing.

  - interval: 1m
    input_series:
      - series: forefeed_cache_repairs_total{job="forefeed",instance="ill"}
        values: 0+1x30
      - series: forefeed_cache_repairs_total{job="forefeed",instance="well"}
        values: 0 1+0x30
    alert_rule_test:
      - {alertname: ForefeedCacheDamaged, eval_time: 5m}
      - alertname: ForefeedCacheDamaged
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill keeps finding damaged blocks in its cache.
              action: They were fetched again. Check the cache's disk.

  - interval: 1m
    input_series:
      - series: forefeed_connections{job="forefeed",instance="ill"}
        values: 950+0x30
      - series: forefeed_connections_limit{job="forefeed",instance="ill"}
        values: 1000+0x30
      - series: forefeed_connections{job="forefeed",instance="well"}
        values: 500+0x30
      - series: forefeed_connections_limit{job="forefeed",instance="well"}
        values: 1000+0x30
    alert_rule_test:
      - {alertname: ForefeedConnectionsNearLimit, eval_time: 4m}
      - alertname: ForefeedConnectionsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill has nearly all the connections that it takes.
              action: Raise the limit in its config, or add a node.

  - interval: 1m
    input_series:
      - series: process_open_fds{job="forefeed",instance="ill"}
        values: 950+0x30
      - series: process_max_fds{job="forefeed",instance="ill"}
        values: 1000+0x30
      - series: process_open_fds{job="forefeed",instance="well"}
        values: 500+0x30
      - series: process_max_fds{job="forefeed",instance="well"}
        values: 1000+0x30
    alert_rule_test:
      - {alertname: ForefeedDescriptorsNearLimit, eval_time: 4m}
      - alertname: ForefeedDescriptorsNearLimit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill is running out of file descriptors.
              action: Raise LimitNOFILE in its unit.

  - interval: 1m
    input_series:
      - series: forefeed_etcd_connected{job="forefeed",instance="ill"}
        values: 0+0x30
      - series: forefeed_etcd_connected{job="forefeed",instance="well"}
        values: 1 0 1+0x28
    alert_rule_test:
      - {alertname: ForefeedEtcdUnreachable, eval_time: 1m}
      - alertname: ForefeedEtcdUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill has lost etcd.
              action: It serves on its last membership. Hints and draining fail until etcd is back.

  - interval: 1m
    input_series:
      - series: forefeed_cluster_members{job="forefeed",instance="ill"}
        values: 8+0x4 7+0x90
      - series: forefeed_cluster_members{job="forefeed",instance="well"}
        values: 8+0x4 7 7 8+0x88
    alert_rule_test:
      - {alertname: ForefeedMembersLost, eval_time: 8m}
      - alertname: ForefeedMembersLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill sees fewer members than it did within the hour.
              action: Unless they were drained on purpose, check the nodes that are gone.
      - {alertname: ForefeedMembersLost, eval_time: 70m}

  - interval: 1m
    input_series:
      - series: forefeed_peer_failures_total{job="forefeed",instance="ill"}
        values: 0+2x30
      - series: forefeed_peer_failures_total{job="forefeed",instance="well"}
        values: 0+0x9 40+0x20
    alert_rule_test:
      - {alertname: ForefeedPeersFailing, eval_time: 9m}
      - alertname: ForefeedPeersFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: Other members keep failing ill.
              action: Its log names them. Check the network, and that all have the same mounts.

  - interval: 1m
    input_series:
      - series: forefeed_peer_damage_total{job="forefeed",instance="ill"}
        values: 0+0x4 1+0x25
      - series: forefeed_peer_damage_total{job="forefeed",instance="well"}
        values: 3+0x30
    alert_rule_test:
      - {alertname: ForefeedPeerDamage, eval_time: 4m}
      - alertname: ForefeedPeerDamage
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: ill has had damaged answers from another member.
              action: They were fetched again. Check the network between the two.

  - interval: 1m
    input_series:
      - series: forefeed_hint_bytes{job="forefeed",instance="ill"}
        values: 950+0x30
      - series: forefeed_hint_space_bytes{job="forefeed",instance="ill"}
        values: 1000+0x30
      - series: forefeed_hint_bytes{job="forefeed",instance="well"}
        values: 0+0x30
      - series: forefeed_hint_space_bytes{job="forefeed",instance="well"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: ForefeedHintSpaceFull, eval_time: 14m}
      - alertname: ForefeedHintSpaceFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill}
            exp_annotations:
              summary: Hints fill nearly all their space, as ill sees it.
              action: New hints get fewer replicas. Raise hint_space, or shorten the hints' TTL.

  - interval: 1m
    input_series:
      - series: forefeed_site_errors{job="forefeed",instance="ill",site="west"}
        values: 2+0x30
      - series: forefeed_site_errors{job="forefeed",instance="well",site="west"}
        values: 0 1 1 0+0x27
    alert_rule_test:
      - {alertname: ForefeedSiteFailing, eval_time: 9m}
      - alertname: ForefeedSiteFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill, site: west}
            exp_annotations:
              summary: The site west of ill fails to copy.
              action: forefeed status says why. It may be full, or the origin out of reach.

  - interval: 1m
    input_series:
      - series: forefeed_site_used_bytes{job="forefeed",instance="ill",site="west"}
        values: 950+0x30
      - series: forefeed_site_capacity_bytes{job="forefeed",instance="ill",site="west"}
        values: 1000+0x30
      - series: forefeed_site_used_bytes{job="forefeed",instance="well",site="west"}
        values: 950+0x30
      - series: forefeed_site_capacity_bytes{job="forefeed",instance="well",site="west"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: ForefeedSiteNearlyFull, eval_time: 14m}
      - alertname: ForefeedSiteNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill, site: west}
            exp_annotations:
              summary: The site west of ill is nearly full.
              action: Raise its size, or lower the keep or the ttl of its evaluations.

  - interval: 1m
    input_series:
      - series: forefeed_site_lag_seconds{job="forefeed",instance="ill",site="west"}
        values: 0+60x40
      - series: forefeed_site_lag_seconds{job="forefeed",instance="well",site="west"}
        values: 120+0x40
    alert_rule_test:
      - {alertname: ForefeedSiteLagging, eval_time: 29m}
      - alertname: ForefeedSiteLagging
        eval_time: 32m
        exp_alerts:
          - exp_labels: {severity: warning, job: forefeed, instance: ill, site: west}
            exp_annotations:
              summary: A copy to west of ill is 30 minutes behind.
              action: Check the link and its bandwidth, or copy fewer steps or tensors.

  - interval: 1m
    input_series:
      - series: forefeed_tier_serving{instance="ill",tier="ssd"}
        values: 1 0+0x9
      - series: forefeed_tier_serving{instance="well",tier="ssd"}
        values: 1 0 1+0x9
    alert_rule_test:
      - {alertname: ForefeedTierOutOfService, eval_time: 2m}
      - alertname: ForefeedTierOutOfService
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, instance: ill, tier: ssd}
            exp_annotations:
              summary: The tier ssd of ill is out of service.
              action: forefeed status says why. Its disk has failed or is full, and reads go around it.

  - interval: 1m
    input_series:
      - series: forefeed_tier_used_bytes{instance="ill",tier="ssd"}
        values: 900+0x70
      - series: forefeed_tier_resting_bytes{instance="ill",tier="ssd"}
        values: 800+0x70
      - series: forefeed_tier_capacity_bytes{instance="ill",tier="ssd"}
        values: 1000+0x70
      - series: forefeed_tier_used_bytes{instance="well",tier="ssd"}
        values: 799+0x70
      - series: forefeed_tier_resting_bytes{instance="well",tier="ssd"}
        values: 800+0x70
      - series: forefeed_tier_capacity_bytes{instance="well",tier="ssd"}
        values: 1000+0x70
      - series: forefeed_tier_used_bytes{instance="well",tier="small-reserve"}
        values: 899+0x70
      - series: forefeed_tier_resting_bytes{instance="well",tier="small-reserve"}
        values: 900+0x70
      - series: forefeed_tier_capacity_bytes{instance="well",tier="small-reserve"}
        values: 1000+0x70
      - series: forefeed_tier_used_bytes{instance="well",tier="hdd"}
        values: 1000+0x70
      - series: forefeed_tier_resting_bytes{instance="well",tier="hdd"}
        values: 1000+0x70
      - series: forefeed_tier_capacity_bytes{instance="well",tier="hdd"}
        values: 1000+0x70
      - series: forefeed_tier_used_bytes{instance="well",tier="origin"}
        values: 5000+0x70
      - series: forefeed_tier_resting_bytes{instance="well",tier="origin"}
        values: 0+0x70
      - series: forefeed_tier_capacity_bytes{instance="well",tier="origin"}
        values: 0+0x70
    alert_rule_test:
      - {alertname: ForefeedHotTierFilling, eval_time: 59m}
      - alertname: ForefeedHotTierFilling
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill, tier: ssd}
            exp_annotations:
              summary: The tier ssd of ill stays 90% full.
              action: Raise migration.rate or the tier's size, or pin and warm less.

  - interval: 1m
    input_series:
      - series: forefeed_troubled_pins{instance="ill"}
        values: 1+0x20
      - series: forefeed_troubled_pins{instance="well"}
        values: 1 1 0+0x20
    alert_rule_test:
      - {alertname: ForefeedPinsInTrouble, eval_time: 14m}
      - alertname: ForefeedPinsInTrouble
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: ill}
            exp_annotations:
              summary: ill cannot hold all that is pinned.
              action: forefeed pin --list says why.
