import { type Command, Option } from 'commander';
import { validated } from '../../config/config-file.ts';
import { clusterId, duration, label } from '../../config/fields.ts';
import { withKubeOptions } from '../cluster-options.ts';
import { checkedBy, command } from '../options.ts';
import { withWorkerOptions } from '../worker-options.ts';

/** The chart cuts a longer name short, and the release could then not be told from its ServiceAccount. */
const releaseName = label.max(42);

function withReleaseOptions(subcommand: Command): Command {
  return withKubeOptions(withWorkerOptions(subcommand))
    .option('--namespace <name>', "the Helm release's namespace (default: kubedoh)", checkedBy(label, '--namespace'))
    .option('--release <name>', "the Helm release's name (default: kubedoh)", checkedBy(releaseName, '--release'));
}

export function addJoinAndLeave(clusters: Command): void {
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
  withReleaseOptions(leave).action(async (id: string, options) => {
    await (await import('../join/leave.ts')).leave(validated(clusterId, id, 'the cluster id'), options);
  });
}
