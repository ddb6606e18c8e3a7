// Which zones are kubedoh's. The resolver, the proxy and the client set-ups all take that from here.

import { isWithin, parentOf } from '../dns/name.ts';

export const CLUSTERSET = 'clusterset.local';

/** A client asks under this name for its resolver's own encrypted endpoints. */
export const RESOLVER_ZONE = 'resolver.arpa';
/** These zones are ours whatever the config says. */
const FIXED_ZONES = [CLUSTERSET, 'in-addr.arpa', 'ip6.arpa', 'test.dnscrypt'] as const;

export interface Zone {
  domain: string;
  kind: '<fleet domain>' | (typeof FIXED_ZONES)[number] | '<host zone>' | '<cluster domain>';
}

/** What the zones follow from. `/v1/client-info` has these fields, so a client can work the zones out too. */
interface ZoneFacts {
  fleetDomain: string;
  hostZones: readonly { domain: string }[];
  clusters: readonly { domains: readonly string[] }[];
}

/** Lists kubedoh's zones by their domains. Where two have the same domain, the later one here wins. */
export function zonesOf({ fleetDomain, hostZones, clusters }: ZoneFacts): Map<string, Zone> {
  // A cluster that has yet to push most likely has the default domain.
  const clusterDomains = ['cluster.local', ...clusters.flatMap(({ domains }) => domains)];
  const zones: Zone[] = [
    // A cluster may call itself `<its id>.<fleetDomain>`, and that zone is then reached through the fleet's.
    ...clusterDomains
      .filter((domain) => parentOf(domain) !== fleetDomain)
      .map((domain) => ({ domain, kind: '<cluster domain>' }) as const),
    ...hostZones.map(({ domain }) => ({ domain, kind: '<host zone>' }) as const),
    ...FIXED_ZONES.map((domain) => ({ domain, kind: domain })),
    { domain: fleetDomain, kind: '<fleet domain>' },
  ];
  return new Map(zones.map((zone) => [zone.domain, zone]));
}

/** Gives the zones that a name lies in, the longest first. */
export function zonesAround(name: string, zones: ReadonlyMap<string, Zone>): Zone[] {
  const around: Zone[] = [];
  for (let suffix = name; suffix !== ''; suffix = parentOf(suffix)) {
    const zone = zones.get(suffix);
    if (zone) around.push(zone);
  }
  return around;
}

/** A cluster's domain may be somebody's real zone too. Only these subtrees of it are Kubernetes' own. */
export function kubernetesSubtrees(domain: string): string[] {
  return [`svc.${domain}`, `pod.${domain}`];
}

export function isKubernetesName(name: string, domain: string): boolean {
  if (kubernetesSubtrees(domain).some((subtree) => isWithin(name, subtree))) return true;
  return name === `dns-version.${domain}` || name === `cluster-domain.${domain}`;
}
