import { objectDrain } from '../../snapshot/drains.ts';
import { SHARED, servicesIn } from '../../snapshot/families/shared.ts';
import { whyNotServing } from '../../snapshot/families/unserving.ts';
import { UNDECLARED_NETWORK } from '../../snapshot/manifest.ts';
import type { SharedService } from '../../snapshot/shared-service.ts';
import { isHostname, isRetained, outsideOf, portMismatchOf } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import type { PortTarget } from '../entry.ts';
import { portTargets } from '../ports.ts';
import type { Candidate, Offer } from './offer.ts';
import { mostSeniorFirst, networkGap, unroutable } from './offer.ts';

// Makes offers of Services, and candidates of those by each route that leads to a Service.

export interface ServiceOffer extends Offer {
  /** This is `<service>.<namespace>`. */
  key: string;
  service: SharedService;
  /** The addresses and hostnames that reach the service from outside its cluster. */
  outside: string[];
}

export type ServiceCandidate = Candidate<ServiceOffer>;

/** Reads what each cluster offers under a `<service>.<namespace>`, the most senior first. */
export async function serviceOffers({ context }: Visit, key: string): Promise<ServiceOffer[]> {
  const offers: ServiceOffer[] = [];
  for (const service of servicesIn(await context.rowReader.fleet(SHARED, key))) {
    const retained = isRetained(service, context.now);
    if (retained) context.volatile = true;
    // A checkpoint of the index may still name a cluster that was removed.
    const cluster = context.view.clusters.get(service.cluster);
    if (!cluster) continue;
    offers.push({
      cluster,
      title: key,
      fault: service.ready ? undefined : whyNotServing(service.podPorts !== undefined),
      drain: objectDrain(cluster, { kind: 'service', name: key }, service),
      seniority: service,
      policy: service.policy,
      priority: service.priority,
      weight: service.weight,
      ports: service.ports,
      validUntil: retained ? service.heldUntil : undefined,
      key,
      service,
      outside: outsideOf(service, context.now),
    });
  }
  return mostSeniorFirst(offers);
}

/** Gives a name that leads to the service in this offer's cluster alone. */
function ownName({ context }: Visit, { key, cluster }: ServiceOffer, subtree: 'svc' | 'lb'): string {
  return `${key}.${subtree}.${cluster.id}.${context.view.config.fleetDomain}`;
}

export function viaOutside(visit: Visit, offer: ServiceOffer): ServiceCandidate {
  const { outside, ports, service } = offer;
  if (outside.length === 0) return unroutable(offer, 'the service has no outside address');
  const targets = (): PortTarget[] => {
    const [hostname] = outside.filter(isHostname);
    if (hostname === undefined) return portTargets(ports, ownName(visit, offer, 'lb'), outside);
    // With one hostname and nothing else the `lb` name is an alias, which an SRV target must not be (RFC 2782).
    return portTargets(ports, outside.length === 1 ? hostname : ownName(visit, offer, 'lb'), []);
  };
  const route = isRetained(service, visit.context.now) ? 'its retained static address' : 'its outside addresses';
  return { offer, route, addresses: outside, portTargets: targets };
}

export function viaClusterIps(visit: Visit, offer: ServiceOffer): ServiceCandidate {
  const { ips, ports } = offer.service;
  if (ips.length === 0) return unroutable(offer, 'the service is headless, and its cluster routes only cluster IPs');
  return {
    offer,
    route: 'its cluster IPs',
    addresses: ips,
    portTargets: () => portTargets(ports, ownName(visit, offer, 'svc'), ips),
  };
}

/** The SRV targets of the pods are named `<endpoint>.<parent>`. */
export function viaPods(offer: ServiceOffer, parent: string, prefersServing = false): ServiceCandidate {
  if (!offer.service.podPorts) return unroutable(offer, 'the service has no ready endpoints');
  return { offer, route: 'its ready pods', addresses: [], portTargets: () => [], pods: { parent, prefersServing } };
}

/** Prefers a service's outside addresses, and then whatever its cluster routes to the caller's network. */
export function viaBestRoute(visit: Visit, offer: ServiceOffer): ServiceCandidate {
  if (offer.outside.length > 0) return viaOutside(visit, offer);
  const gap = networkGap(visit, offer);
  if (gap) return unroutable(offer, gap);
  const { cluster, service } = offer;
  const routesServices = cluster.facts.routable === 'services';
  // A headless service's clients expect its pods and their ports, from every cluster.
  const isHeadless = service.ips.length === 0;
  if (isHeadless && !routesServices) return viaPods(offer, ownName(visit, offer, 'svc'));

  const candidate = routesServices ? viaClusterIps(visit, offer) : viaPodsInPlaceOfClusterIps(visit, offer);
  candidate.isReachAssumed = cluster !== visit.home && cluster.facts.network === UNDECLARED_NETWORK;
  return candidate;
}

/** The client wants any one pod that works, so pods that are not serving answer only if there are no others. */
function viaPodsInPlaceOfClusterIps(visit: Visit, offer: ServiceOffer): ServiceCandidate {
  const { ports, podPorts } = offer.service;
  return { ...viaPods(offer, ownName(visit, offer, 'svc'), true), portMismatch: portMismatchOf(ports, podPorts) };
}
