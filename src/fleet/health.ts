// The one place where health is judged. Answers, lists, metrics, events and the warnings of a drain all ask here.

import { unique } from '../base/lists.ts';
import { isDataType } from '../dns/zone-values.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Fleet } from './index-family.ts';
import type { JudgedClaim } from './offers.ts';
import type { Home, Reach } from './reach.ts';
import { FROM_OUTSIDE } from './reach.ts';
import type { Drain, Reason } from './reasons.ts';

export interface Judged extends Pick<JudgedClaim, 'drain' | 'fault' | 'probeFault'> {
  cluster: Pick<Cluster, 'stale' | 'drained' | 'drainTerms'>;
}

export function drainOf({ cluster, drain }: Judged): Drain | undefined {
  return cluster.drained ? { kind: 'clusterDrained', terms: cluster.drainTerms } : drain;
}

/** Says why a claim should get no traffic, whatever probes see. A drain comes first, because somebody meant it. */
export function unfitnessOf(claim: Judged): Reason | undefined {
  return drainOf(claim) ?? (claim.cluster.stale ? { kind: 'clusterStale' } : claim.fault);
}

/** Says why a claim is not healthy, if it is not. */
export function troubleOf(claim: Judged): Reason | undefined {
  return unfitnessOf(claim) ?? claim.probeFault;
}

/**
 * Picks the claims by which a name's health is judged. A TXT record is always healthy, and must not hide that the
 * name's addresses lead nowhere.
 */
export function decidingClaims<Claim extends JudgedClaim>(claims: readonly Claim[]): Claim[] {
  const counting = claims.filter(({ ignored }) => !ignored);
  const leading = counting.filter(({ type }) => !isDataType(type));
  return leading.length > 0 ? leading : counting;
}

/** Says what is wrong with some claims of one cluster, whatever that cluster's state and drains. One good claim is enough. */
export function ownFaultOf(claims: readonly JudgedClaim[]): Reason | undefined {
  const faults = decidingClaims(claims).map(({ fault, probeFault }) => fault ?? probeFault);
  return faults.every(Boolean) ? faults[0] : undefined;
}

/** How one cluster stands for one name. */
export interface ClusterHealth {
  id: string;
  state: 'healthy' | 'unhealthy' | 'drained';
  trouble: Reason | undefined;
}

export function healthByCluster(claims: readonly JudgedClaim[]): ClusterHealth[] {
  return [...Map.groupBy(decidingClaims(claims), ({ cluster }) => cluster.id)].map(([id, own]) => {
    if (!own.every(troubleOf)) return { id, state: 'healthy', trouble: undefined };
    return { id, state: own.some(drainOf) ? 'drained' : 'unhealthy', trouble: own.map(troubleOf)[0] };
  });
}

interface LastResort {
  description: string;
  admits(claim: Judged): boolean;
}

const LAST_RESORTS: LastResort[] = [
  { description: 'the ready ones of stale clusters', admits: (claim) => !claim.fault && !drainOf(claim) },
  { description: 'all that are not drained', admits: (claim) => !drainOf(claim) },
  { description: 'all', admits: () => true },
];

/** A doubtful answer beats none, so a name fails open if none of its claims is fit. This says to which of them. */
export function lastResortAmong(claims: readonly Judged[]): LastResort | undefined {
  return claims.every(unfitnessOf) ? LAST_RESORTS.find(({ admits }) => claims.some(admits)) : undefined;
}

/** Gives the claims that a policy chooses among: the healthy ones, else those that only probes fault, else a last resort. */
export function bestAmong<Claim extends Judged>(claims: readonly Claim[]): Claim[] {
  const resort = lastResortAmong(claims);
  if (resort) return claims.filter(resort.admits);
  return claims.filter((claim) => !(claims.every(troubleOf) ? unfitnessOf(claim) : troubleOf(claim)));
}

/**
 * Whether a claim is the client's own, and its cluster's silence is all that is wrong with it. That most often means
 * a lost exporter, so the claim is a safer answer than addresses which the client is only assumed to reach.
 */
export function isSilentHome(claim: Judged, home: Home): boolean {
  return claim.cluster === home && home.stale && !claim.fault && !drainOf(claim);
}

/** A claim, with the rule by which each client reaches it. */
export interface Reachable {
  claim: JudgedClaim;
  reachFrom(home: Home): Reach;
}

/** Gives the claims that one client may be answered with although they are unhealthy. */
function failingOpenFor(home: Home, all: readonly Reachable[]): JudgedClaim[] {
  const inReach = all.flatMap(({ claim, reachFrom }) => {
    const reach = reachFrom(home);
    if (reach.gap) return [];
    // Only outside addresses are probed.
    return { claim: reach.way === 'outside' ? claim : { ...claim, probeFault: undefined }, isAssumed: reach.isAssumed };
  });
  const staysHome = inReach.some(({ claim }) => isSilentHome(claim, home));
  const claims = inReach.filter(({ isAssumed }) => !(staysHome && isAssumed)).map(({ claim }) => claim);
  return claims.every(troubleOf) ? bestAmong(claims) : [];
}

/** Clients whose homes make no offer differ only in their networks, so one of each network stands for the rest. */
function distinctHomes(all: readonly Reachable[], clusters: Fleet['clusters']): Home[] {
  const offering = new Set(all.map(({ claim }) => claim.cluster));
  const others = [...clusters.values()].filter((cluster) => !offering.has(cluster));
  return [undefined, ...offering, ...new Map(others.map((cluster) => [cluster.facts.network, cluster])).values()];
}

/** Gives the unhealthy clusters that go on answering some client, because it can reach no healthy one. */
export function clustersFailingOpen(all: readonly Reachable[], { clusters }: Fleet): string[] {
  if (!all.some(({ claim }) => troubleOf(claim))) return [];
  const isAllOutside = all.every(({ reachFrom }) => reachFrom(undefined) === FROM_OUTSIDE);
  const homes = isAllOutside ? [undefined] : distinctHomes(all, clusters);
  return unique(homes.flatMap((home) => failingOpenFor(home, all)).map(({ cluster }) => cluster.id)).sort();
}
