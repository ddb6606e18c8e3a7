// Finds the probes that a copy's names ask for. It keeps what it has found in each bucket of the fleet index, and
// reads only the buckets that have changed.

import { MAX_PROBES } from '../api/probes.ts';
import { fairShare } from '../base/fair-share.ts';
import { compareText, unique } from '../base/lists.ts';
import { sleep } from '../base/time.ts';
import { steeredNames } from '../config/host-fields.ts';
import { isHostname } from '../dns/address.ts';
import { HOSTNAME_INDEX, SERVICE_INDEX } from '../fleet/index-families.ts';
import type { Fleet } from '../fleet/index-family.ts';
import type { Offer } from '../fleet/offers.ts';
import { hostOffers, recordOffers, serviceOffers } from '../fleet/offers.ts';
import { standingOf } from '../fleet/ownership.ts';
import { addressOfProbe, probesOf } from '../fleet/probes.ts';
import { isStaticRecord } from '../fleet/stand-in.ts';
import { zonesAround } from '../fleet/zones.ts';
import type { FollowingReplica } from '../replica/following/replica.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import { FLEET } from '../snapshot/catalog.ts';
import type { HostClaim } from '../snapshot/families/hostnames.ts';
import type { SharedFleetRow } from '../snapshot/formats.ts';
import { bucketsOf, mergeShards, shardsIn } from '../snapshot/manifest.ts';
import type { Means } from './attempt.ts';
import type { Demand } from './budget.ts';

/** A reservation or a retained address ends with no change to the index, so all is read again this often. */
const MAX_AGE_MS = 5 * 60_000;
/** A probe that many namespaces use need only remember enough of them to find one that can pay for it. */
const NAMESPACES_KEPT = 3;

export interface Planned {
  probe: string;
  /** These clusters have the address. A static record's lies in none. */
  clusters: string[];
  /** These are a few of the namespaces whose names use the probe. */
  namespaces: string[];
}

export type Plan = (Planned & Pick<Demand, 'payer'>)[];

function merged(all: Planned[]): Planned[] {
  return [...Map.groupBy(all, ({ probe }) => probe)].map(([probe, same]) => ({
    probe,
    clusters: unique(same.flatMap(({ clusters }) => clusters)),
    namespaces: unique(same.flatMap(({ namespaces }) => namespaces)).slice(0, NAMESPACES_KEPT),
  }));
}

/** A shared probe is paid for by whichever of its namespaces has the fewest, so that no neighbour can slow it down. */
function withPayers(all: Planned[]): Plan {
  const counts = Map.groupBy(
    all.flatMap(({ namespaces }) => namespaces),
    (namespace) => namespace,
  );
  const countOf = (namespace: string): number => counts.get(namespace)?.length ?? 0;
  const plan = all.map((planned) => {
    const [payer = ''] = planned.namespaces.toSorted((a, b) => countOf(a) - countOf(b));
    return { ...planned, payer };
  });
  return fairShare(plan, MAX_PROBES, {
    levels: [({ payer }) => payer],
    sizeOf: () => 1,
    compare: (a, b) => b.namespaces.length - a.namespaces.length || compareText(a.probe, b.probe),
    leastShare: 1,
  });
}

export class Planner {
  readonly #replica: FollowingReplica;
  readonly #means: Pick<Means, 'clock' | 'coverage'>;
  #byBucket = new Map<string, Planned[]>();
  #basis = { text: '', since: 0 };

  constructor(replica: FollowingReplica, means: Pick<Means, 'clock' | 'coverage'>) {
    this.#replica = replica;
    this.#means = means;
  }

  /** It rejects if a part of the index cannot be read. */
  async planFor(view: CatalogView): Promise<Plan> {
    const { config, clusters } = view;
    const fleet: Fleet = { config, clusters, now: this.#means.clock.now(), outageOf: () => undefined };
    this.#forgetIfOutdated(fleet);

    const ofRecords = steeredNames(config).flatMap((name) =>
      recordOffers({ name, records: view.hostZones.recordsAt(name) }, fleet),
    );
    const ofIndex = await this.#readIndex(view, fleet);
    const wanted = merged([...ofRecords.flatMap((offer) => this.#probesOf(offer, () => false)), ...ofIndex]);

    const ownNames = new Set<string>();
    for (const name of unique(wanted.map(({ probe }) => addressOfProbe(probe))).filter(isHostname)) {
      if (await this.#isOwnName(view, name)) ownNames.add(name);
    }
    return withPayers(wanted.filter(({ probe }) => !ownNames.has(addressOfProbe(probe))));
  }

  #forgetIfOutdated({ config, clusters, now }: Fleet): void {
    const text = JSON.stringify([config, [...clusters.keys()]]);
    if (text === this.#basis.text && Math.abs(now - this.#basis.since) < MAX_AGE_MS) return;
    this.#basis = { text, since: now };
    this.#byBucket.clear();
  }

  async #readIndex({ catalog }: CatalogView, fleet: Fleet): Promise<Planned[]> {
    const manifest = catalog.fleet && (await this.#replica.snapshots.manifest(FLEET, catalog.fleet.manifest, false));
    const ofHostname = (name: string, rows: HostClaim[]): Planned[] =>
      hostOffers(standingOf(name, rows, fleet), fleet).flatMap((offer) =>
        this.#probesOf(offer, () => offer.claim.written === true),
      );
    const ofService = (key: string, rows: SharedFleetRow[]): Planned[] =>
      serviceOffers(key, rows, fleet).flatMap((offer) =>
        this.#probesOf(offer, (value) => offer.service.externalIPs.includes(value)),
      );

    const byBucket = new Map<string, Planned[]>();
    for (const [family, probesOfKey] of [
      [HOSTNAME_INDEX, ofHostname],
      [SERVICE_INDEX, ofService],
    ] as const) {
      for (const hashes of bucketsOf(manifest ?? undefined, family.name).map(shardsIn)) {
        const id = hashes.join();
        byBucket.set(id, this.#byBucket.get(id) ?? (await this.#readBucket<never>(hashes, probesOfKey)));
      }
    }
    this.#byBucket = byBucket;
    return [...byBucket.values()].flat();
  }

  /** This goes past the cache of parsed shards, which is for the names that clients ask about. */
  async #readBucket<Row>(hashes: string[], probesOfKey: (key: string, rows: Row[]) => Planned[]): Promise<Planned[]> {
    const { readBlob } = this.#replica.subscription;
    const texts = await Promise.all(hashes.map((hash) => readBlob({ dataset: FLEET, hash, isCheckpointed: false }, 0)));
    // Queries get a turn between buckets.
    await sleep(this.#means.clock, 0);
    if (!texts.some((text) => text.includes('"probe"'))) return [];
    const rowsByKey = mergeShards<Row>(texts.map((text) => JSON.parse(text)));
    return merged([...rowsByKey].flatMap(([key, rows]) => probesOfKey(key, rows)));
  }

  #probesOf({ values, probeMethod, cluster, namespace }: Offer, isWritten: (value: string) => boolean): Planned[] {
    const covered = values.filter((value) => this.#means.coverage.covers(value, isWritten(value)));
    const clusters = isStaticRecord(cluster.id) ? [] : [cluster.id];
    return probesOf(covered, probeMethod).map((probe) => ({ probe, clusters, namespaces: [namespace] }));
  }

  /** One of kubedoh's own names is judged by its own probes, and whatever leads to it follows their verdicts. */
  async #isOwnName({ dnsZones, hostZones, catalog }: CatalogView, name: string): Promise<boolean> {
    const zone = hostZones.zoneOf(name);
    if (!zone) return zonesAround(name, dnsZones).length > 0;
    if (zone.unclaimed === 'nxdomain' || hostZones.recordsAt(name).length > 0) return true;
    return (
      catalog.fleet !== null &&
      (await this.#replica.snapshots.rows(FLEET, catalog.fleet, HOSTNAME_INDEX, name)).length > 0
    );
  }
}
