import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { VERSION } from '../../base/version.ts';
import { shownCounts } from '../../snapshot/manifest.ts';
import type { WatchStatus } from '../watch-session.ts';

type Sample = { labels?: Record<string, string>; value: number };

/** Builds the exporter's metrics, and hooks them to the watcher's status. */
export function exporterMetrics(cluster: string, status: WatchStatus): Registry {
  const registry = new Registry();
  registry.setDefaultLabels({ cluster });
  const named = (name: string, help: string) => ({ name: `kubedoh_exporter_${name}`, help, registers: [registry] });

  /** Adds a gauge whose samples are worked out at each scrape. */
  function addGauge(name: string, help: string, labelNames: string[], samples: () => Sample[]): void {
    const gauge: Gauge = new Gauge({
      ...named(name, help),
      labelNames,
      collect: () => {
        gauge.reset();
        for (const { labels = {}, value } of samples()) gauge.set(labels, value);
      },
    });
  }

  addGauge('build_info', 'The release that is running.', ['version'], () => [
    { labels: { version: VERSION }, value: 1 },
  ]);
  addGauge('watches_live', '1 while every watch is current.', [], () => [{ value: Number(status.live) }]);
  addGauge('leader', '1 while this watcher holds the lease.', [], () => [{ value: Number(status.leading) }]);
  addGauge('resident_memory_bytes', "The process's resident memory.", [], () => [{ value: process.memoryUsage.rss() }]);
  addGauge('objects', 'Objects in the snapshot.', ['kind'], () => {
    const counts = shownCounts(status.snapshot?.manifest);
    return Object.entries(counts).map(([kind, value]) => ({ labels: { kind }, value }));
  });
  addGauge('cluster_domain_info', 'Each cluster domain, and where it was found.', ['domain', 'source'], () => {
    const { domains = [], domainSource: source = '' } = status.snapshot?.manifest.facts ?? {};
    return domains.map((domain) => ({ labels: { domain, source }, value: 1 }));
  });

  const lastSuccess = new Gauge(
    named('last_success_timestamp_seconds', 'When the Worker last took a push or heartbeat.'),
  );
  const duration = new Histogram(named('push_duration_seconds', 'How long pushes and heartbeats take.'));
  const bytes = new Counter(named('push_bytes_total', 'Request bytes sent to the Worker, compressed.'));
  const errors = new Counter({ ...named('errors_total', 'Failed calls, by who was called.'), labelNames: ['source'] });
  for (const source of ['kubernetes', 'worker']) errors.inc({ source }, 0);
  status.onError = (source) => errors.inc({ source });
  status.onPush = ({ bytesSent }, seconds) => {
    lastSuccess.setToCurrentTime();
    duration.observe(seconds);
    bytes.inc(bytesSent);
  };
  return registry;
}
