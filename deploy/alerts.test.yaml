# Run these with: promtool test rules deploy/alerts.test.yaml
# A case with no exp_alerts expects the alert to be quiet.
rule_files: [alerts.yaml]
tests:
  - name: the Worker goes and comes back, beside another resolver and a target that is no resolver
    interval: 1m
    input_series:
      - { series: 'up{job="dns",instance="a"}', values: 1x4 0x19 1x5 }
      - { series: 'kubedoh_registry_up{job="dns",instance="a"}', values: 1x4 stale _x19 1x5 }
      - { series: 'up{job="dns",instance="b"}', values: 1x30 }
      - { series: 'kubedoh_registry_up{job="dns",instance="b"}', values: 1x30 }
      - { series: 'up{job="other",instance="c"}', values: 0x30 }
    alert_rule_test:
      - { alertname: KubedohResolverDown, eval_time: 4m }
      - { alertname: KubedohResolverDown, eval_time: 6m }
      - alertname: KubedohResolverDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, job: dns, instance: a }
            exp_annotations:
              summary: The resolver's /metrics cannot be scraped. It is down, or it refuses the scraper's token.
      - alertname: KubedohResolverDown
        eval_time: 24m
        exp_alerts:
          - exp_labels: { severity: critical, job: dns, instance: a }
            exp_annotations:
              summary: The resolver's /metrics cannot be scraped. It is down, or it refuses the scraper's token.
      - { alertname: KubedohResolverDown, eval_time: 26m }

  - name: the only Worker goes, which gives one alert
    interval: 1m
    input_series:
      - { series: 'up{job="dns",instance="a"}', values: 1x4 0x19 }
      - { series: 'kubedoh_registry_up{job="dns",instance="a"}', values: 1x4 stale }
    alert_rule_test:
      - alertname: KubedohResolverDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: dns, instance: a }
            exp_annotations:
              summary: The resolver's /metrics cannot be scraped. It is down, or it refuses the scraper's token.

  - name: no resolver has ever been scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: KubedohResolverDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The resolver's /metrics cannot be scraped. It is down, or it refuses the scraper's token.

  - name: a name loses one cluster, and then the other
    interval: 1m
    input_series:
      - { series: 'kubedoh_name_healthy_clusters{name="web.corp.example",namespace="shop"}', values: 2 1x4 0x4 1 }
    alert_rule_test:
      - { alertname: KubedohNameHasNoHealthyCluster, eval_time: 5m }
      - { alertname: KubedohNameHasNoHealthyCluster, eval_time: 7m }
      - alertname: KubedohNameHasNoHealthyCluster
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, name: web.corp.example, namespace: shop }
            exp_annotations:
              summary: No cluster is healthy for web.corp.example. kubedoh names show says why.
      - { alertname: KubedohNameHasNoHealthyCluster, eval_time: 11m }

  - name: the Registry stops answering
    interval: 1m
    input_series:
      - { series: "kubedoh_registry_up", values: 1x9 0x9 }
    alert_rule_test:
      - { alertname: KubedohRegistryDown, eval_time: 9m }
      - { alertname: KubedohRegistryDown, eval_time: 14m }
      - alertname: KubedohRegistryDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The Registry does not answer. Names still resolve, but nothing can change, and only probes fail over.

  - name: one cluster goes stale, and another is drained
    interval: 1m
    input_series:
      - { series: 'kubedoh_cluster_state{cluster="east",state="stale"}', values: 0x4 1x4 }
      - { series: 'kubedoh_cluster_state{cluster="west",state="drained"}', values: 1x9 }
    alert_rule_test:
      - { alertname: KubedohClusterStale, eval_time: 6m }
      - alertname: KubedohClusterStale
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: east, state: stale }
            exp_annotations:
              summary: The exporter of east has gone silent, and shared names leave the cluster out.

  - name: failures rise from 0.5% of queries to 5%
    interval: 1m
    input_series:
      - { series: 'kubedoh_queries_total{rcode="NOERROR",type="A"}', values: 0+1000x60 }
      - { series: 'kubedoh_queries_total{rcode="SERVFAIL",type="A"}', values: 0+5x30 200+50x29 }
    alert_rule_test:
      - { alertname: KubedohQueriesFailing, eval_time: 30m }
      - alertname: KubedohQueriesFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: Over 1% of queries end in SERVFAIL. Their extended errors name the cause.

  - name: KV falls behind
    interval: 1m
    input_series:
      - { series: "kubedoh_checkpoint_lag_seconds", values: 7000+60x9 }
    alert_rule_test:
      - { alertname: KubedohCheckpointLagging, eval_time: 3m }
      - alertname: KubedohCheckpointLagging
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The second copy of the data is over two hours behind. kubedoh check says what to do.

  - name: the day's KV writes run out
    interval: 1m
    input_series:
      - { series: "kubedoh_kv_writes_today", values: 720 750 }
      - { series: "kubedoh_kv_writes_budget", values: 800 800 }
    alert_rule_test:
      - { alertname: KubedohKvBudgetNearlySpent, eval_time: 0m }
      - alertname: KubedohKvBudgetNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Checkpoints are about to stop until midnight UTC.

  - name: the day's Registry rows run out, and then the plan has no limit
    interval: 1m
    input_series:
      - { series: "kubedoh_registry_rows_written_today", values: 79000 81000 82000 }
      - { series: "kubedoh_registry_rows_budget", values: 100000 100000 0 }
    alert_rule_test:
      - { alertname: KubedohRegistryRowsNearlySpent, eval_time: 0m }
      - alertname: KubedohRegistryRowsNearlySpent
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: The free plan is about to refuse pushes, drains and revocations until midnight UTC.
      - { alertname: KubedohRegistryRowsNearlySpent, eval_time: 2m }

  - name: one token enters its last week, and another has expired
    interval: 1m
    input_series:
      - { series: 'kubedoh_token_expiry_timestamp_seconds{id="a1",role="push"}', values: 605100x9 }
      - { series: 'kubedoh_token_expiry_timestamp_seconds{id="b2",role="view"}', values: 1x9 }
    alert_rule_test:
      - { alertname: KubedohTokenExpiring, eval_time: 4m }
      - alertname: KubedohTokenExpiring
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, id: a1, role: push }
            exp_annotations:
              summary: The push token a1 expires within a week.

  - name: an exporter loses its watches
    interval: 1m
    input_series:
      - { series: 'kubedoh_exporter_watches_live{cluster="east"}', values: 1x9 0x9 }
    alert_rule_test:
      - { alertname: KubedohExporterBlind, eval_time: 9m }
      - { alertname: KubedohExporterBlind, eval_time: 14m }
      - alertname: KubedohExporterBlind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, cluster: east }
            exp_annotations:
              summary: An exporter of east cannot watch its API server.

  - name: an exporter's pushes start to fail, and later work again
    interval: 1m
    input_series:
      - { series: 'kubedoh_exporter_errors_total{cluster="east",source="worker"}', values: 0x9 2+2x14 30x5 }
      - { series: 'kubedoh_exporter_last_success_timestamp_seconds{cluster="east"}', values: 0+60x9 540x14 1500+60x5 }
    alert_rule_test:
      - { alertname: KubedohExporterCannotPush, eval_time: 9m }
      - alertname: KubedohExporterCannotPush
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: east, source: worker }
            exp_annotations:
              summary: An exporter of east cannot push. Its log has the cause.
      - { alertname: KubedohExporterCannotPush, eval_time: 25m }

  - name: an exporter has never pushed
    interval: 1m
    input_series:
      - { series: 'kubedoh_exporter_errors_total{cluster="east",source="worker"}', values: 0+2x20 }
      - { series: 'kubedoh_exporter_last_success_timestamp_seconds{cluster="east"}', values: 0x20 }
    alert_rule_test:
      - alertname: KubedohExporterCannotPush
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, cluster: east, source: worker }
            exp_annotations:
              summary: An exporter of east cannot push. Its log has the cause.

  - name: a leader's retries succeed, and a standby fails once
    interval: 1m
    input_series:
      - { series: 'kubedoh_exporter_errors_total{cluster="east",source="worker"}', values: 0+1x20 }
      - { series: 'kubedoh_exporter_last_success_timestamp_seconds{cluster="east"}', values: 0+60x20 }
      - { series: 'kubedoh_exporter_errors_total{cluster="west",source="worker"}', values: 0x4 1x15 }
      - { series: 'kubedoh_exporter_errors_total{cluster="west",source="kubernetes"}', values: 0+5x20 }
      - { series: 'kubedoh_exporter_last_success_timestamp_seconds{cluster="west"}', values: 0x20 }
    alert_rule_test:
      - { alertname: KubedohExporterCannotPush, eval_time: 10m }
      - { alertname: KubedohExporterCannotPush, eval_time: 20m }

  - name: a name server is cut off
    interval: 1m
    input_series:
      - { series: 'kubedoh_nameserver_replica_following{instance="ns1"}', values: 1 0x4 }
    alert_rule_test:
      - { alertname: KubedohNameServerCutOff, eval_time: 2m }
      - alertname: KubedohNameServerCutOff
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: ns1 }
            exp_annotations:
              summary: The name server ns1 is not following the Worker, and stops answering after 7 days.

  - name: one probe is down, and only one site sees another fail
    interval: 1m
    input_series:
      - { series: 'kubedoh_probe_down{probe="192.0.2.1 tcp:443"}', values: _ 1x4 }
      - { series: 'kubedoh_probe_down{probe="192.0.2.2 tcp:443"}', values: _ 0x4 }
      - series: 'kubedoh_probe_failing_since_timestamp_seconds{probe="192.0.2.1 tcp:443",site="west",cause="timed out"}'
        values: _ 50x4
      - series: 'kubedoh_probe_failing_since_timestamp_seconds{probe="192.0.2.1 tcp:443",site="north",cause="timed out"}'
        values: _ 51x4
      - series: 'kubedoh_probe_failing_since_timestamp_seconds{probe="192.0.2.2 tcp:443",site="north",cause="no route"}'
        values: _ 40x4
    alert_rule_test:
      - { alertname: KubedohProbeDown, eval_time: 1m }
      - alertname: KubedohProbeDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, probe: "192.0.2.1 tcp:443", site: west, cause: timed out }
            exp_annotations:
              summary: "The probe 192.0.2.1 tcp:443 is down (timed out). west has seen it fail since 1970-01-01 00:00:50 +0000 UTC."

  - name: one replica falls behind, one proxy is cut off, and another is refused
    interval: 1m
    input_series:
      - { series: 'kubedoh_replica_behind_seconds{replica="a",site="east"}', values: 0 0 20 80 140 0 }
      - { series: 'kubedoh_proxy_worker_up{instance="cut"}', values: 1 0x4 }
      - { series: 'kubedoh_proxy_token_refused{instance="cut"}', values: 0x5 }
      - { series: 'kubedoh_proxy_worker_up{instance="refused"}', values: 1 0x4 }
      - { series: 'kubedoh_proxy_token_refused{instance="refused"}', values: 0 1x4 }
    alert_rule_test:
      - { alertname: KubedohReplicaBehind, eval_time: 3m }
      - alertname: KubedohReplicaBehind
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: critical, replica: a, site: east }
            exp_annotations:
              summary: The replica a at east is not taking changes. Its log has the cause.
      - { alertname: KubedohProxyCutOff, eval_time: 2m }
      - alertname: KubedohProxyCutOff
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: cut }
            exp_annotations:
              summary: The proxy cut cannot reach the Worker, so its clients see no change.
      - { alertname: KubedohProxyRefused, eval_time: 2m }
      - alertname: KubedohProxyRefused
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, instance: refused }
            exp_annotations:
              summary: The Worker refuses the token of the proxy refused.
