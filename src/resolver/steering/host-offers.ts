import type { Cluster } from '../../snapshot/catalog.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import type { ClaimVerdict } from '../../snapshot/host-health.ts';
import { claimReasonText, hasAddress, hostDrain } from '../../snapshot/host-health.ts';
import { UNDECLARED_NETWORK } from '../../snapshot/manifest.ts';
import { DEFAULT_POLICY, DEFAULT_PRIORITY, DEFAULT_WEIGHT } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import type { Candidate, Offer } from './offer.ts';
import { mostSeniorFirst, networkGap, unroutable } from './offer.ts';

// Makes offers and candidates of the claims to a hostname.

export interface HostOffer extends Offer {
  claim: HostClaim;
  /** This says why the claim does not count, if it does not. */
  passedOver: string | undefined;
  /** This says why the claim has nothing to answer with, if it has not. */
  lack: string | undefined;
}

const PRIVATE_ROUTES = { clusterIps: 'its cluster IPs', pods: 'its ready pods' };

/** Gives a candidate for each claim to a hostname or wildcard, the most senior first. */
export function hostCandidates(visit: Visit, key: string, verdicts: readonly ClaimVerdict[]): Candidate<HostOffer>[] {
  const { view, caller } = visit.context;
  const offers: HostOffer[] = [];
  for (const verdict of verdicts) {
    const { claim, steering, fault, passedOver } = verdict;
    const cluster = view.clusters.get(claim.cluster);
    if (!cluster) continue;
    const drain = hostDrain(cluster, key, verdict);
    offers.push({
      cluster,
      title: claim.object,
      fault: fault && caller.scope.redacted(claimReasonText(fault)),
      drain: drain && { ...drain, fault: caller.scope.redacted(drain.fault) },
      seniority: claim,
      policy: steering.policy ?? DEFAULT_POLICY,
      priority: steering.priority ?? DEFAULT_PRIORITY,
      weight: steering.weight ?? DEFAULT_WEIGHT,
      set: steering.set,
      ports: [],
      validUntil: undefined,
      claim,
      passedOver: passedOver && claimReasonText(passedOver),
      lack: fault && !hasAddress(verdict) ? claimReasonText(fault) : undefined,
    });
  }
  return mostSeniorFirst(offers).map((offer) => candidateOf(visit, offer));
}

function candidateOf(visit: Visit, offer: HostOffer): Candidate<HostOffer> {
  const { cluster, claim } = offer;
  if (offer.lack) return unroutable(offer, offer.lack);
  const candidate = { offer, addresses: claim.values, portTargets: () => [] };
  if (!claim.reach) return { ...candidate, route: claim.type ? `its ${claim.type} record` : 'its addresses' };

  const { gap, isReachAssumed } = reachOf(visit, cluster, claim.reach);
  return gap ? unroutable(offer, gap) : { ...candidate, route: PRIVATE_ROUTES[claim.reach], isReachAssumed };
}

/** Says whether the caller can reach a cluster's cluster IPs or pods. A cluster routes one or the other to its network. */
export function reachOf(
  visit: Visit,
  cluster: Cluster,
  reach: keyof typeof PRIVATE_ROUTES,
): { gap: string | undefined; isReachAssumed: boolean } {
  if (cluster === visit.home) return { gap: undefined, isReachAssumed: false };
  const routed = cluster.facts.routable === 'services' ? 'clusterIps' : 'pods';
  const notRouted = `it is out of reach, because its cluster routes only ${routed === 'pods' ? 'pod addresses' : 'cluster IPs'} to others`;
  return {
    gap: networkGap(visit, { cluster }) ?? (reach === routed ? undefined : notRouted),
    isReachAssumed: cluster.facts.network === UNDECLARED_NETWORK,
  };
}
