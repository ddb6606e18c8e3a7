import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Command } from 'commander';
import type { Head } from '../../api/push.ts';
import { Failure } from '../../base/errors.ts';
import { systemClock } from '../../base/time.ts';
import { intervalMsOf } from '../../config/exporter.ts';
import type { ReadOptions } from '../../exporter/access.ts';
import { sourceNames } from '../../exporter/kinds/index.ts';
import { THROTTLED_ATTEMPTS } from '../../exporter/listing.ts';
import { askInTurn, LookUps } from '../../exporter/look-ups.ts';
import type { Snapshot } from '../../exporter/model.ts';
import { clusterReader, exportOnce, fileReader } from '../../exporter/once.ts';
import { type Pushed, Pusher, warnOfOlderWorker } from '../../exporter/push.ts';
import { withStoredSettings } from '../../exporter/stored-settings.ts';
import { watch } from '../../exporter/watch.ts';
import type { WatchStatus } from '../../exporter/watch-session.ts';
import { KubeClient } from '../../kube/client.ts';
import { requireConnection } from '../../kube/connection.ts';
import type { Retries } from '../../node/http.ts';
import type { ServerAddress } from '../../node/plain-dns.ts';
import { keepHeapSmall, keepHeapSmallest, stopSignal } from '../../node/process.ts';
import { createLog, plainLog } from '../../node/terminal.ts';
import { WorkerClient } from '../../node/worker-client.ts';
import { shownCounts } from '../../snapshot/manifest.ts';
import { domainSourcesOf, realZoneResolvers, withDomainOptions } from '../cluster-options.ts';
import { type ExportOptions, exporterConfigOf } from '../export-config.ts';
import { command, outputOption, withWorkerOptions, workerAccess } from '../options.ts';
import { counted, print } from '../output.ts';

/** These attempts take about 15 s, which is enough because a cron job gets another turn soon. */
const ATTEMPTS = 7;
const MAX_WARNINGS_LOGGED = 20;

type Setup = ReadOptions & { config: { cluster: string }; resolvers: ServerAddress[] };

function lookUpsThrough(pusher: Pusher, { resolvers, log }: Setup, stop: AbortSignal): LookUps {
  return new LookUps({ pusher, ask: askInTurn(resolvers), clock: systemClock, log, stop });
}

function outcomeText({ shards, bytes }: Snapshot, pushed: Pushed | undefined): string {
  if (!pushed) return `Dry run: nothing was sent. The snapshot is ${bytes} bytes in ${shards.length} shards.`;
  const { changed, revision, shardsSent, bytesSent } = pushed;
  if (!changed) return `Unchanged at revision ${revision}: sent a heartbeat.`;
  return `Pushed revision ${revision}: sent ${shardsSent} of ${shards.length} shards, ${bytesSent} bytes.`;
}

function report(options: ExportOptions, { config, log }: Setup, snapshot: Snapshot, pushed?: Pushed): void {
  const { facts } = snapshot.manifest;
  const warnings = snapshot.manifest.warnings.map(({ object, message }) => ({ object, message }));
  const { warnings: warningCount = 0, ...counts } = shownCounts(snapshot.manifest);
  log.progress('');
  for (const { object, message } of warnings.slice(0, MAX_WARNINGS_LOGGED)) log.warn(`${object}: ${message}`);
  if (warningCount > MAX_WARNINGS_LOGGED) log.warn(`and ${warningCount - MAX_WARNINGS_LOGGED} more`);

  const size = { manifest: snapshot.blob.hash, shards: snapshot.shards.length, bytes: snapshot.bytes };
  const places = facts.places.map(({ zone, region }) => [region, zone].filter(Boolean).join('/')).join(', ');
  print(options, { cluster: config.cluster, ...facts, counts, warnings, ...size, ...pushed }, () =>
    [
      `Found in ${config.cluster}: ${counted(counts)}.`,
      `Domain ${facts.domains.join(', ')} (${facts.domainSource}); ${places ? `in ${places}` : 'no zone or region known'}.`,
      outcomeText(snapshot, pushed),
    ].join('\n'),
  );
}

async function runOnce(options: ExportOptions, setup: Setup): Promise<void> {
  const { config, log } = setup;
  const access = options.dryRun ? undefined : await workerAccess(options, config);
  const retries: Retries = {
    attempts: ATTEMPTS,
    onRetry: ({ message }, waitMs) => log.warn(`${message}; trying again in ${(waitMs / 1000).toFixed(1)} s`),
  };
  const fromFiles = options.fromFile && (await fileReader(options.fromFile, setup));
  // From here on a signal ends a listing, but lets a push finish.
  const signal = stopSignal();
  const readAsGiven =
    fromFiles ??
    clusterReader(
      new KubeClient(await requireConnection(options), { ...retries, throttledAttempts: THROTTLED_ATTEMPTS, signal }),
      setup,
    );
  const read = async (head?: Head): Promise<Snapshot> => withStoredSettings(await readAsGiven(head), head, setup);
  try {
    if (!access) return report(options, setup, await read());
    const pusher = new Pusher(new WorkerClient(access, { ...retries, signal }), {
      cluster: config.cluster,
      intervalMs: intervalMsOf(config),
      keepsInterval: config.interval === undefined,
      force: options.force,
      looksUp: setup.resolvers.length > 0,
      onProgress: (sent, total) => log.progress(`Sending shards: ${sent} of ${total}`),
    });
    await warnOfOlderWorker(access, log);
    const { snapshot, pushed } = await exportOnce(read, pusher, log);
    report(options, setup, snapshot, pushed);
    if (pushed.hasLookUps) await lookUpsThrough(pusher, setup, signal).catchUp();
  } catch (error) {
    throw signal.aborted ? new Failure('stopped by a signal before the push was done') : error;
  }
}

/** Names this watcher in its lease. The random part tells apart two watchers on one host. */
function watcherName(): string {
  const host = hostname().replace(/[^-\w.]/g, '');
  return `${host.slice(0, 100)}_${randomBytes(4).toString('hex')}`;
}

async function runWatch(options: ExportOptions, setup: Setup): Promise<void> {
  const { config, log } = setup;
  const stop = stopSignal();
  const access = await workerAccess(options, config);
  const connection = await requireConnection(options, log);
  const pusher = new Pusher(new WorkerClient(access), {
    cluster: config.cluster,
    intervalMs: intervalMsOf(config),
    force: options.force,
    holder: watcherName(),
    looksUp: setup.resolvers.length > 0,
  });
  const status: WatchStatus = { live: false, leading: false, accepted: false };
  if (config.listen) {
    const { listen } = await import('../../exporter/listen/server.ts');
    await listen({ ...config, url: access.url }, new KubeClient(connection), status, log);
  }
  const lookUps = lookUpsThrough(pusher, setup, stop);
  await warnOfOlderWorker(access, log);
  await watch({ ...setup, connection, pusher, lookUps, status, stop });
}

async function runExport(options: ExportOptions): Promise<void> {
  const config = await exporterConfigOf(options);
  const setup: Setup = {
    config,
    force: options.force,
    domainSources: await domainSourcesOf(options, config.domains),
    resolvers: await realZoneResolvers(options, config.realZoneResolver),
    log: config.watch && !options.dryRun ? createLog() : plainLog(),
  };
  if (options.validateConfig) return print(options, config, () => 'The configuration is valid.');
  if (config.watch) keepHeapSmall();
  else keepHeapSmallest();
  if (config.watch && !options.dryRun) return runWatch(options, setup);
  if (config.listen && !options.dryRun) setup.log.warn('listen is ignored without --watch');
  return runOnce(options, setup);
}

export function addExport(program: Command): void {
  const exporter = command(
    program,
    'export',
    "Push a cluster's services and pods: once, or with --watch as they change.",
    'kubedoh export --cluster east --kubeconfig ~/.kube/config',
    'kubectl get namespaces,nodes,services,endpointslices,pods,ingresses -A -o json | kubedoh export --cluster east --from-file -',
  ).option('--cluster <id>', "the cluster's id in the fleet");
  withWorkerOptions(withDomainOptions(exporter))
    .option('--from-file <file...>', 'read what kubectl get -o json or -o yaml printed; - is stdin')
    .option('--watch', 'keep running, and push each change')
    .option('--no-watch', 'push once, whatever the config file says')
    .option('--interval <duration>', 'how often it promises to report (default: 5m, or 15s with --watch)')
    .option('--min-push-interval <duration>', 'the least time between two pushes when watching (default: 2s)')
    .option('--zone <zone>', "the cloud zone (default: the nodes')")
    .option('--region <region>', "the cloud region (default: the nodes')")
    .option('--network <name>', 'clusters on one network reach each other (default: as stored, or one of its own)')
    .option('--routable <what>', 'what others on the network can reach: pods (default) or services')
    .option('--pods <mode>', 'pod names: verified (default), insecure or disabled')
    .option('--ttl <seconds>', "the TTL of the cluster's own names (default: 30)")
    .option('--namespaces <name...>', 'export these namespaces only')
    .option('--exclude-namespaces <name...>', 'leave these namespaces out')
    .option('--label-selector <selector>', 'export only the Services that match')
    .option('--sources <source...>', `where hostnames come from (default: ${sourceNames.element.options.join()})`)
    .option('--ingress-classes <name...>', 'take hostnames from Ingresses of these classes only')
    .option('--gateway-classes <name...>', 'take hostnames from Gateways of these classes only')
    .option('--annotation-prefix <prefix>', "read external-dns's annotations under this prefix, in place of its own")
    .option('--real-zone-resolver <ip:port>', "look new hostnames up here (default: in a pod, the pod's resolver)")
    .option('--listen <host:port>', 'with --watch: serve health checks and metrics over HTTPS')
    .option('--tls-cert <file>', 'the certificate for --listen (default: a generated one)')
    .option('--tls-key <file>', 'its key')
    .option('--profiling', 'serve /debug/pprof/profile and /debug/pprof/heap')
    .option('--config <file>', 'an ExporterConfiguration; flags override it')
    .option('--validate-config', 'check the file, environment and flags, and exit')
    .option('--dry-run', 'read the cluster, but send nothing')
    .option('--force', 'push even if that drops most names, lacks a kind, or is narrower than a watcher')
    .addOption(outputOption())
    .action(runExport);
}
