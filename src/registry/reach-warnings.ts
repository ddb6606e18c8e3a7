import type { Cluster } from '../snapshot/catalog.ts';
import type { PodRow, ReverseRow } from '../snapshot/families/addresses.ts';
import { addressIn, PODS, REVERSE } from '../snapshot/families/addresses.ts';
import { SHARED } from '../snapshot/families/shared.ts';
import type { Warning } from '../snapshot/manifest.ts';
import { bucketsOf, shardsIn, UNDECLARED_NETWORK } from '../snapshot/manifest.ts';
import type { EndpointsRow } from '../snapshot/rows.ts';
import { isEndpoints, isSummary, serviceTitle } from '../snapshot/rows.ts';
import type { SharedRow } from '../snapshot/shared-service.ts';
import { podPortsOf, portMismatchOf } from '../snapshot/shared-service.ts';
import type { State } from './state.ts';

// Warns of answers that may not lead a client in one cluster to a service in another. These warnings depend on the
// rows of several clusters, so they are worked out for `clusters show` alone, and cost a push no time and no writes.

/** One look at a cluster reads at most this many shards for each kind of warning, which is about 4 MB. */
const MAX_SHARDS_READ = 128;

/** An exported service that other clusters are sent to by its private addresses. */
interface PrivateExport {
  key: string;
  portMismatch: string | undefined;
}

export function reachWarnings(state: State, cluster: Cluster): Warning[] {
  const { id, facts } = cluster;
  const peers = state.all('cluster').filter((other) => other.id !== id && other.facts.network === facts.network);
  const exports = privateExports(state, cluster);
  const messages = [undeclaredCrossing(cluster, peers, exports), sharedPodAddress(state, cluster, peers)];
  const warnings = messages.flatMap((message) => (message ? [{ object: `Cluster ${id}`, message }] : []));
  for (const { key, portMismatch } of exports) {
    if (!portMismatch) continue;
    const message =
      `its ${portMismatch}, so other clusters get its pods only when nothing else is healthy: ` +
      'make the ports equal, give it an outside address, or use --routable services';
    warnings.push({ object: serviceTitle(key), message });
  }
  return warnings;
}

function privateExports({ blobs }: State, { id, manifest, facts }: Cluster): PrivateExport[] {
  const shards = bucketsOf(blobs.manifest(id, manifest), SHARED.name).flatMap(shardsIn).slice(0, MAX_SHARDS_READ);
  const exports: PrivateExport[] = [];
  for (const [key, rows] of blobs.entries<SharedRow | EndpointsRow>(id, shards)) {
    const service = rows.find(isSummary);
    const endpoints = rows.filter(isEndpoints);
    if (!service?.exported || endpoints.length === 0) continue;
    const isHeadless = service.ips.length === 0;
    const facesOutside = service.externalIPs.length > 0 || service.balancer.length > 0;
    if (facesOutside && !isHeadless) continue;
    const podsReplaceClusterIps = !isHeadless && facts.routable === 'pods';
    exports.push({
      key,
      portMismatch: podsReplaceClusterIps ? portMismatchOf(service.ports, podPortsOf(endpoints)) : undefined,
    });
  }
  return exports;
}

function undeclaredCrossing({ facts }: Cluster, [peer]: Cluster[], [example]: PrivateExport[]): string | undefined {
  if (facts.network !== UNDECLARED_NETWORK || !peer || !example) return undefined;
  return (
    `its pod or cluster IPs, such as those of ${serviceTitle(example.key)}, are given to clients in ${peer.id} ` +
    `only because both are on the undeclared network ${UNDECLARED_NETWORK}: ` +
    'give clusters the same --network if they reach each other, and different ones if not'
  );
}

/**
 * Looks for a pod address that a peer has too. Ranges that overlap do so in many blocks, so where there is too much to
 * read, some of each peer's blocks are enough.
 */
function sharedPodAddress(state: State, cluster: Cluster, peers: Cluster[]): string | undefined {
  if (peers.length === 0) return undefined;
  const own = podAddresses(state, cluster, MAX_SHARDS_READ / 2);
  if (own.size === 0) return undefined;
  const compared = peers.slice(0, MAX_SHARDS_READ / 2);
  const shardsOfEach = Math.floor(MAX_SHARDS_READ / 2 / compared.length);
  for (const peer of compared) {
    const address = [...podAddresses(state, peer, shardsOfEach)].find((each) => own.has(each));
    if (address === undefined) continue;
    return (
      `cluster ${peer.id} also has a pod at ${address}, so the two cannot both be on network ` +
      `${cluster.facts.network}: give each its own --network`
    );
  }
  return undefined;
}

/** Keys are spread by their hash, so the first shards of any two clusters cover the same blocks of addresses. */
function podAddresses({ blobs }: State, { id, manifest: hash }: Cluster, maxShards: number): Set<string> {
  const manifest = blobs.manifest(id, hash);
  // Endpoints stand in only where no pods are exported, since two clusters may rightly list one outside server.
  const family = manifest?.families[PODS.name] ? PODS : REVERSE;
  const shards = bucketsOf(manifest, family.name).flatMap(shardsIn).slice(0, maxShards);
  const addresses = new Set<string>();
  for (const [block, rows] of blobs.entries<PodRow | ReverseRow>(id, shards)) {
    for (const [lastByte, , hostname] of rows) {
      const isClusterIp = family === REVERSE && hostname === undefined;
      if (!isClusterIp) addresses.add(addressIn(block, lastByte));
    }
  }
  return addresses;
}
