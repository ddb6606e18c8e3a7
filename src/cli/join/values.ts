// Decides the chart's values: those of the existing release, overlaid with what the command line gives.

import type { ClusterSummary } from '../../api/admin.ts';
import { isMap, parseDocuments } from '../../base/documents.ts';
import { Failure, UsageError } from '../../base/errors.ts';
import { withoutFinalSlash } from '../../config/fields.ts';
import { isLoopbackHost } from '../../dns/address.ts';
import { ownNetworkNotice } from '../../exporter/stored-settings.ts';
import { asUsageError, readText } from '../../node/files.ts';
import { tell } from '../../node/terminal.ts';
import type { WorkerAccess } from '../../node/worker-client.ts';
import { ownNetworkOf } from '../../snapshot/manifest.ts';
import type { ChartValues } from './helm.ts';
import { chartFor, clustersCommand, type Release } from './helm.ts';

export interface ValueOptions {
  network?: string;
  mode?: string;
  proxy?: boolean;
  nameserver?: boolean;
  image?: string;
  values?: string;
}

interface Situation {
  id: string;
  release: Release;
  installed: ChartValues | undefined;
  worker: WorkerAccess;
  /** The clusters that have pushed, if the Worker was asked. */
  fleet?: ClusterSummary[];
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Merges as Helm does: maps key by key, and anything else by replacing it. */
function overlaid(base: unknown, given: unknown): unknown {
  if (given === undefined) return base;
  if (!isMap(base) || !isMap(given)) return given;
  const changed = Object.entries(given).map(([key, value]) => [key, overlaid(base[key], value)]);
  return { ...base, ...Object.fromEntries(changed) };
}

async function valuesInFile(file: string | undefined): Promise<ChartValues> {
  if (file === undefined) return {};
  const [values, ...more] = await readText(file)
    .then((text) => parseDocuments(text, file))
    .catch(asUsageError);
  if (more.length > 0 || !isMap(values ?? {})) throw new UsageError(`--values: ${file} must hold one map of values`);
  return values ?? {};
}

function isLoopback(url: string): boolean {
  return isLoopbackHost(URL.parse(url)?.hostname ?? '');
}

/** Gives the values that tell pods how to reach the Worker. */
function workerValues({ worker, installed, release }: Situation): ChartValues {
  // A loopback URL is then only this machine's way in, such as a forwarded port.
  if (installed?.url && isLoopback(worker.url) && !isLoopback(installed.url)) {
    tell(`note: the release keeps its URL, ${installed.url}, since pods cannot reach a loopback one.`);
    return {};
  }
  const url = withoutFinalSlash(worker.url);
  if (installed?.url && installed.url !== url) tell(`note: the release's URL was ${installed.url}.`);
  const hasOwnConfigMap = installed?.caConfigMap && !installed.caCertificate;
  // The file may hold a private key too, which must not go into a ConfigMap.
  const caCertificate = worker.ca?.match(CERTIFICATE)?.join('\n');
  return caCertificate && !hasOwnConfigMap ? { url, caCertificate, caConfigMap: `${release.name}-ca` } : { url };
}

/** Clusters on one network are given each other's pod addresses, so sharing a network is never assumed. */
function firstNetwork({ id, fleet }: Situation): string | undefined {
  if (!fleet) {
    tell(`The manifests name no network, so ${id} keeps the one that it has, or else gets one of its own.`);
    return undefined;
  }
  const known = fleet.find((cluster) => cluster.id === id);
  if (known) {
    tell(`${id} stays on the network ${known.network}.`);
    return known.network;
  }
  const network = ownNetworkOf(
    id,
    fleet.map((cluster) => cluster.network),
  );
  tell(ownNetworkNotice(id, network));
  return network;
}

export async function chartAndValues(
  situation: Situation,
  options: ValueOptions,
): Promise<{ chart: string; values: ChartValues }> {
  const { id, installed, release } = situation;
  if (installed?.cluster && installed.cluster !== id) {
    throw new Failure(
      `the release ${release.namespace}/${release.name} already exports this cluster as ${installed.cluster}. ` +
        `To rename it, first run: ${clustersCommand(release, 'leave', installed.cluster)}`,
    );
  }
  const inFile = await valuesInFile(options.values);
  const given = [installed, workerValues(situation), inFile].reduce(overlaid, {}) as ChartValues;
  const network = options.network ?? (installed || given.config?.network ? undefined : firstNetwork(situation));
  const { chart, values: program } = chartFor(options.image, given);
  const fromFlags = {
    ...program,
    cluster: id,
    mode: options.mode,
    config: network && { network },
    proxy: options.proxy === undefined ? undefined : { enabled: options.proxy },
    nameserver: options.nameserver === undefined ? undefined : { enabled: options.nameserver },
  };
  const values = overlaid(given, fromFlags) as ChartValues;
  if (isLoopback(String(values.url))) {
    tell(`warning: ${values.url} is a loopback URL, which pods cannot reach. Give --url one that they can.`);
  }
  return { chart, values };
}
