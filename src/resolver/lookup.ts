import { mayBePublicSuffix } from '../dns/hostname.ts';
import { isWithin, pathBelow } from '../dns/name.ts';
import { matchShapes, type ZoneKind } from '../fleet/names.ts';
import { isKubernetesName, zonesAround } from '../fleet/zones.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { awaitedPush, chooseCluster, enterCluster, undecided } from './cluster-choice.ts';
import { type AsTarget, type Context, Visit } from './context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, notReady, OUT_OF_SCOPE, OUTSIDE, PARENT } from './entry.ts';
import { NAME_RULES } from './names/index.ts';

// Finds what one name is: first the zone that it lies in, and then the rule that answers for it there.

/** Finds what a name is. `previous` is the cluster whose CNAME led to it. */
export async function lookup(context: Context, name: string, previous?: Cluster, asTarget?: AsTarget): Promise<Visit> {
  const visit = new Visit(context, name, previous, asTarget);
  if (context.caller.outsider && !asTarget) visit.entry = await inDelegatedZone(visit);
  else visit.entry = (await inFederationDomains(visit)) ?? (await inLongestZone(visit));
  if (visit.entry.kind === 'outside') {
    if (!visit.overlay) visit.rule = 'outside name';
    visit.cluster = undefined;
    visit.errors.length = 0;
  }
  return visit;
}

/** Gives the entry of the first rule that has one for the name, which lies in `visit.zone`. */
async function askRules(visit: Visit, kind: ZoneKind): Promise<Entry | undefined> {
  const path = pathBelow(visit.name, visit.zone);
  for (const rule of NAME_RULES) {
    const fields = matchShapes(rule.shapes, kind, path);
    if (!fields) continue;
    const namespace = rule.namespaceOf ? rule.namespaceOf(visit, fields) : fields.namespace;
    if (namespace !== undefined && !visit.context.caller.scope.allows(namespace)) {
      visit.rule = 'another namespace';
      return OUT_OF_SCOPE;
    }
    const entry = await rule.answer(visit, fields, lookup);
    if (entry) return entry;
  }
  return undefined;
}

/** In a zone that is wholly ours, a name that no rule answers does not exist, unless it is the apex. */
async function inOwnZone(visit: Visit, kind: ZoneKind): Promise<Entry> {
  return (await askRules(visit, kind)) ?? (visit.name === visit.zone ? PARENT : NO_SUCH_SHAPE);
}

/** An outsider sees nothing of any other zone, even one that lies inside a delegated one. */
async function inDelegatedZone(visit: Visit): Promise<Entry> {
  const { name, context } = visit;
  const { hostZones } = context.view;
  const zone = hostZones.delegatedZoneOf(name);
  if (!zone) return OUTSIDE;
  visit.zone = zone.domain;
  if (hostZones.zoneOf(name) === zone) return inOwnZone(visit, '<host zone>');
  const isAboveDelegated = hostZones.delegated.some(({ domain }) => isWithin(domain, name));
  return isAboveDelegated ? PARENT : absent('the name lies in a host zone that is not delegated');
}

/** A federation's domain may be anybody's, so only the names that a rule answers there are ours. */
async function inFederationDomains(visit: Visit): Promise<Entry | undefined> {
  for (const domain of visit.context.view.federationDomains) {
    if (!isWithin(visit.name, domain)) continue;
    visit.zone = domain;
    const entry = await askRules(visit, '<federation domain>');
    if (entry) return entry;
  }
  return undefined;
}

/** Tries each zone that the name lies in, the longest first. */
function inLongestZone(visit: Visit): Entry | Promise<Entry> {
  for (const { domain, kind } of zonesAround(visit.name, visit.context.view.dnsZones)) {
    visit.zone = domain;
    if (kind === '<fleet domain>') return inFleetZone(visit);
    if (kind === '<host zone>') return inOwnZone(visit, kind);
    if (kind !== '<cluster domain>') {
      visit.rule = 'shared zone';
      return inOwnZone(visit, kind);
    }
    const entry = inClusterDomain(visit);
    if (entry) return entry;
  }
  return OUTSIDE;
}

/** Directly below the fleet's domain, a label that no rule answers for is a cluster's id. */
async function inFleetZone(visit: Visit): Promise<Entry> {
  const { view, caller } = visit.context;
  visit.rule = 'shared zone';
  const shared = await askRules(visit, '<fleet domain>');
  if (shared) return shared;
  const [clusterId] = pathBelow(visit.name, visit.zone);
  if (clusterId === undefined) return PARENT;

  visit.rule = 'cluster zone';
  const cluster = view.clusters.get(clusterId);
  if (!cluster && clusterId === caller.home) return notReady(`cluster ${clusterId} has not pushed yet`);
  if (!cluster) return absent(`there is no cluster ${clusterId}`);
  visit.zone = `${clusterId}.${visit.zone}`;
  enterCluster(visit, cluster, 'the name says so');
  return inOwnZone(visit, '<cluster>.<fleet domain>');
}

/** Gives nothing if `visit.zone` is no cluster's domain, or if the name there is not ours to answer. */
function inClusterDomain(visit: Visit): Entry | Promise<Entry> | undefined {
  const { zone, previous } = visit;
  const { domains } = visit.context.view;
  // A cluster that has yet to push most likely has the default domain.
  if (zone === 'cluster.local' && !previous?.facts.domains.includes(zone)) {
    visit.rule = 'cluster zone';
    const waiting = awaitedPush(visit);
    if (waiting) return waiting;
  }

  const holders = domains.get(zone);
  if (!holders || !mayAnswer(visit, holders)) return undefined;
  visit.rule = 'cluster zone';
  if (!chooseCluster(visit, holders)) return undecided(visit, `the domain ${zone}`);
  return inOwnZone(visit, '<cluster domain>');
}

/**
 * No cluster may take over a public zone by calling itself that. Callers from elsewhere therefore get only
 * Kubernetes' own names from such a domain, and nothing from one like `com`, where `pod.com` is a stranger's.
 * Within a host zone that goes for every caller, so that a hostname is the same name for all of them.
 */
function mayAnswer({ name, zone, home, context }: Visit, holders: Cluster[]): boolean {
  const isPrivate = zone.endsWith('.local') || (home !== undefined && holders.includes(home));
  if (isPrivate && !context.view.hostZones.zoneOf(zone)) return true;
  return (isPrivate || !mayBePublicSuffix(zone)) && isKubernetesName(name, zone);
}
