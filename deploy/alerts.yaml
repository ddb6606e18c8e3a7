# Example Prometheus rules, for the /metrics of the Worker, the exporter and the proxy.
groups:
  - name: kubedoh
    rules:
      # The first half finds a resolver among the targets, whatever its job is called. The second fires if there is none.
      - alert: KubedohResolverDown
        expr: >-
          (up == 0 and on (job, instance) last_over_time(kubedoh_registry_up[1d]))
          or on () absent(kubedoh_registry_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The resolver's /metrics cannot be scraped. It is down, or it refuses the scraper's token.
      - alert: KubedohNameHasNoHealthyCluster
        expr: kubedoh_name_healthy_clusters == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No cluster is healthy for {{ $labels.name }}. kubedoh names show says why."
      - alert: KubedohRegistryDown
        expr: kubedoh_registry_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The Registry does not answer. Names still resolve, but nothing can change, and only probes fail over.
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
          summary: The second copy of the data is over two hours behind. kubedoh check says what to do.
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
      # A standby never pushes, so silence alone is no fault.
      - alert: KubedohExporterCannotPush
        expr: >-
          increase(kubedoh_exporter_errors_total{source="worker"}[3m]) > 0
          unless ignoring (source) time() - kubedoh_exporter_last_success_timestamp_seconds < 180
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "An exporter of {{ $labels.cluster }} cannot push. Its log has the cause."
      - alert: KubedohReplicaBehind
        expr: kubedoh_replica_behind_seconds > 30
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The replica {{ $labels.replica }} at {{ $labels.site }} is not taking changes. Its log has the cause."
      - alert: KubedohProbeDown
        # Only the first of the sites that see it fail is named, so that one outage is one alert.
        expr: >-
          bottomk by (probe) (1, kubedoh_probe_failing_since_timestamp_seconds)
          and on (probe) kubedoh_probe_down == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The probe {{ $labels.probe }} is down ({{ $labels.cause }}). {{ $labels.site }} has seen it fail since {{ $value | humanizeTimestamp }}."
      - alert: KubedohNameServerCutOff
        expr: kubedoh_nameserver_replica_following == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The name server {{ $labels.instance }} is not following the Worker, and stops answering after 7 days."
      - alert: KubedohProxyCutOff
        expr: kubedoh_proxy_worker_up == 0 unless kubedoh_proxy_token_refused == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The proxy {{ $labels.instance }} cannot reach the Worker, so its clients see no change."
      - alert: KubedohProxyRefused
        expr: kubedoh_proxy_token_refused == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The Worker refuses the token of the proxy {{ $labels.instance }}."
  # These watch Cloudflare's quotas. With kubedoh serve they never fire, and can be left out.
  - name: kubedoh-cloudflare
    rules:
      - alert: KubedohKvBudgetNearlySpent
        expr: kubedoh_kv_writes_today / kubedoh_kv_writes_budget > 0.93
        labels: { severity: warning }
        annotations:
          summary: Checkpoints are about to stop until midnight UTC.
      - alert: KubedohRegistryRowsNearlySpent
        expr: kubedoh_registry_rows_written_today / (kubedoh_registry_rows_budget > 0) > 0.8
        labels: { severity: warning }
        annotations:
          summary: The free plan is about to refuse pushes, drains and revocations until midnight UTC.
