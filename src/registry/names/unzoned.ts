import { compareText, unique } from '../../base/lists.ts';
import { ownZoneOverlapping } from '../../config/host-fields.ts';
import { HostZones } from '../../config/host-zones.ts';
import { parentsOf } from '../../dns/hostname.ts';
import { isDomain } from '../../dns/name.ts';
import { mayBePublicSuffix } from '../../dns/public-suffix.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { bucketsOf, shardsIn, type Warning } from '../../snapshot/manifest.ts';
import { takesClusterNames } from '../domains.ts';
import type { State } from '../state.ts';

/** This is about 32 MB, which holds over 100,000 hostnames. */
const MAX_BUCKETS_READ = 1024;
const MAX_DOMAINS_NAMED = 10;

/** Counts a cluster's hostnames that lie in no host zone, by domain. This is worked out for `clusters show` alone. */
export function unzonedWarnings(state: State, { id, manifest }: Cluster): Warning[] {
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
  return describeCounts(counts, unservable).map((text) => ({ object: `Cluster ${id}`, message: atLeast + text }));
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
