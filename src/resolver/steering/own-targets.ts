// A claim may lead to another of kubedoh's names, such as `lb.corp.example`, which each cluster has. A CNAME to that
// would choose a cluster all over again, so the name is resolved here, in the cluster of the claim.

import { unique } from '../../base/lists.ts';
import { isHostname } from '../../dns/address.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import type { HostOffer } from '../../fleet/offers.ts';
import { outagesAmong } from '../../fleet/probes.ts';
import { privateReach } from '../../fleet/reach.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import type { AsTarget, Lookup, Visit } from '../context.ts';
import type { Entry } from '../entry.ts';
import { settleContest } from '../overlay.ts';
import type { Candidate } from './candidates.ts';
import { outOfReachBy } from './candidates.ts';

/** This is room for two targets in each cluster of the largest fleet. Any further ones stay hostnames. */
const MAX_TARGETS_FOLLOWED = 2048;
const MAX_TRAIL = 10;

export interface HostCandidate extends Candidate<HostOffer> {
  /** This is the lowest TTL of the names that were followed. */
  ttl?: number;
  /** This is set if the candidate has no addresses because a target could not be looked up. */
  failure?: Entry | undefined;
}

/** What one address or hostname of a claim comes to. */
interface End extends Pick<HostCandidate, 'addresses' | 'outages' | 'ttl' | 'failure' | 'isReachAssumed'> {
  whyNone?: string;
  isUnhealthy?: boolean;
}

/** Replaces those of a candidate's hostnames that are kubedoh's own by what they lead to. */
export async function withOwnTargetsResolved(
  visit: Visit,
  candidate: HostCandidate,
  lookup: Lookup,
): Promise<HostCandidate> {
  const { offer, addresses: given } = candidate;
  if (offer.ignored || !given.some(isHostname)) return candidate;

  const endOf = async (value: string): Promise<End> => {
    if (!isHostname(value)) return { addresses: [value] };
    const trail = [...(visit.asTarget?.trail ?? []), visit.name];
    const end = await follow(visit, lookup, offer.cluster, value, { confinedTo: offer.cluster, trail });
    // A mere alias has no app of its own in the cluster, so it fails over together with its target.
    const isMereAlias = !offer.claim.backends?.length;
    const mustLeave = isMereAlias && (end.isUnhealthy || end.outages?.length || end.whyNone !== undefined);
    return mustLeave ? follow(visit, lookup, offer.cluster, value, { confinedTo: undefined, trail }) : end;
  };
  const ends = await Promise.all(given.map(endOf));

  const addresses = unique(ends.flatMap((end) => end.addresses));
  if (addresses.join() === given.join()) return candidate;
  const targets = given.filter(isHostname).join(' and ');
  if (addresses.length === 0) {
    const { whyNone, failure } = ends[0] as End;
    return { ...outOfReachBy(`its target ${targets} gives no address: ${whyNone}`, offer), failure };
  }
  const isUnhealthy = ends.every((end) => end.isUnhealthy || end.addresses.length === 0);
  return {
    ...candidate,
    addresses,
    outages: [
      ...outagesAmong(addresses, offer.probeMethod, visit.context.outageOf),
      ...ends.flatMap((end) => end.outages ?? []),
    ],
    via: `what its target ${targets} leads to`,
    ttl: Math.min(...ends.map(({ ttl = Infinity }) => ttl)),
    drawback: isUnhealthy ? `its target ${targets} is not healthy in this cluster` : undefined,
    isReachAssumed: ends.some((end) => end.isReachAssumed),
  };
}

async function follow(visit: Visit, lookup: Lookup, cluster: Cluster, name: string, asTarget: AsTarget): Promise<End> {
  const { context } = visit;
  const leftAsItIs = { addresses: [name] };
  if (asTarget.trail.includes(name) || asTarget.trail.length > MAX_TRAIL) {
    const error = { code: Ede.OTHER, text: `the targets at ${name} form a loop, or are too many` };
    return { addresses: [], whyNone: error.text, failure: { kind: 'failure', rcode: Rcode.SERVFAIL, error } };
  }
  context.targetsFollowed = (context.targetsFollowed ?? 0) + 1;
  if (context.targetsFollowed > MAX_TARGETS_FOLLOWED) return leftAsItIs;

  const target = await lookup(context, name, cluster, asTarget);
  // Only the caller can find out whether the real zone takes this name from a wildcard.
  if (target.overlay?.contest && context.caller.hasOwnResolver && !context.caller.outsider) return leftAsItIs;
  await settleContest(target);

  const { entry, hasFailedOpen, outages } = target;
  switch (entry.kind) {
    case 'outside':
      return leftAsItIs;
    case 'failure':
      return { addresses: [], whyNone: entry.error.text, failure: entry };
    case 'absent':
      return { addresses: [], whyNone: entry.cause };
    case 'empty':
      return target.verdicts.length > 0 ? { addresses: [], whyNone: entry.cause } : leftAsItIs;
    case 'alias': {
      const end = await follow(visit, lookup, cluster, entry.target, { ...asTarget, trail: [...asTarget.trail, name] });
      return {
        ...end,
        outages: [...outages, ...(end.outages ?? [])],
        ttl: Math.min(entry.ttl, end.ttl ?? Infinity),
        isUnhealthy: hasFailedOpen || end.isUnhealthy,
      };
    }
    case 'records': {
      const addresses = [...(entry.addresses ?? []), ...(entry.hostnames ?? [])];
      if (addresses.length === 0) return leftAsItIs;
      // Of a cluster's own names, only its load balancers are chosen by `select`, and only those may be published.
      const isInsideCluster =
        entry.reach !== undefined || (target.cluster !== undefined && target.verdicts.length === 0);
      if (isInsideCluster && context.caller.outsider) return { addresses: [], whyNone: 'it is private to a cluster' };
      const reach = entry.reach && target.cluster && privateReach(target.cluster, entry.reach, visit.home);
      if (reach?.gap) return { addresses: [], whyNone: visit.worded(reach.gap) };
      return { addresses, outages, ttl: entry.ttl, isUnhealthy: hasFailedOpen, isReachAssumed: reach?.isAssumed };
    }
  }
}
