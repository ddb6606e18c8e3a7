import { Problem } from '../../api/problem.ts';
import type { Federation, ResolverConfig } from '../../config/resolver.ts';
import { mayBePublicSuffix } from '../../dns/hostname.ts';
import { isWithin } from '../../dns/name.ts';
import { CLUSTERSET, kubernetesSubtrees } from '../../fleet/zones.ts';
import type { State } from '../store/state.ts';

/** The shared zone that a cluster's domain would take names from, if there is one. */
function sharedZoneAround(domain: string, id: string, { fleetDomain }: ResolverConfig): string | undefined {
  if (domain === `${id}.${fleetDomain}`) return undefined;
  return [fleetDomain, CLUSTERSET, 'in-addr.arpa', 'ip6.arpa'].find((zone) => isWithin(domain, zone));
}

/** Whether one domain lies among the names that a cluster with the other would answer. */
function isHiddenBy(inner: string, outer: string): boolean {
  return kubernetesSubtrees(outer).some((subtree) => isWithin(inner, subtree));
}

function federationAround(domain: string, { federations }: ResolverConfig): Federation | undefined {
  return federations.find((federation) => isHiddenBy(domain, federation.domain));
}

/** A host zone may lie around a cluster's domain, or beside its services, but may not take their names. */
export function takesClusterNames(hostZone: string, clusterDomain: string): boolean {
  return hostZone === clusterDomain || isHiddenBy(hostZone, clusterDomain);
}

function hostZoneOver(domain: string, { hostZones }: ResolverConfig): string | undefined {
  return hostZones.find((zone) => takesClusterNames(zone.domain, domain))?.domain;
}

/** Says why a cluster may not have a domain, or gives nothing if it may. */
function domainFault(state: State, id: string, domain: string): string | undefined {
  const config = state.get('config');
  const zone = sharedZoneAround(domain, id, config);
  if (zone) return `lies in the shared zone ${zone}`;
  const hostZone = hostZoneOver(domain, config);
  if (hostZone) return `overlaps the host zone ${hostZone}`;
  const others = state.all('cluster').flatMap((cluster) => (cluster.id === id ? [] : cluster.facts.domains));
  const overlapped =
    [...others, 'cluster.local'].find((other) => isHiddenBy(domain, other) || isHiddenBy(other, domain)) ??
    federationAround(domain, config)?.domain;
  return overlapped && `overlaps the names under ${overlapped}`;
}

export function checkDomains(state: State, id: string, domains: string[]): void {
  for (const domain of domains) {
    const fault = domainFault(state, id, domain);
    if (fault) throw new Problem('invalid', `manifest.facts.domains: ${domain} ${fault}: choose another with --domain`);
  }
}

/** Refuses a config under which `checkDomains` would refuse a cluster that has already pushed. */
export function checkConfigKeepsDomains(state: State, config: ResolverConfig): void {
  for (const { id, facts } of state.all('cluster')) {
    for (const domain of facts.domains) {
      const harm = `would cover ${domain}, the domain of cluster ${id}`;
      if (sharedZoneAround(domain, id, config)) throw new Problem('invalid', `fleetDomain: it ${harm}: choose another`);
      const hostZone = hostZoneOver(domain, config);
      if (hostZone) {
        const overlap = `${hostZone} overlaps the names of cluster ${id}, whose domain is ${domain}`;
        throw new Problem('invalid', `hostZones: ${overlap}: choose a domain beside it`);
      }
      const federation = federationAround(domain, config);
      if (!federation) continue;
      throw new Problem(
        'invalid',
        `federations: ${federation.name} ${harm}, and block its pushes: give it another domain than ${federation.domain}`,
      );
    }
  }
}

/** Gives, for each cluster, what its owner should know about the domains that it has claimed. */
export function domainWarnings(state: State): Map<string, string[]> {
  const claims = state.all('cluster').flatMap(({ id, facts }) => facts.domains.map((domain) => ({ id, domain })));
  const claimsByDomain = Map.groupBy(claims, ({ domain }) => domain);
  const byCluster = new Map<string, string[]>();
  for (const { id, domain } of claims) {
    const messages = byCluster.get(id) ?? [];
    byCluster.set(id, messages);
    if (mayBePublicSuffix(domain)) {
      messages.push(`its domain ${domain} may be a public suffix, so only clients whose home is ${id} get names there`);
      continue;
    }
    // Nearly every cluster has `cluster.local`, so sharing that one is no news.
    const rival = domain !== 'cluster.local' && claimsByDomain.get(domain)?.find((claim) => claim.id !== id);
    if (rival) {
      messages.push(
        `cluster ${rival.id} claims its domain ${domain} too, so a query there needs a home or a defaultCluster: ` +
          'give one of them another --domain',
      );
    }
  }
  return byCluster;
}
