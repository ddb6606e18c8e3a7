// A new claim must not take a name that points somewhere else in the real zone, so it answers only once it is let in.
// That is decided for a name and a namespace, across all clusters, and is never taken back.
//
//   pending ── the real zone has no other record, or was not asked ──▶ let in
//      │                                                                 ▲
//      └── it has one ──▶ waiting ── `names allow`, or the claim changes ┘
//                                    and then leads there

import { unique } from '../base/lists.ts';
import type { HostZone } from '../config/host-fields.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isWildcard } from '../dns/hostname.ts';
import { isDataType } from '../dns/zone-values.ts';
import type { Admission, HostClaim, HostRow } from '../snapshot/families/hostnames.ts';
import type { Claim } from '../snapshot/rows.ts';
import { HostZones } from './host-zones.ts';
import type { Merge } from './index-family.ts';
import { BARRED_PLACES, isReservation, whyBarred } from './ownership.ts';

/** Whether a claim would give a name's addresses, if it were let in. */
function wouldRedirect(row: HostRow & Partial<Claim>): boolean {
  return !isDataType(row.type) && row.values.length > 0 && !isReservation(row);
}

/** A claim changes if anything but its health does. */
function isSameClaim(a: HostRow, b: HostRow): boolean {
  const textOf = ({ object, since, type, values, ttl, policy, priority, weight }: HostRow): string =>
    JSON.stringify([object, since, type, values, ttl, policy, priority, weight]);
  return textOf(a) === textOf(b);
}

function isBarredIn(zone: HostZone | undefined, claim: Pick<HostClaim, 'namespace' | 'cluster'>): boolean {
  return zone !== undefined && whyBarred(zone, claim) !== undefined;
}

/** The claims that share a decision. A cluster that the zone does not list must not get one for the others. */
function partyOf(zone: HostZone | undefined, claim: Pick<HostClaim, 'namespace' | 'cluster'>): string {
  return `${claim.namespace} ${isBarredIn(zone, claim)}`;
}

/** Gives a cluster's pushed rows what has been decided for their namespaces, and marks those that need a look-up. */
export function withAdmission(change: Merge<HostRow, HostClaim>): (HostRow & Admission)[] {
  const { key, cluster, pushed, indexed, config, looksUp } = change;
  const zone = HostZones.of(config).zoneOf(key);
  const byParty = Map.groupBy(indexed, (claim) => partyOf(zone, claim));
  return pushed.map((row) => {
    const earlier = byParty.get(partyOf(zone, { namespace: row.namespace, cluster })) ?? [];
    if (earlier.some(({ admission }) => !admission)) return row;
    const own = earlier.filter((claim) => claim.cluster === cluster);
    const waiting = isDataType(row.type) ? undefined : own.find(({ admission }) => admission === 'waiting');
    const isJudged = waiting && own.some((claim) => !claim.isDue && isSameClaim(claim, row));
    const isDue =
      wouldRedirect(row) && (looksUp === undefined ? own.some((claim) => claim.isDue) : looksUp && !isJudged);
    return { ...row, admission: waiting ? 'waiting' : 'pending', found: waiting?.found, isDue: isDue || undefined };
  });
}

/** Spreads each decision over its namespace's claims, and lets in those that need no look-up, or will get none. */
export function settleAdmission(name: string, claims: HostClaim[], config: ResolverConfig): HostClaim[] {
  const unsettled = claims.filter(({ admission }) => admission);
  if (unsettled.length === 0) return claims;
  const zone = HostZones.of(config).zoneOf(name);
  let settled = claims;
  for (const party of unique(unsettled.map((claim) => partyOf(zone, claim)))) {
    const isOwn = (claim: HostClaim): boolean => partyOf(zone, claim) === party;
    const own = claims.filter(isOwn);
    const waiting = own.find(({ admission }) => admission === 'waiting');
    const wasNotLookedUp = !waiting && own.some((claim) => wouldRedirect(claim) && !claim.isDue);
    if (wasNotLookedUp || own.some((claim) => !claim.admission || needsNoLookUp(name, zone, claim))) {
      settled = letIn(settled, isOwn);
    } else if (waiting) {
      const joins = (claim: HostClaim): boolean =>
        isOwn(claim) && !claim.isDue && !isDataType(claim.type) && !isReservation(claim);
      settled = settled.map((claim) =>
        joins(claim) ? { ...claim, admission: 'waiting', found: claim.found ?? waiting.found } : claim,
      );
    }
  }
  return settled;
}

/** A wildcard yields to the real zone's records by itself, and a zone's list of namespaces is an operator's consent. */
function needsNoLookUp(name: string, zone: HostZone | undefined, claim: HostClaim): boolean {
  if (isWildcard(name)) return true;
  return (
    zone !== undefined && (zone.unclaimed === 'nxdomain' || (zone.namespaces !== undefined && !isBarredIn(zone, claim)))
  );
}

/** Lets some claims in. One that was waiting joins the back of the queue, so that it takes nothing from an owner. */
export function letIn(claims: HostClaim[], isChosen: (claim: HostClaim) => boolean): HostClaim[] {
  const inQueue = claims.filter(({ admission, claim }) => admission !== 'waiting' && claim < BARRED_PLACES);
  const places = new Map(inQueue.map(({ namespace, claim }) => [namespace, claim]));
  return claims.map((claim) => {
    if (!claim.admission || !isChosen(claim)) return claim;
    const { admission, found, isDue, ...admitted } = claim;
    if (admission === 'pending') return admitted;
    if (!places.has(claim.namespace)) places.set(claim.namespace, Math.max(0, ...places.values()) + 1);
    return { ...admitted, claim: places.get(claim.namespace) as number };
  });
}

/** Gives the claims whose exporters should look their name up now. One that no zone would serve can wait. */
export function dueClaims(name: string, claims: readonly HostClaim[], config: ResolverConfig): HostClaim[] {
  const due = claims.filter((claim) => claim.isDue && !isReservation(claim));
  const zone = due.length > 0 ? HostZones.of(config).zoneOf(name) : undefined;
  return zone ? due.filter((claim) => !isBarredIn(zone, claim)) : [];
}
