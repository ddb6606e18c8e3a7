import { Problem } from '../api/problem.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isWithin } from '../dns/name.ts';
import { CLUSTERSET } from '../resolver/catalog-view.ts';
import type { State } from './state.ts';

/** The shared zone that a cluster's domain would take names from, if there is one. */
export function sharedZoneAround(domain: string, id: string, { fleetDomain }: ResolverConfig): string | undefined {
  if (domain === `${id}.${fleetDomain}`) return undefined;
  return [fleetDomain, CLUSTERSET, 'in-addr.arpa', 'ip6.arpa'].find((zone) => isWithin(domain, zone));
}

/** Whether one domain lies among the names that a cluster with the other would answer. */
function isHiddenBy(inner: string, outer: string): boolean {
  return isWithin(inner, `svc.${outer}`) || isWithin(inner, `pod.${outer}`);
}

/** Says why a cluster may not have a domain, or gives nothing if it may. */
function domainFault(state: State, id: string, domain: string): string | undefined {
  const { config } = state.get('meta');
  const zone = sharedZoneAround(domain, id, config);
  if (zone) return `lies in the shared zone ${zone}`;
  const others = state.all('cluster').flatMap((cluster) => (cluster.id === id ? [] : cluster.facts.domains));
  const overlapped =
    [...others, 'cluster.local'].find((other) => isHiddenBy(domain, other) || isHiddenBy(other, domain)) ??
    config.federations.find((federation) => isHiddenBy(domain, federation.domain))?.domain;
  return overlapped && `overlaps the names under ${overlapped}`;
}

export function checkDomains(state: State, id: string, domains: string[]): void {
  for (const domain of domains) {
    const fault = domainFault(state, id, domain);
    if (fault) throw new Problem('invalid', `manifest.facts.domains: ${domain} ${fault}: choose another with --domain`);
  }
}
