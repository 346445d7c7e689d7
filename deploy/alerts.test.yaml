# `make lint` runs these with promtool.
rule_files: [chart/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: one replica that sees the cluster is enough
    interval: 1m
    input_series:
      - { series: 'drover_cluster_reachable{pod="a"}', values: 0x60 }
      - { series: 'drover_cluster_reachable{pod="b"}', values: 1x20 stale }
    alert_rule_test:
      - { alertname: DroverDown, eval_time: 30m }
      - alertname: DroverDown
        eval_time: 32m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Drover is down, is not scraped, or cannot see the cluster.
              description: No schedule runs meanwhile. Look at the pods in drover-system.

  - name: two replicas report one failed move, until it is retried
    interval: 1m
    input_series:
      - series: drover_migration_failed{pod="a", namespace="shop", migration="move-1", reason="NoSpace"}
        values: 1x10 stale
      - series: drover_migration_failed{pod="b", namespace="shop", migration="move-1", reason="NoSpace"}
        values: 1x10 stale
    alert_rule_test:
      - alertname: DroverMigrationFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, migration: move-1, reason: NoSpace }
            exp_annotations:
              summary: move-1 in shop has failed.
              description: Run `drover migrations show -n shop move-1`.
      - { alertname: DroverMigrationFailed, eval_time: 12m }

  # The clock starts at 0, so a schedule that has never succeeded is two intervals late after 20 minutes.
  - name: a schedule that has never succeeded, beside one that works
    interval: 1m
    input_series:
      - { series: 'drover_newest_archive_timestamp_seconds{namespace="shop", workload="never"}', values: 0x120 }
      - { series: 'drover_schedule_interval_seconds{namespace="shop", workload="never", schedule="a"}', values: 600x120 }
      - { series: 'drover_schedule_failing{namespace="shop", workload="never", schedule="a"}', values: 1x120 }
      - { series: 'drover_newest_archive_timestamp_seconds{namespace="shop", workload="fine"}', values: 0+60x120 }
      - { series: 'drover_schedule_interval_seconds{namespace="shop", workload="fine", schedule="b"}', values: 600x120 }
      - { series: 'drover_schedule_failing{namespace="shop", workload="fine", schedule="b"}', values: 1x10 0x110 }
      - { series: 'drover_newest_archive_timestamp_seconds{namespace="shop", workload="by-hand"}', values: 1x120 }
    alert_rule_test:
      - { alertname: DroverScheduleFailing, eval_time: 10m }
      - alertname: DroverScheduleFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, workload: never }
            exp_annotations:
              summary: The schedule of never in shop is failing.
              description: Run `drover archive schedules -n shop`.
      - { alertname: DroverArchiveMissing, eval_time: 75m }
      - alertname: DroverArchiveMissing
        eval_time: 85m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: shop, workload: never }
            exp_annotations:
              summary: never in shop has no good archive from its last two intervals.
              description: Run `drover archive schedules -n shop`.

  - name: a damaged archive, a waiting node and a failing webhook
    interval: 1m
    input_series:
      - { series: 'drover_archive_damaged{namespace="shop", archive="db-1"}', values: 1x40 }
      - { series: 'drover_nodes{state="ready"}', values: 3x40 }
      - { series: 'drover_nodes{state="waiting"}', values: _x20 1x20 }
      - { series: drover_webhook_failing, values: 0x19 1x20 }
    alert_rule_test:
      - { alertname: DroverNodeWaiting, eval_time: 30m }
      - { alertname: DroverWebhookFailing, eval_time: 30m }
      - alertname: DroverArchiveDamaged
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, archive: db-1 }
            exp_annotations:
              summary: The archive db-1 in shop is damaged.
              description: Take a new one, and then delete it.
      - alertname: DroverNodeWaiting
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: info }
            exp_annotations: { summary: A node waits for approval., description: Run `drover nodes list`. }
      - alertname: DroverWebhookFailing
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Notices do not reach Drover's webhook.
              description: Run `drover webhook show`.

  - name: one standby falls behind, and another is still being filled
    interval: 1m
    input_series:
      - { series: 'drover_standby_ready{namespace="shop",standby="db"}', values: 1x9 0x10 }
      - { series: 'drover_standby_age_seconds{namespace="shop",standby="db"}', values: 3x9 60+60x10 }
      - { series: 'drover_standby_ready{namespace="shop",standby="new"}', values: 0x20 }
    alert_rule_test:
      - { alertname: DroverStandbyBehind, eval_time: 11m }
      - alertname: DroverStandbyBehind
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, standby: db }
            exp_annotations:
              summary: The standby shop/db has fallen behind.
              description: Run `drover standby show -n shop db`.

  - name: one disk fills, and another is already low
    interval: 1m
    input_series:
      - { series: 'drover_node_disk_full_in_days{node="a"}', values: 3x70 }
      - { series: 'drover_node_disk_full_in_days{node="b"}', values: 30x70 }
      - { series: 'drover_node_disk_size_bytes{node="a"}', values: 100x70 }
      - { series: 'drover_node_disk_size_bytes{node="b"}', values: 100x70 }
      - { series: 'drover_node_disk_free_bytes{node="a"}', values: 50x70 }
      - { series: 'drover_node_disk_free_bytes{node="b"}', values: 9x70 }
    alert_rule_test:
      - alertname: DroverDiskFilling
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, node: a }
            exp_annotations:
              summary: The disk of a will be full within a week.
              description: Run `drover disks a`.
      - alertname: DroverDiskLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, node: b }
            exp_annotations:
              summary: Less than a tenth of the disk of b is free.
              description: Run `drover disks b`.
