// Makes candidates of the fleet's offers, by adding the addresses at which this caller would reach each of them.

import { isHostname } from '../../dns/address.ts';
import { PARENT_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import { type HostOffer, mostSeniorFirst, type Offer, type ServiceOffer, serviceOffers } from '../../fleet/offers.ts';
import { type Home, headlessReach, hostReach, portMismatchOf, type Reach } from '../../fleet/reach.ts';
import type { Cluster, Outage } from '../../snapshot/catalog.ts';
import type { Remark, Visit } from '../context.ts';
import { type PortTarget, portTargets } from '../entry.ts';

export interface Candidate<Offered extends Offer = Offer> {
  offer: Offered;
  /** These are addresses, and the hostnames of load balancers. */
  addresses: string[];
  /** These are the probes of its addresses that are down. */
  outages?: Outage[] | undefined;
  /** This is set if the candidate answers with pods. It then has no addresses until `withPods` has read them. */
  pods?: {
    /** The pods' SRV targets are named `<endpoint>.<parent>`. */
    parent: string;
    /** Whether pods that are published but not serving answer only if there are no others. */
    prefersServing: boolean;
  };
  /** This finishes the words "answers with". */
  via: string;
  /** This says why the candidate is of no use to this caller, if it is of none. */
  gap?: Remark | undefined;
  /** This is set if a client that dials the name's port would find these addresses listening on another. It names both. */
  portMismatch?: string | undefined;
  /** If this is set, the candidate answers only for want of another as healthy, and this says why. */
  drawback?: string | undefined;
  isReachAssumed?: boolean | undefined;
  /** This is set if it answers with cluster IPs or pods. */
  isInsideCluster?: boolean | undefined;
  /** Gives the ports that go with the addresses, each under a name that leads to this cluster alone. */
  portTargets(): PortTarget[];
}

export type ServiceCandidate = Candidate<ServiceOffer>;

const PRIVATE_ADDRESSES = { clusterIps: 'its cluster IPs', pods: 'its ready pods' };

/** Makes a candidate that this caller cannot use, so that explanations can still give the reason. */
export function outOfReachBy<Offered extends Offer>(gap: Remark, offer: Offered): Candidate<Offered> {
  return { offer, addresses: [], via: '', gap, portTargets: () => [] };
}

/** Gives a candidate for each offer of a hostname or wildcard, the most senior first. */
export function hostCandidates({ home }: Visit, offers: readonly HostOffer[]): Candidate<HostOffer>[] {
  return mostSeniorFirst(offers).map((offer) => {
    const reach = hostReach(offer, home);
    if (reach.gap) return outOfReachBy(reach.gap, offer);
    const written = offer.type ? `its ${offer.type} record` : 'its addresses';
    const via = reach.way === 'outside' ? written : PRIVATE_ADDRESSES[reach.way];
    return {
      offer,
      addresses: offer.values,
      outages: offer.outages,
      via,
      isReachAssumed: reach.isAssumed,
      isInsideCluster: reach.way !== 'outside',
      portTargets: () => [],
    };
  });
}

/** Reads what each cluster offers under a `<service>.<namespace>`, the most senior first. */
export async function readServiceOffers({ context }: Visit, key: string): Promise<ServiceOffer[]> {
  const offers = serviceOffers(key, await context.rowReader.fleet(SERVICE_INDEX, key), context);
  if (offers.some(({ validUntil }) => validUntil !== undefined)) context.volatile = true;
  return mostSeniorFirst(offers);
}

/** Gives the clusters that have shared names below a parent: `svc/<namespace>`, `lb/<namespace>` or `app`. */
export async function clustersBelow({ context }: Visit, parent: string): Promise<Cluster[]> {
  const rows = await context.rowReader.fleet(PARENT_INDEX, parent);
  return rows.flatMap(({ cluster }) => context.clusters.get(cluster) ?? []);
}

/** Gives a name that leads to the service in this offer's cluster alone. */
function ownName({ context }: Visit, { key, cluster }: ServiceOffer, subtree: 'svc' | 'lb'): string {
  return `${key}.${subtree}.${cluster.id}.${context.config.fleetDomain}`;
}

/** `reachOf` is one of the rules in `fleet/reach.ts`. */
export function serviceCandidate(
  visit: Visit,
  offer: ServiceOffer,
  reachOf: (offer: ServiceOffer, home: Home) => Reach,
): ServiceCandidate {
  const reach = reachOf(offer, visit.home);
  if (reach.gap) return outOfReachBy(reach.gap, offer);
  if (reach.way === 'outside') return outsideCandidate(visit, offer);

  const { ips, ports, podPorts } = offer.service;
  const parent = ownName(visit, offer, 'svc');
  const common = { offer, via: PRIVATE_ADDRESSES[reach.way], isReachAssumed: reach.isAssumed, isInsideCluster: true };
  if (reach.way === 'clusterIps')
    return { ...common, addresses: ips, portTargets: () => portTargets(ports, parent, ips) };
  // A client that expects a cluster IP wants any one pod that works, on the service's own port.
  const replacesClusterIps = ips.length > 0 && reachOf !== headlessReach;
  return {
    ...common,
    addresses: [],
    pods: { parent, prefersServing: replacesClusterIps },
    portMismatch: replacesClusterIps ? portMismatchOf(ports, podPorts) : undefined,
    portTargets: () => [],
  };
}

function outsideCandidate(visit: Visit, offer: ServiceOffer): ServiceCandidate {
  const { values: outside, ports, validUntil } = offer;
  const targets = (): PortTarget[] => {
    const [hostname] = outside.filter(isHostname);
    if (hostname === undefined) return portTargets(ports, ownName(visit, offer, 'lb'), outside);
    // With one hostname and nothing else the `lb` name is an alias, which an SRV target must not be (RFC 2782).
    return portTargets(ports, outside.length === 1 ? hostname : ownName(visit, offer, 'lb'), []);
  };
  const via = validUntil === undefined ? 'its outside addresses' : 'its retained static address';
  return { offer, via, addresses: outside, outages: offer.outages, portTargets: targets };
}
