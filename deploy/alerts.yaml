# Prometheus alert rules for Forefeed nodes. docs/monitoring.md has the scrape config that they
# expect, and alerts_test.yaml their cases.

groups:
  - name: forefeed
    rules:
      - alert: ForefeedDown
        expr: up{job="forefeed"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          action: Check that the node runs, and that Prometheus has its metrics token.

      - alert: ForefeedRequestsFailing
        expr: |
          rate(forefeed_mount_failures_total[5m]) / rate(forefeed_mount_requests_total[5m]) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests to {{ $labels.mount }}
            on {{ $labels.instance }} fail.
          action: The node's log names the cause.

      - alert: ForefeedWritesStuck
        expr: forefeed_pending_age_seconds > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A write has been only on {{ $labels.instance }} for over ten minutes."
          action: Keep the node's buffer folder, and check that the origin takes writes.

      - alert: ForefeedJobStarved
        expr: rate(forefeed_job_wait_seconds_total[5m]) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.job_name }} waits for origins {{ $value | humanizePercentage }} of the time
            on {{ $labels.instance }}.
          action: Warm its data with `forefeed warm`, or enlarge the cache.

      - alert: ForefeedOriginSlow
        expr: histogram_quantile(0.99, rate(forefeed_origin_latency_seconds_bucket[5m])) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Origins often take over 2 s to answer {{ $labels.instance }}."
          action: Check the origins' load and the network.

      - alert: ForefeedOriginRetrying
        expr: |
          rate(forefeed_origin_retries_total[5m]) / rate(forefeed_origin_requests_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the requests from {{ $labels.instance }}
            to origins are retries.
          action: An origin is throttling or failing.

      - alert: ForefeedCacheDamaged
        expr: increase(forefeed_cache_repairs_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps finding damaged blocks in its cache."
          action: They were fetched again. Check the cache's disk.

      - alert: ForefeedConnectionsNearLimit
        expr: forefeed_connections / forefeed_connections_limit > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has nearly all the connections that it takes."
          action: Raise the limit in its config, or add a node.

      - alert: ForefeedDescriptorsNearLimit
        expr: process_open_fds{job="forefeed"} / process_max_fds{job="forefeed"} > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is running out of file descriptors."
          action: Raise LimitNOFILE in its unit.

  - name: forefeed-tiers
    rules:
      - alert: ForefeedTierOutOfService
        expr: forefeed_tier_serving == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The tier {{ $labels.tier }} of {{ $labels.instance }} is out of service."
          action: forefeed status says why. Its disk has failed or is full, and reads go around it.

      # Only a tier that is being drained has a resting level below its capacity. The others, such
      # as memory and the last folder, are full by design.
      - alert: ForefeedHotTierFilling
        expr: |
          forefeed_tier_used_bytes / forefeed_tier_capacity_bytes > 0.8
          and forefeed_tier_used_bytes > 1.01 * forefeed_tier_resting_bytes
          and forefeed_tier_resting_bytes < forefeed_tier_capacity_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            The tier {{ $labels.tier }} of {{ $labels.instance }} stays
            {{ $value | humanizePercentage }} full.
          action: Raise migration.rate or the tier's size, or pin and warm less.

      - alert: ForefeedMigrationSurge
        expr: |
          sum without (tier) (
            rate(forefeed_tier_promoted_bytes_total[15m]) + rate(forefeed_tier_demoted_bytes_total[15m])
          ) > 10e6
          and rate(forefeed_moves_total[15m]) > 4 * rate(forefeed_moves_total[1d] offset 1h)
          and rate(forefeed_moves_total[15m]) > 2 * rate(forefeed_moves_total[1h] offset 23h30m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} moves far more between its tiers than it usually does."
          action: Unless the work has changed, widen the band between cache.hot and cache.cold.

      - alert: ForefeedHotHitRateFalling
        expr: |
          rate(forefeed_hot_read_bytes_total[15m])
            / (rate(forefeed_hot_read_bytes_total[15m]) + rate(forefeed_cold_read_bytes_total[15m]))
          < rate(forefeed_hot_read_bytes_total[1d] offset 1h)
            / (
              rate(forefeed_hot_read_bytes_total[1d] offset 1h)
              + rate(forefeed_cold_read_bytes_total[1d] offset 1h)
            ) - 0.2
          and rate(forefeed_cold_read_bytes_total[15m]) > 1e6
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            The hot tier of {{ $labels.instance }} serves only {{ $value | humanizePercentage }}
            of the bytes read, far below its usual share.
          action: Warm or pin what is read now, or find a better size with forefeed simulate tiers.

      - alert: ForefeedPinsInTrouble
        expr: forefeed_troubled_pins > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot hold all that is pinned."
          action: forefeed pin --list says why.

  - name: forefeed-cluster
    rules:
      - alert: ForefeedEtcdUnreachable
        expr: forefeed_etcd_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost etcd."
          action: It serves on its last membership. Hints and draining fail until etcd is back.

      - alert: ForefeedMembersLost
        expr: forefeed_cluster_members < max_over_time(forefeed_cluster_members[1h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees fewer members than it did within the hour."
          action: Unless they were drained on purpose, check the nodes that are gone.

      - alert: ForefeedPeersFailing
        expr: increase(forefeed_peer_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Other members keep failing {{ $labels.instance }}."
          action: Its log names them. Check the network, and that all have the same mounts.

      - alert: ForefeedPeerDamage
        expr: increase(forefeed_peer_damage_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had damaged answers from another member."
          action: They were fetched again. Check the network between the two.

      - alert: ForefeedHintSpaceFull
        expr: forefeed_hint_bytes > 0.9 * forefeed_hint_space_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Hints fill nearly all their space, as {{ $labels.instance }} sees it."
          action: New hints get fewer replicas. Raise hint_space, or shorten the hints' TTL.

  - name: forefeed-sites
    rules:
      - alert: ForefeedSiteFailing
        expr: forefeed_site_errors > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The site {{ $labels.site }} of {{ $labels.instance }} fails to copy."
          action: forefeed status says why. It may be full, or the origin out of reach.

      - alert: ForefeedSiteNearlyFull
        expr: forefeed_site_used_bytes > 0.9 * (forefeed_site_capacity_bytes > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The site {{ $labels.site }} of {{ $labels.instance }} is nearly full."
          action: Raise its size, or lower the keep or the ttl of its evaluations.

      - alert: ForefeedSiteLagging
        expr: forefeed_site_lag_seconds > 1800
        labels: {severity: warning}
        annotations:
          summary: "A copy to {{ $labels.site }} of {{ $labels.instance }} is 30 minutes behind."
          action: Check the link and its bandwidth, or copy fewer steps or tensors.
