import { stringify } from 'yaml';
import { Failure, messageOf } from '../../base/errors.ts';
import { parseDuration } from '../../base/time.ts';
import { withoutFinalSlash } from '../../config/fields.ts';
import { KubeClient } from '../../kube/client.ts';
import { findConnection } from '../../kube/connection.ts';
import { tell } from '../../node/terminal.ts';
import { type WorkerAccess, WorkerClient } from '../../node/worker-client.ts';
import type { YesOption } from '../losses.ts';
import { lastNamesOf, requireConsent } from '../losses.ts';
import { type WorkerOptions, workerAccess } from '../options.ts';
import { proxyAddressCommand, startJob, waitForPush } from './first-push.ts';
import { clustersCommand, install, installedValues, kubectlCommand, objectName, render, uninstall } from './helm.ts';
import { type Membership, type ReleaseOptions, readMembership, registerIdentity, releaseOf } from './membership.ts';
import { chartAndValues, type ValueOptions } from './values.ts';

interface JoinOptions extends WorkerOptions, ReleaseOptions, ValueOptions {
  wait: boolean;
  timeout: string;
  dryRun?: boolean;
  identityOnly?: boolean;
}

async function kubeVersionOf(kube: KubeClient): Promise<string> {
  return (await kube.json<{ gitVersion: string }>('/version')).gitVersion;
}

/** Prints the manifests. It does not ask the Worker, and reads the cluster only if there is a kubeconfig. */
async function printManifests(id: string, worker: WorkerAccess, options: JoinOptions): Promise<void> {
  const release = releaseOf(options);
  const connection = await findConnection(options);
  const kubeVersion = connection && (await kubeVersionOf(new KubeClient(connection)));
  const installed = connection && installedValues(release);
  const { chart, values } = await chartAndValues({ id, release, installed, worker }, options);
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: release.namespace } };
  process.stdout.write(stringify(namespace) + render(release, chart, values, kubeVersion));

  const register = ['join', id, '--identity-only'];
  for (const flag of ['namespace', 'release'] as const) {
    if (options[flag]) register.push(`--${flag}`, options[flag]);
  }
  if (values.proxy?.enabled) register.push('--proxy');
  if (values.nameserver?.enabled) register.push('--nameserver');
  tell('Nothing was changed. The Worker accepts these pods once you register their identity:');
  tell(`  ${clustersCommand(release, ...register)}`);
}

/** Gives the API server's own name. The zone's version stands in, since it answers whatever the cluster exports. */
async function nameToTry({ id, worker }: Membership): Promise<string> {
  const { fleetDomain } = await worker.call('clientInfo');
  const zone = `${id}.${fleetDomain}`;
  const usual = `kubernetes.default.svc.${zone}`;
  const { names } = await worker.call('listServices', { cluster: id, search: usual });
  return names.some(({ name }) => name === usual) ? usual : `dns-version.${zone} TXT`;
}

async function installAndWait(membership: Membership, worker: WorkerAccess, options: JoinOptions): Promise<void> {
  const { id, release, fleet, kube } = membership;
  const installed = installedValues(release);
  const { chart, values } = await chartAndValues({ id, release, installed, worker, fleet }, options);
  // Values that the chart refuses are found here, before anything has changed.
  render(release, chart, values, await kubeVersionOf(kube));

  // The identity goes first, so that an id which is taken installs nothing, and the first push is not refused.
  // The name server runs as the proxy's ServiceAccount, and cannot do without the role replica.
  const hasNameServer = values.nameserver?.enabled === true;
  const proxy = {
    hasProxy: hasNameServer || values.proxy?.enabled === true,
    isProxyAskedFor: hasNameServer || options.proxy === true,
  };
  const { areKeysProven, notice } = await registerIdentity(membership, proxy);
  tell(notice);
  try {
    install(release, chart, values);
  } catch (error) {
    throw new Failure(`${messageOf(error)}\nThe identity stays registered. Join again once that is put right.`);
  }
  // The exporter's own ServiceAccount exists now, and can give a token to try the keys on.
  if (!areKeysProven) await registerIdentity(membership, proxy);
  tell(
    `${installed ? 'Upgraded' : 'Installed'} the Helm release ${release.name} in the namespace ${release.namespace}.`,
  );
  if (values.proxy?.enabled) {
    tell("To send pods' queries to the proxy, add what this prints to CoreDNS's config:");
    tell(`  kubedoh client-config coredns --cluster ${id} --forwarder "$(${proxyAddressCommand(release)})"`);
  }
  if (hasNameServer) {
    tell("Give the name server's address an A record, and list that name under the zone's delegation. This shows it:");
    tell(`  ${kubectlCommand(release, 'get', 'service', objectName(release, 'nameserver'))}`);
  }
  if (!options.wait) return tell(`To see whether it has pushed, run: kubedoh clusters show ${id}`);

  if (values.mode === 'cron') await startJob(membership);
  tell(`Waiting up to ${options.timeout} for ${id} to push.`);
  const { revision } = await waitForPush(membership, parseDuration(options.timeout));
  tell(`${id} has pushed revision ${revision}. Try:`);
  console.log(`  kubedoh query ${await nameToTry(membership)}`);
}

export async function join(id: string, options: JoinOptions): Promise<void> {
  const worker = await workerAccess(options);
  if (options.dryRun) return printManifests(id, worker, options);
  const membership = await readMembership(id, new WorkerClient(worker), options);
  if (!options.identityOnly) return installAndWait(membership, worker, options);
  const isProxyAskedFor = options.proxy === true || options.nameserver === true;
  const hasProxy = isProxyAskedFor || (options.proxy ?? membership.joined?.proxySubject !== undefined);
  tell((await registerIdentity(membership, { hasProxy, isProxyAskedFor })).notice);
}

/** Undoes `join`. A kubeconfig or URL that points at the wrong place must delete nothing. */
export async function leave(id: string, options: WorkerOptions & ReleaseOptions & YesOption): Promise<void> {
  const access = await workerAccess(options);
  const { worker, uid, release, fleet, joined } = await readMembership(id, new WorkerClient(access), options);
  const installed = installedValues(release);
  // Around a rebuild, the identity and the last push can be of different clusters.
  const records = [joined, fleet.find((cluster) => cluster.id === id)].filter((record) => record !== undefined);
  const isRecorded = records.some((record) => record.uid === uid);
  const isAnotherClusters = records.some((record) => record.uid !== null && record.uid !== uid);
  const where = `${release.namespace}/${release.name}`;

  const otherWay = `Check --kubeconfig and --context. If that cluster is gone, run: kubedoh clusters remove ${id}`;
  if (installed && installed.cluster !== id) {
    throw new Failure(`the release ${where} exports this cluster as ${installed.cluster}, not ${id}. ${otherWay}`);
  }
  if (!installed && records.length === 0)
    throw new Failure(`there is no cluster ${id}, and no release ${where}: nothing to undo`);
  if (!installed && !isRecorded) throw new Failure(`this cluster is not known to be ${id}. ${otherWay}`);
  const isThisClustersWorker = isRecorded || installed?.url === withoutFinalSlash(access.url);
  if (!isThisClustersWorker) {
    throw new Failure(`the release ${where} pushes to another Worker: give --url ${installed?.url}`);
  }

  await requireConsent(options, isAnotherClusters ? [] : await lastNamesOf(worker, id));
  if (installed) {
    uninstall(release);
    tell(`Uninstalled the Helm release ${where}. Its namespace stays.`);
  } else {
    tell(`note: there is no Helm release ${where}. If something else runs the exporter, stop it there.`);
  }
  if (installed?.proxy?.enabled) {
    tell("warning: if CoreDNS's config forwards to this release, take that out.");
  }
  if (installed?.nameserver?.enabled) {
    tell("warning: take this release's name server out of each delegation, in the config and at your DNS provider.");
  }
  if (isAnotherClusters)
    return tell(
      `Another cluster has the id too, so its names stay. To delete them, run: kubedoh clusters remove ${id}`,
    );
  if (records.length > 0) await worker.call('removeCluster', { cluster: id });
  tell(`${id} has left. Its names and identity are removed.`);
}
