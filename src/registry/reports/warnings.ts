// The warnings that depend on the rows of several clusters, or on the config. They are worked out only when somebody
// asks, and so cost a push no time and no writes.

import { compareText, unique } from '../../base/lists.ts';
import { ownZoneOverlapping } from '../../config/host-fields.ts';
import { locateRegion } from '../../config/regions.ts';
import { mayBePublicSuffix, parentsOf } from '../../dns/hostname.ts';
import { isDomain } from '../../dns/name.ts';
import { HostZones } from '../../fleet/host-zones.ts';
import { portMismatchOf } from '../../fleet/reach.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { addressIn, PODS, type PodRow, REVERSE, type ReverseRow } from '../../snapshot/families/addresses.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { podPortsOf, SHARED, type SharedRow } from '../../snapshot/families/shared.ts';
import { bucketsOf, contentHash, shardsIn, UNDECLARED_NETWORK } from '../../snapshot/manifest.ts';
import { type EndpointsRow, isEndpoints, isSummary, serviceObject, serviceTitle } from '../../snapshot/rows.ts';
import { clusterWarning, type Warning } from '../../snapshot/warnings.ts';
import { takesClusterNames } from '../commands/domains.ts';
import type { State } from '../store/state.ts';

/** One look at a cluster reads at most this many shards for each kind of warning, which is about 4 MB. */
const MAX_SHARDS_READ = 128;

/** Pods come and go all the time, so a list of clusters trusts what was found of them for this long. */
const KEPT_MS = 5 * 60_000;

export interface DerivedWarnings {
  unzoned: Warning[];
  others: Warning[];
}

const keptByState = new WeakMap<State, Map<string, DerivedWarnings & { basis: string; madeAt: number }>>();

/** Gives a function that finds a cluster's warnings, or recalls them while all that they rest on but pods is the same. */
export function warningFinder(state: State, mayRecall: boolean): (cluster: Cluster) => DerivedWarnings {
  const kept = keptByState.get(state) ?? new Map();
  keptByState.set(state, kept);
  const setting = contentHash(
    JSON.stringify([state.get('config'), state.all('cluster').map(({ id, facts }) => [id, facts])]),
  );
  const now = state.clock.now();
  return (cluster) => {
    const families = state.blobs.manifest(cluster.id, cluster.manifest)?.families;
    const basis = contentHash(JSON.stringify([setting, families?.[HOSTNAMES.name], families?.[SHARED.name]]));
    const earlier = kept.get(cluster.id);
    if (mayRecall && earlier?.basis === basis && Math.abs(now - earlier.madeAt) < KEPT_MS) return earlier;
    const found = {
      unzoned: unzonedWarnings(state, cluster),
      others: [...reachWarnings(state, cluster), ...locationWarnings(state, cluster)],
    };
    kept.set(cluster.id, { ...found, basis, madeAt: now });
    return found;
  };
}

/** An exported service that other clusters are sent to by its private addresses. */
interface PrivateExport {
  key: string;
  portMismatch: string | undefined;
}

function reachWarnings(state: State, cluster: Cluster): Warning[] {
  const { id, facts } = cluster;
  const peers = state.all('cluster').filter((other) => other.id !== id && other.facts.network === facts.network);
  const exports = privateExports(state, cluster);
  const messages = [undeclaredCrossing(cluster, peers, exports), sharedPodAddress(state, cluster, peers)];
  const warnings = messages.flatMap((message) => (message ? [clusterWarning(id, message)] : []));
  for (const { key, portMismatch } of exports) {
    if (!portMismatch) continue;
    const message =
      `its ${portMismatch}, so other clusters get its pods only when nothing else is healthy: ` +
      'make the ports equal, give it an outside address, or use --routable services';
    warnings.push({ ...serviceObject(key), message });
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

/** Warns of a cluster whose place is unknown, because that turns steering by location off for all of its names. */
function locationWarnings(state: State, { id, facts }: Cluster): Warning[] {
  const config = state.get('config');
  if (!config.steerByLocation) return [];
  const regions = facts.places.flatMap(({ region }) => region ?? []);
  if (regions.some((region) => locateRegion(region, config.regions))) return [];

  const remedy =
    regions.length > 0
      ? `add its region ${regions[0]} to regions in the config`
      : 'its nodes name no region, so give its exporter --region';
  return [clusterWarning(id, `its place is unknown, so its names are not steered by location: ${remedy}`)];
}

/** This is about 32 MB, which holds over 100,000 hostnames. */
const MAX_BUCKETS_READ = 1024;
const MAX_DOMAINS_NAMED = 10;

/** Counts a cluster's hostnames that lie in no host zone, by domain. */
function unzonedWarnings(state: State, { id, manifest }: Cluster): Warning[] {
  const buckets = bucketsOf(state.blobs.manifest(id, manifest), HOSTNAMES.name);
  const zones = HostZones.of(state.get('config'));
  const suggestZone = zoneSuggester(state);
  const counts = new Map<string, number>();
  let unservable = 0;
  for (const bucket of buckets.slice(0, MAX_BUCKETS_READ)) {
    for (const name of state.blobs.entries(id, shardsIn(bucket)).keys()) {
      if (zones.zoneOf(name)) continue;
      const domain = suggestZone(name);
      if (domain) counts.set(domain, (counts.get(domain) ?? 0) + 1);
      else unservable++;
    }
  }
  const atLeast = buckets.length > MAX_BUCKETS_READ ? 'at least ' : '';
  return describeCounts(counts, unservable).map((text) => clusterWarning(id, atLeast + text));
}

/** The function that this gives finds the widest domain around a name that the operator may own and could serve. */
function zoneSuggester(state: State): (name: string) => string | undefined {
  const { fleetDomain } = state.get('config');
  const clusterDomains = unique(state.all('cluster').flatMap(({ facts }) => facts.domains));
  const overlapsCluster = (domain: string): boolean => clusterDomains.some((taken) => takesClusterNames(domain, taken));
  const couldBeZone = (domain: string): boolean =>
    domain.includes('.') &&
    isDomain(domain) &&
    !mayBePublicSuffix(domain) &&
    !ownZoneOverlapping(domain, fleetDomain) &&
    !overlapsCluster(domain);
  return (name) => [name, ...parentsOf(name)].findLast(couldBeZone);
}

function describeCounts(counts: Map<string, number>, unservable: number): string[] {
  const largestFirst = [...counts].sort(([a, countOfA], [b, countOfB]) => countOfB - countOfA || compareText(a, b));
  const messages = largestFirst
    .slice(0, MAX_DOMAINS_NAMED)
    .map(
      ([domain, count]) => `${notServed(count, `in ${domain}`)}: add {domain: ${domain}} to hostZones in the config`,
    );
  const others = largestFirst.slice(MAX_DOMAINS_NAMED).reduce((sum, [, count]) => sum + count, 0);
  if (others > 0) messages.push(`${notServed(others, 'in other domains')}: see kubedoh names list`);
  if (unservable > 0) {
    messages.push(`${notServed(unservable, 'with no domain that suits a host zone')}: see kubedoh names list`);
  }
  return messages;
}

function notServed(count: number, where: string): string {
  return count === 1 ? `1 hostname ${where} lies in no host zone` : `${count} hostnames ${where} lie in no host zone`;
}
