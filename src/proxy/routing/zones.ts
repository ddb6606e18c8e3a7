import type { ClientInfo } from '../../api/admin.ts';
import { isWithin } from '../../dns/name.ts';
import { privateReverseZoneOf } from '../../dns/private-reverse.ts';
import { mayBePublicSuffix } from '../../dns/public-suffix.ts';
import type { Zone } from '../../fleet/zones.ts';
import { CLUSTERSET, isKubernetesName, zonesAround, zonesOf } from '../../fleet/zones.ts';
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
  readonly #zones: Map<string, Zone>;
  /** These host zones are wholly kubedoh's. */
  readonly #closed: Set<string>;
  readonly #federations: ClientInfo['federations'];

  constructor(info: ClientInfo) {
    const { federations, hostZones, negativeTTL, sharedTTL } = info;
    this.#zones = zonesOf(info);
    this.#closed = new Set(hostZones.filter(({ unclaimed }) => unclaimed === 'nxdomain').map(({ domain }) => domain));
    this.#federations = federations;
    this.ttlLimits = { negativeTTL, sharedTTL };
    const zones = [...this.#zones.values()].map(({ domain, kind }) => `${domain} ${kind} ${this.#closed.has(domain)}`);
    this.fingerprint = JSON.stringify([zones.sort(), federations, this.ttlLimits]);
  }

  routeOf(name: string): Route {
    for (const { domain: zone, kind } of zonesAround(name, this.#zones)) {
      if (kind === '<fleet domain>' || kind === CLUSTERSET || this.#closed.has(zone)) return { kind: 'worker', zone };
      if (kind === '<host zone>') return { kind: 'hosts', zone };
      const isClusters = kind === '<cluster domain>' && (zone.endsWith('.local') || isKubernetesName(name, zone));
      // Under a domain such as `com`, the Worker answers only clients at home, and the names are a stranger's for others.
      if (isClusters) return { kind: mayBePublicSuffix(zone) ? 'overlay' : 'worker', zone };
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

/** Until the zones are known, the names that are most likely the fleet's are kept from the fallback. */
export function isLikelyOurs(name: string): boolean {
  const isClusterName = /(^|\.)(svc|pod)\.(.+\.)?local$/.test(name);
  return isClusterName || ['cluster.local', CLUSTERSET, 'fleet.internal'].some((zone) => isWithin(name, zone));
}
