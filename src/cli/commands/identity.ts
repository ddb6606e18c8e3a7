import type { Command } from 'commander';
import { stringify } from 'yaml';
import { Failure } from '../../base/errors.ts';
import { validated } from '../../config/config-file.ts';
import { clusterId, label } from '../../config/fields.ts';
import { resolverConfig } from '../../config/resolver.ts';
import { unfetchableUrlWarnings } from '../../config/urls.ts';
import { KubeClient } from '../../kube/client.ts';
import { requireConnection, type Where } from '../../kube/connection.ts';
import { tell } from '../../node/terminal.ts';
import { withKubeOptions } from '../cluster-options.ts';
import { checkedBy, command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';
import { DISCOVERY_PATH, type Discovery, publicKeysUrl } from '../public-keys-url.ts';
import { signingKeys } from '../signing-keys.ts';

interface IdentityOptions extends Where, OutputOption {
  cluster: string;
  namespace: string;
  serviceAccount: string;
  proxyServiceAccount?: string;
  jwksUri?: boolean;
}

const ROTATION_WARNING =
  "these are today's keys, and its tokens will be refused once the cluster signs with a new one. EKS rotates its keys " +
  'every seven days. Where the issuer is public, as on EKS, GKE and AKS, use --jwks-uri and the Worker follows them';

/** The chart makes a ServiceAccount for the proxy, beside the exporter's, only while the proxy is enabled. */
async function installedProxyAccount(client: KubeClient, options: IdentityOptions): Promise<string | undefined> {
  const release = /^(.+)-exporter$/.exec(options.serviceAccount)?.[1];
  if (!release) return undefined;
  const name = `${release}-proxy`;
  const path = `/api/v1/namespaces/${options.namespace}/serviceaccounts/${encodeURIComponent(name)}`;
  return (await client.optional(path, 403, 404)) ? name : undefined;
}

async function printIdentity(options: IdentityOptions): Promise<void> {
  const connection = await requireConnection(options);
  const client = new KubeClient(connection, { attempts: 4 });
  const discovery = await client.json<Discovery>(DISCOVERY_PATH);
  // The keys go inline by default, because the Worker cannot reach the issuer that most clusters have.
  const findUrl = publicKeysUrl(discovery, connection.server);
  const url = await (options.jwksUri ? findUrl : findUrl.catch(() => undefined));
  const { jwks, jwksUri } = await signingKeys(client, `${options.namespace}/${options.serviceAccount}`, url);
  if (options.jwksUri && !jwksUri) {
    throw new Failure(`the cluster's tokens are signed by none of the keys at ${url}: leave out --jwks-uri`);
  }
  const keys = options.jwksUri ? { jwksUri } : { jwks };
  const subjectOf = (account: string): string => `system:serviceaccount:${options.namespace}:${account}`;
  const proxyAccount = options.proxyServiceAccount ?? (await installedProxyAccount(client, options));
  if (proxyAccount === options.serviceAccount) {
    throw new Failure("--proxy-service-account is the exporter's, which may push: give the proxy one of its own");
  }
  const entry = {
    cluster: options.cluster,
    issuer: discovery.issuer,
    subject: subjectOf(options.serviceAccount),
    ...(proxyAccount && { proxySubject: subjectOf(proxyAccount), proxyRole: 'replica' }),
    ...keys,
  };
  const clusterIdentities = validated(resolverConfig.shape.clusterIdentities, [entry], "the cluster's issuer");
  print(options, clusterIdentities[0], () => stringify({ clusterIdentities }, { lineWidth: 0 }).trimEnd());

  const warnings = options.jwksUri ? unfetchableUrlWarnings({ upstreams: [], clusterIdentities }) : [ROTATION_WARNING];
  for (const warning of warnings) tell(`warning: ${warning}`);
}

export function addIdentity(program: Command): void {
  withKubeOptions(
    command(
      program,
      'identity',
      "Print the clusterIdentities entry that lets a cluster's exporter push, and its proxy keep a replica, with no secret.",
      'kubedoh identity --cluster east --kubeconfig east.kubeconfig',
      'kubedoh identity --cluster east --jwks-uri',
    ),
  )
    .requiredOption('--cluster <id>', "the cluster's id in the fleet", checkedBy(clusterId, '--cluster'))
    .option('--namespace <name>', 'where the Helm chart is installed', checkedBy(label, '--namespace'), 'kubedoh')
    .option('--service-account <name>', "the exporter's ServiceAccount: <release>-exporter", 'kubedoh-exporter')
    .option('--proxy-service-account <name>', "the proxy's ServiceAccount (default: <release>-proxy, if it exists)")
    .option('--jwks-uri', "print the issuer's public URL in place of its keys, so that the Worker follows rotations")
    .addOption(outputOption('yaml'))
    .action(printIdentity);
}
