import { parentOf, pathBelow } from '../dns/name.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { CLUSTERSET } from './catalog-view.ts';
import { awaitedHome, chooseCluster, undecided } from './cluster-choice.ts';
import { type Context, Visit } from './context.ts';
import { absent, type Entry, notReady, OUTSIDE } from './entry.ts';
import { CLUSTER_SUBTREES, CLUSTER_TEXT_NAMES, clusterZoneEntry } from './names/cluster-zone.ts';
import { federationTargetEntry } from './names/federation-targets.ts';
import { reverseEntry } from './names/reverse.ts';
import { clustersetZoneEntry, fleetZoneEntry } from './names/shared-zones.ts';

/** Finds what a name is. `previous` is the cluster whose CNAME led to it. */
export async function lookup(context: Context, name: string, previous?: Cluster): Promise<Visit> {
  const visit = new Visit(context, name);
  visit.entry = (await federationTargetEntry(visit)) ?? (await zoneEntry(visit, previous));
  if (visit.entry.kind === 'outside') {
    visit.rule = 'outside name';
    visit.cluster = undefined;
    visit.errors.length = 0;
  }
  return visit;
}

/** Tries each suffix of the name as a zone, the longest first. */
function zoneEntry(visit: Visit, previous: Cluster | undefined): Entry | Promise<Entry> {
  const { name, context } = visit;
  const { config, domains, clusters } = context.view;
  for (let zone = name; zone !== ''; zone = parentOf(zone)) {
    visit.zone = zone;
    if (zone === config.fleetDomain) return fleetZoneEntry(visit, pathBelow(name, zone));
    if (zone === CLUSTERSET) return clustersetZoneEntry(visit, pathBelow(name, zone));
    if (zone === 'in-addr.arpa' || zone === 'ip6.arpa') return reverseEntry(visit, zone, previous);
    if (zone === 'test.dnscrypt') {
      visit.rule = "dnscrypt-proxy's probe";
      return absent('dnscrypt-proxy drops a server that answers this in any other way');
    }
    if (zone === 'cluster.local') {
      visit.rule = 'cluster zone';
      const waiting = clusters.size === 0 ? notReady('no cluster has pushed yet') : awaitedHome(visit);
      if (waiting && !previous?.facts.domains.includes(zone)) return waiting;
    }
    const able = domains.get(zone);
    // A cluster may call itself `<its id>.<fleetDomain>`, and that zone is then reached through the fleet's.
    if (!able || parentOf(zone) === config.fleetDomain) continue;
    const path = pathBelow(name, zone);
    if (!isOurs(visit, able, path)) continue;
    visit.rule = 'cluster zone';
    const cluster = chooseCluster(visit, able, previous);
    return cluster ? clusterZoneEntry(visit, cluster, path) : undecided(visit, `the domain ${zone}`);
  }
  return OUTSIDE;
}

/** So that no cluster can take over a public zone by calling itself that. */
function isOurs({ zone, home }: Visit, able: Cluster[], [first = '', ...rest]: string[]): boolean {
  if (zone.endsWith('.local') || (home && able.includes(home))) return true;
  return CLUSTER_SUBTREES.includes(first) || (rest.length === 0 && CLUSTER_TEXT_NAMES.includes(first));
}
