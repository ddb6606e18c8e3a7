import type { Command } from 'commander';
import { stringify } from 'yaml';
import { validated } from '../../config/config-file.ts';
import { clusterId, label } from '../../config/fields.ts';
import { resolverConfig } from '../../config/resolver.ts';
import { KubeClient } from '../../exporter/kube/client.ts';
import { requireConnection, type Where } from '../../exporter/kube/connection.ts';
import { withKubeOptions } from '../cluster-options.ts';
import { checkedBy, command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';

interface IdentityOptions extends Where, OutputOption {
  cluster: string;
  namespace: string;
  serviceAccount: string;
}

export function addIdentity(program: Command): void {
  withKubeOptions(
    command(
      program,
      'identity',
      "Print the clusterIdentities entry that lets a cluster's exporter push with its ServiceAccount token.",
      'kubedoh identity --cluster east --kubeconfig east.kubeconfig',
    ),
  )
    .requiredOption('--cluster <id>', "the cluster's id in the fleet", checkedBy(clusterId, '--cluster'))
    .option('--namespace <name>', 'where the Helm chart is installed', checkedBy(label, '--namespace'), 'kubedoh')
    .option('--service-account <name>', "the exporter's ServiceAccount: <release>-exporter", 'kubedoh-exporter')
    .addOption(outputOption('yaml'))
    .action(async (options: IdentityOptions) => {
      const client = new KubeClient(await requireConnection(options), { attempts: 4 });
      const { issuer } = await client.json<{ issuer: string }>('/.well-known/openid-configuration');
      // The keys go inline, because the Worker usually cannot reach a cluster's own issuer.
      const jwks = await client.json('/openid/v1/jwks');
      const subject = `system:serviceaccount:${options.namespace}:${options.serviceAccount}`;
      const entries = [{ cluster: options.cluster, issuer, subject, jwks }];
      const clusterIdentities = validated(resolverConfig.shape.clusterIdentities, entries, "the cluster's issuer");
      print(options, clusterIdentities[0], () => stringify({ clusterIdentities }, { lineWidth: 0 }).trimEnd());
    });
}
