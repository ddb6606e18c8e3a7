import type { ClientInfo } from '../../api/admin.ts';
import { isWithin, parentOf } from '../../dns/name.ts';
import { privateReverseZoneOf } from '../../dns/private-reverse.ts';
import { mayBePublicSuffix } from '../../dns/public-suffix.ts';
import { CLUSTERSET } from '../../resolver/catalog-view.ts';
import type { TtlLimits } from '../../resolver/real-zone.ts';

/** Who is asked for a name. */
export interface Route {
  /**
   * - `worker`: the fleet's own names, which never go anywhere else.
   * - `hosts`: a real zone with hostnames laid over it. The Worker, and then the fallback if the Worker refuses or fails.
   * - `overlay`: the Worker, and then the fallback if the Worker refuses.
   * - `reverse`: the Worker, and then the fallback unless the Worker has a record.
   * - `fallback`: any other name.
   */
  kind: 'worker' | 'hosts' | 'overlay' | 'reverse' | 'fallback';
  /** This is '' for a name that lies in none of kubedoh's zones. */
  zone: string;
}

export const TO_FALLBACK: Route = { kind: 'fallback', zone: '' };

/** kubedoh's zones, as the Worker has described them. */
export class Zones {
  /** Two sets of zones with the same fingerprint route every name alike. */
  readonly fingerprint: string;
  readonly ttlLimits: TtlLimits;
  readonly #kinds = new Map<string, Route['kind']>();
  readonly #federations: ClientInfo['federations'];

  constructor({ fleetDomain, clusters, federations, hostZones, negativeTTL, sharedTTL }: ClientInfo) {
    const domains = ['cluster.local', ...clusters.flatMap((cluster) => cluster.domains)];
    for (const domain of domains) {
      // Under a domain such as `com`, the Worker answers only clients at home, and the names are a stranger's for others.
      const kind = mayBePublicSuffix(domain) ? 'overlay' : 'worker';
      for (const zone of zonesOfClusterDomain(domain)) this.#kinds.set(zone, kind);
    }
    for (const zone of [fleetDomain, CLUSTERSET]) this.#kinds.set(zone, 'worker');
    for (const { domain, unclaimed } of hostZones)
      this.#kinds.set(domain, unclaimed === 'nxdomain' ? 'worker' : 'hosts');
    this.ttlLimits = { negativeTTL, sharedTTL };
    this.#federations = federations;
    this.fingerprint = JSON.stringify([[...this.#kinds].sort(), federations, this.ttlLimits]);
  }

  routeOf(name: string): Route {
    for (let zone = name; zone !== ''; zone = parentOf(zone)) {
      const kind = this.#kinds.get(zone);
      if (kind) return { kind, zone };
    }
    // A federation's domain is somebody's real one, which must not depend on the Worker for its other names.
    const federation = this.#federations.find(
      (each) => isWithin(name, each.domain) && name.includes(`.${each.name}.svc.`),
    );
    if (federation) return { kind: 'overlay', zone: federation.domain };
    const reverseZone = name.endsWith('.arpa') ? privateReverseZoneOf(name) : undefined;
    return reverseZone ? { kind: 'reverse', zone: reverseZone } : TO_FALLBACK;
  }
}

/** Unless a cluster's domain ends in `.local`, it may be a real zone too, and only Kubernetes' names there are ours. */
function zonesOfClusterDomain(domain: string): string[] {
  if (domain.endsWith('.local')) return [domain];
  return ['svc', 'pod', 'dns-version', 'cluster-domain'].map((label) => `${label}.${domain}`);
}

/** Until the zones are known, the names that are most likely the fleet's are kept from the fallback. */
export function isLikelyOurs(name: string): boolean {
  const isClusterName = /(^|\.)(svc|pod)\.(.+\.)?local$/.test(name);
  return isClusterName || ['cluster.local', CLUSTERSET, 'fleet.internal'].some((zone) => isWithin(name, zone));
}
