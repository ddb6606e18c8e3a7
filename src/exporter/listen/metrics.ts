import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { VERSION } from '../../base/version.ts';
import type { WatchStatus } from '../watch-status.ts';

/** Builds the exporter's metrics, and hooks them to the watcher's status. */
export function exporterMetrics(cluster: string, status: WatchStatus): Registry {
  const registry = new Registry();
  registry.setDefaultLabels({ cluster });
  const named = (name: string, help: string) => ({ name: `kubedoh_exporter_${name}`, help, registers: [registry] });
  const computed = (
    name: string,
    help: string,
    samples: () => [Record<string, string>, number][],
    labelNames: string[] = [],
  ): void => {
    const gauge: Gauge = new Gauge({
      ...named(name, help),
      labelNames,
      collect: () => {
        gauge.reset();
        for (const [labels, value] of samples()) gauge.set(labels, value);
      },
    });
  };

  computed('build_info', 'The release that is running.', () => [[{ version: VERSION }, 1]], ['version']);
  computed('watches_live', '1 while every watch is current.', () => [[{}, Number(status.live)]]);
  computed('leader', '1 while this watcher holds the lease.', () => [[{}, Number(status.leading)]]);
  computed('resident_memory_bytes', "The process's resident memory.", () => [[{}, process.memoryUsage.rss()]]);
  computed(
    'objects',
    'Objects in the snapshot.',
    () => Object.entries(status.snapshot?.manifest.counts ?? {}).map(([kind, count]) => [{ kind }, count]),
    ['kind'],
  );
  computed(
    'cluster_domain_info',
    'Each cluster domain, and where it was found.',
    () => {
      const { domains = [], domainSource: source = '' } = status.snapshot?.manifest.facts ?? {};
      return domains.map((domain) => [{ domain, source }, 1]);
    },
    ['domain', 'source'],
  );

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
