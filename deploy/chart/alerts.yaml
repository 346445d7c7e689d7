# Every replica reports the same series, so each rule folds them into one.
groups:
  - name: drover
    rules:
      - alert: DroverDown
        expr: absent(drover_cluster_reachable == 1)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Drover is down, is not scraped, or cannot see the cluster.
          description: No schedule runs meanwhile. Look at the pods in drover-system.
      - alert: DroverMigrationFailed
        expr: max by (namespace, migration, reason) (drover_migration_failed) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.migration }} in {{ $labels.namespace }} has failed."
          description: Run `drover migrations show -n {{ $labels.namespace }} {{ $labels.migration }}`.
      - alert: DroverScheduleFailing
        expr: max by (namespace, workload) (drover_schedule_failing) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The schedule of {{ $labels.workload }} in {{ $labels.namespace }} is failing.
          description: Run `drover archive schedules -n {{ $labels.namespace }}`.
      - alert: DroverArchiveMissing
        expr: |
          time() - max by (namespace, workload) (drover_newest_archive_timestamp_seconds)
            > 2 * min by (namespace, workload) (drover_schedule_interval_seconds)
        for: 1h
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.workload }} in {{ $labels.namespace }} has no good archive from its last two intervals."
          description: Run `drover archive schedules -n {{ $labels.namespace }}`.
      - alert: DroverArchiveDamaged
        expr: max by (namespace, archive) (drover_archive_damaged) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The archive {{ $labels.archive }} in {{ $labels.namespace }} is damaged.
          description: Take a new one, and then delete it.
      - alert: DroverDiskFilling
        expr: min by (node) (drover_node_disk_full_in_days) < 7
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The disk of {{ $labels.node }} will be full within a week.
          description: Run `drover disks {{ $labels.node }}`.
      - alert: DroverDiskLow
        expr: min by (node) (drover_node_disk_free_bytes / drover_node_disk_size_bytes) < 0.1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: Less than a tenth of the disk of {{ $labels.node }} is free.
          description: Run `drover disks {{ $labels.node }}`.
      - alert: DroverStandbyBehind
        expr: max by (namespace, standby) (drover_standby_ready) == 0 and on (namespace, standby) drover_standby_age_seconds
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The standby {{ $labels.namespace }}/{{ $labels.standby }} has fallen behind.
          description: Run `drover standby show -n {{ $labels.namespace }} {{ $labels.standby }}`.
      - alert: DroverNodeWaiting
        expr: max(drover_nodes{state="waiting"}) > 0
        for: 15m
        labels:
          severity: info
        annotations:
          summary: A node waits for approval.
          description: Run `drover nodes list`.
      - alert: DroverWebhookFailing
        expr: max(drover_webhook_failing) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Notices do not reach Drover's webhook.
          description: Run `drover webhook show`.
