import { type Command, Option } from 'commander';
import type { ClusterDetail, ClusterSummary } from '../../api/admin.ts';
import { drainWarningsFor } from '../../api/names.ts';
import { printableLine } from '../../base/quoting.ts';
import { exactDuration } from '../../base/time.ts';
import { validated } from '../../config/config-file.ts';
import { clusterId, duration, label } from '../../config/fields.ts';
import { tell } from '../../node/terminal.ts';
import { withKubeOptions } from '../cluster-options.ts';
import type { DryRunOptions } from '../drains.ts';
import {
  type DrainOptions,
  drainRequestOf,
  drainText,
  printRehearsal,
  warnOfFailingOpen,
  withDrainOptions,
  withDryRun,
} from '../drains.ts';
import type { YesOption } from '../losses.ts';
import { lastNamesOf, requireConsent, yesOption } from '../losses.ts';
import {
  checkedBy,
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerClient,
} from '../options.ts';
import { ago, columns, counted, print } from '../output.ts';
import { allNames } from './names.ts';

/** The chart cuts a longer name short, and the release could then not be told from its ServiceAccount. */
const releaseName = label.max(42);

function withReleaseOptions(subcommand: Command): Command {
  return withKubeOptions(withWorkerOptions(subcommand))
    .option('--namespace <name>', "the Helm release's namespace (default: kubedoh)", checkedBy(label, '--namespace'))
    .option('--release <name>', "the Helm release's name (default: kubedoh)", checkedBy(releaseName, '--release'));
}

function addJoinAndLeave(clusters: Command): void {
  const join = command(
    clusters,
    'join <id>',
    "Register a cluster's identity, install or upgrade the chart with Helm, and wait for a push.",
    'kubedoh clusters join east --context east',
    'kubedoh clusters join west --network eu --proxy --dry-run > kubedoh.yaml',
  );
  const identityOnly = new Option('--identity-only', 'register the identity, and install nothing');
  withReleaseOptions(join)
    .option('--network <name>', 'shared by clusters whose pods reach each other', checkedBy(label, '--network'))
    .addOption(new Option('--mode <mode>', 'push each change, or on a schedule').choices(['watch', 'cron']))
    .option('--proxy', "run kubedoh proxy too, for the cluster's pods")
    .option('--no-proxy', 'stop running the proxy')
    .option('--nameserver', 'run kubedoh nameserver too, behind a LoadBalancer Service')
    .option('--no-nameserver', 'stop running the name server')
    .option('--image <image>', 'run this image in place of the bundle')
    .option('--values <file>', "more of the chart's values, as YAML")
    .option('--no-wait', 'do not wait for a push')
    .option('--timeout <duration>', 'how long to wait for a push', checkedBy(duration('1s', '24h'), '--timeout'), '3m')
    .option('--dry-run', 'print the manifests, and change nothing')
    .addOption(identityOnly.conflicts(['dryRun', 'network', 'mode', 'image', 'values']))
    .action(async (id: string, options) => {
      await (await import('../join/join.ts')).join(validated(clusterId, id, 'the cluster id'), options);
    });

  const leave = command(
    clusters,
    'leave <id>',
    "Uninstall the chart, and delete the cluster's names and identity.",
    'kubedoh clusters leave east --context east',
  );
  withReleaseOptions(leave)
    .addOption(yesOption())
    .action(async (id: string, options) => {
      await (await import('../join/join.ts')).leave(validated(clusterId, id, 'the cluster id'), options);
    });
}

/** Each of these subcommands makes one request about one cluster. */
const ACTIONS = {
  undrain: {
    operation: 'undrainCluster',
    description: 'Let a drained cluster back into shared names.',
    outcome: 'is no longer drained',
  },
  adopt: {
    operation: 'adoptCluster',
    description: 'Let a rebuilt cluster take over an id, within 24 hours.',
    outcome: 'will accept a push from a rebuilt cluster',
  },
} as const;

/** The field `state` has room for only one word, and a drain must not hide that a cluster has gone silent. */
function stateText({ state, drained, stale }: ClusterSummary): string {
  return drained && stale ? 'drained and stale' : state;
}

function table(clusters: ClusterSummary[]): string {
  if (clusters.length === 0)
    return 'No cluster has pushed yet. Add one with kubedoh clusters join ID, or with: kubedoh export --cluster ID';
  const rows = clusters.map((cluster) => {
    const { id, revision, region, zones, counts, lastContact, warningCount } = cluster;
    return [
      id,
      stateText(cluster),
      revision,
      region,
      zones.join(',') || null,
      counts.services,
      ago(lastContact),
      warningCount,
    ];
  });
  return columns([['ID', 'STATE', 'REVISION', 'REGION', 'ZONES', 'SERVICES', 'LAST CONTACT', 'WARNINGS'], ...rows]);
}

function details(cluster: ClusterDetail): string {
  const { warnings, warningCount, drain, drainedNames } = cluster;
  const facts = columns([
    ['Cluster:', cluster.id],
    ['State:', stateText(cluster)],
    ...(drain ? [['Drained:', drainText(drain)]] : []),
    ...drainedNames.map((each) => ['Drained name:', `${each.name}, ${drainText(each)}`]),
    [
      'Revision:',
      `${cluster.revision}, changed ${ago(cluster.changedAt)}; in KV: ${cluster.checkpointRevision ?? 'none yet'}`,
    ],
    ['Last contact:', `${ago(cluster.lastContact)}; promised every ${exactDuration(cluster.intervalSeconds * 1000)}`],
    ['Last refusal:', cluster.lastRefusal && `${ago(cluster.lastRefusal.time)}: ${cluster.lastRefusal.cause}`],
    ['Watcher:', cluster.watcher],
    ['Domains:', `${cluster.domains.join(', ')} (from ${cluster.domainSource})`],
    ['Region:', cluster.region],
    ['Zones:', cluster.zones.join(', ') || null],
    ['Network:', `${cluster.network}, with routable ${cluster.routable}`],
    ['Pod names:', cluster.pods],
    ['UID:', cluster.uid],
    ['Holds:', counted(cluster.counts)],
    ...cluster.neverReached.map((probe) => ['Never reached:', probe]),
    ...cluster.badCertificates.map(({ probe, cause }) => ['Bad certificate:', `${probe} (${cause})`]),
    ['Warnings:', warningCount],
  ]);
  const more = warningCount > warnings.length ? [`  and ${warningCount - warnings.length} more`] : [];
  return [facts, ...warnings.map(({ object, message }) => printableLine(`  ${object}: ${message}`)), ...more].join(
    '\n',
  );
}

function checkedId(id: string): string {
  return validated(clusterId, id, 'the cluster id');
}

async function drainCluster(id: string, options: WorkerOptions & DrainOptions): Promise<void> {
  const cluster = checkedId(id);
  const client = await workerClient(options);
  if (options.dryRun) return printRehearsal(client, { cluster, action: 'drain' }, options);
  await client.call('drainCluster', { cluster, ...drainRequestOf(options) });
  tell(`${id} is drained${options.for ? ` for ${options.for}` : ''}.`);
  // The drain has been made, so a list that cannot be read must not make the command fail.
  const names = await allNames(client, { cluster: id }).catch(() => []);
  warnOfFailingOpen(drainWarningsFor(cluster, names));
}

async function removeCluster(id: string, options: WorkerOptions & YesOption & DryRunOptions): Promise<void> {
  const cluster = checkedId(id);
  const client = await workerClient(options);
  if (options.dryRun) return printRehearsal(client, { cluster, action: 'remove' }, options);
  const isReporting = (await client.call('listClusters')).some((each) => each.id === cluster && !each.stale);
  const losses = isReporting
    ? [`${id} is still reporting, and all of its names would be deleted`, ...(await lastNamesOf(client, cluster))]
    : [];
  await requireConsent(options, losses);
  await client.call('removeCluster', { cluster });
  tell(`${id} is removed. Stop its exporter, or it will come back.`);
}

export function addClusters(program: Command): void {
  const clusters = command(program, 'clusters', 'List, inspect and manage clusters.', 'kubedoh clusters list');
  withWorkerOptions(command(clusters, 'list', 'List the clusters.', 'kubedoh clusters list -o json'))
    .addOption(outputOption())
    .action(async (options: WorkerOptions & OutputOption) => {
      const client = await workerClient(options);
      print(options, await client.call('listClusters'), table);
    });

  withWorkerOptions(
    command(clusters, 'show <id>', 'Show a cluster, with its warnings and conflicts.', 'kubedoh clusters show east'),
  )
    .addOption(outputOption())
    .action(async (id: string, options: WorkerOptions & OutputOption) => {
      const client = await workerClient(options);
      print(options, await client.call('showCluster', { cluster: checkedId(id) }), details);
    });

  addJoinAndLeave(clusters);

  const drain = command(
    clusters,
    'drain <id>',
    'Leave a cluster out of shared names. Its own names keep answering.',
    "kubedoh clusters drain east --reason 'node upgrade' --for 2h",
  );
  withDrainOptions(withWorkerOptions(drain)).action(drainCluster);

  const description = 'Delete a cluster, its identity and all of its names.';
  const remove = command(clusters, 'remove <id>', description, 'kubedoh clusters remove east');
  withDryRun(withWorkerOptions(remove)).addOption(yesOption()).action(removeCluster);

  for (const [action, { operation, description, outcome }] of Object.entries(ACTIONS)) {
    withWorkerOptions(command(clusters, `${action} <id>`, description, `kubedoh clusters ${action} east`)).action(
      async (id: string, options: WorkerOptions) => {
        const client = await workerClient(options);
        await client.call(operation, { cluster: checkedId(id) });
        tell(`${id} ${outcome}.`);
      },
    );
  }
}
