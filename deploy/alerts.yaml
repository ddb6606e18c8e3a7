# Example Prometheus rules, for the Worker's /metrics and the exporter's.
groups:
  - name: kubedoh
    rules:
      - alert: KubedohRegistryDown
        expr: kubedoh_registry_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The Registry does not answer. Names resolve from KV, but nothing changes and nothing fails over.
      - alert: KubedohClusterStale
        expr: kubedoh_cluster_state{state="stale"} == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The exporter of {{ $labels.cluster }} has gone silent, and shared names leave the cluster out."
      - alert: KubedohQueriesFailing
        expr: sum(rate(kubedoh_queries_total{rcode="SERVFAIL"}[10m])) / sum(rate(kubedoh_queries_total[10m])) > 0.01
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of queries end in SERVFAIL. Their extended errors name the cause.
      - alert: KubedohCheckpointLagging
        expr: kubedoh_checkpoint_lag_seconds > 2 * 3600
        labels: { severity: warning }
        annotations:
          summary: KV is over two hours behind. It is failing, or kvWritesPerDay is too low for this fleet.
      - alert: KubedohKvBudgetNearlySpent
        expr: kubedoh_kv_writes_today / kubedoh_kv_writes_budget > 0.93
        labels: { severity: warning }
        annotations:
          summary: Checkpoints are about to stop until midnight UTC.
      - alert: KubedohTokenExpiring
        expr: 0 < kubedoh_token_expiry_timestamp_seconds - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.role }} token {{ $labels.id }} expires within a week."
      - alert: KubedohExporterBlind
        expr: kubedoh_exporter_watches_live == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An exporter of {{ $labels.cluster }} cannot watch its API server."
