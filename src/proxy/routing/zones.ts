import type { ZoneInfo } from '../../api/admin.ts';
import { messageOf } from '../../base/errors.ts';
import { backoffMs, systemClock } from '../../base/time.ts';
import { privateReverseZoneOf } from '../../dns/address.ts';
import { mayBePublicSuffix } from '../../dns/hostname.ts';
import { isWithin } from '../../dns/name.ts';
import { CLUSTERSET, isKubernetesName, type Zone, zonesAround, zonesOf } from '../../fleet/zones.ts';
import type { TtlLimits } from '../../resolver/real-zone.ts';
import type { WorkerLink } from '../resolver.ts';

/** Who is asked for a name. */
export interface Authority {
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

export const TO_FALLBACK: Authority = { kind: 'fallback', zone: '' };

/** kubedoh's zones, as the Worker has described them. */
export class Zones {
  /** Two sets of zones with the same fingerprint send every name alike. */
  readonly fingerprint: string;
  readonly ttlLimits: TtlLimits;
  readonly #zones: Map<string, Zone>;
  /** These host zones are wholly kubedoh's. */
  readonly #closed: Set<string>;
  readonly #federations: ZoneInfo['federations'];

  constructor(info: ZoneInfo) {
    const { federations, hostZones, negativeTTL, sharedTTL } = info;
    this.#zones = zonesOf(info);
    this.#closed = new Set(hostZones.filter(({ unclaimed }) => unclaimed === 'nxdomain').map(({ domain }) => domain));
    this.#federations = federations;
    this.ttlLimits = { negativeTTL, sharedTTL };
    const zones = [...this.#zones.values()].map(({ domain, kind }) => `${domain} ${kind} ${this.#closed.has(domain)}`);
    this.fingerprint = JSON.stringify([zones.sort(), federations, this.ttlLimits]);
  }

  authorityFor(name: string): Authority {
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

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 4000;
const TICK_MS = 250;

/** Learns kubedoh's zones from the Worker, and follows their changes. Its polls also notice a Worker that is back. */
export class ZoneKeeper {
  zones: Zones | undefined;
  /** Whether the Worker has upstreams. */
  forwards = false;
  /** This says why the latest attempt failed. */
  failure = 'the Worker has not answered yet';
  readonly listeners: (() => void)[] = [];
  readonly #link: WorkerLink;
  readonly #timer: NodeJS.Timeout;
  #poll: Promise<void> | undefined;
  #polledAt = -Infinity;
  #failures = 0;
  #retryMs = FIRST_RETRY_MS;

  constructor(link: WorkerLink, intervalMs: number) {
    this.#link = link;
    this.#timer = setInterval(() => this.refresh(this.#isWell ? intervalMs : this.#retryMs), TICK_MS).unref();
    void this.refresh(0);
  }

  get isAtFirstAttempt(): boolean {
    return this.#polledAt === -Infinity;
  }

  get #isWell(): boolean {
    return this.#failures === 0 && this.#link.state === 'up';
  }

  /** Asks the Worker again, unless it was asked within `maxAgeMs`. It never rejects. */
  async refresh(maxAgeMs: number): Promise<void> {
    if (performance.now() - this.#polledAt < maxAgeMs) return;
    this.#poll ??= this.#learn().finally(() => {
      this.#polledAt = performance.now();
      this.#poll = undefined;
    });
    await this.#poll;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  take(info: ZoneInfo): void {
    const zones = new Zones(info);
    this.forwards = info.forwards;
    if (zones.fingerprint === this.zones?.fingerprint) return;
    this.zones = zones;
    for (const listener of this.listeners) listener();
  }

  async #learn(): Promise<void> {
    try {
      this.take(await this.#link.clientInfo());
      this.#failures = 0;
      this.#retryMs = FIRST_RETRY_MS;
    } catch (error) {
      this.failure = messageOf(error);
      this.#retryMs = backoffMs(systemClock, ++this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    }
  }
}
