// Finds the probes that a copy's names ask for.

import { MAX_PROBES } from '../api/probes.ts';
import { fairShare } from '../base/fair-share.ts';
import { compareText, unique } from '../base/lists.ts';
import { steeredNames } from '../config/host-fields.ts';
import { isHostname } from '../dns/address.ts';
import { HOSTNAME_INDEX, SERVICE_INDEX } from '../fleet/index-families.ts';
import type { Offer } from '../fleet/offers.ts';
import { hostOffers, recordOffers, serviceOffers } from '../fleet/offers.ts';
import { standingOf } from '../fleet/ownership.ts';
import { addressOfProbe, probesOf } from '../fleet/probes.ts';
import { Scope } from '../fleet/scope.ts';
import { isStaticRecord } from '../fleet/stand-in.ts';
import { zonesAround } from '../fleet/zones.ts';
import { IndexSurvey } from '../replica/following/index-survey.ts';
import type { FollowingReplica } from '../replica/following/replica.ts';
import { viewerOf } from '../replica/query-reads.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import { FLEET } from '../snapshot/catalog.ts';
import type { HostClaim } from '../snapshot/families/hostnames.ts';
import type { SharedFleetRow } from '../snapshot/formats.ts';
import type { Means } from './attempt.ts';
import type { Demand } from './budget.ts';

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
  readonly #hostnames: IndexSurvey<HostClaim, Planned[]>;
  readonly #services: IndexSurvey<SharedFleetRow, Planned[]>;

  constructor(replica: FollowingReplica, means: Pick<Means, 'clock' | 'coverage'>) {
    this.#replica = replica;
    this.#means = means;
    const mark = '"probe"';
    this.#hostnames = new IndexSurvey(replica, means.clock, {
      family: HOSTNAME_INDEX,
      mark,
      find: (rowsByName, fleet) => {
        const offers = [...rowsByName].flatMap(([name, rows]) => hostOffers(standingOf(name, rows, fleet), fleet));
        return merged(offers.flatMap((offer) => this.#probesOf(offer, offer.claim.written ? offer.values : [])));
      },
    });
    this.#services = new IndexSurvey(replica, means.clock, {
      family: SERVICE_INDEX,
      mark,
      find: (rowsByKey, fleet) => {
        const offers = [...rowsByKey].flatMap(([key, rows]) => serviceOffers(key, rows, fleet));
        return merged(offers.flatMap((offer) => this.#probesOf(offer, offer.service.externalIPs)));
      },
    });
  }

  /** It rejects if a part of the index cannot be read. */
  async planFor(view: CatalogView): Promise<Plan> {
    const fleet = viewerOf(view, Scope.WHOLE_FLEET, this.#means.clock.now());
    const ofRecords = steeredNames(view.config)
      .flatMap((name) => recordOffers({ name, records: view.hostZones.recordsAt(name) }, fleet))
      .flatMap((offer) => this.#probesOf(offer, []));
    const ofIndex = [await this.#hostnames.take(view), await this.#services.take(view)].flat(2);
    const wanted = merged([...ofRecords, ...ofIndex]);

    const ownNames = new Set<string>();
    for (const name of unique(wanted.map(({ probe }) => addressOfProbe(probe))).filter(isHostname)) {
      if (await this.#isOwnName(view, name)) ownNames.add(name);
    }
    return withPayers(wanted.filter(({ probe }) => !ownNames.has(addressOfProbe(probe))));
  }

  /** `written` are the values that a tenant wrote, and no controller. */
  #probesOf({ values, probeMethod, cluster, namespace }: Offer, written: string[]): Planned[] {
    const covered = values.filter((value) => this.#means.coverage.covers(value, written.includes(value)));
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
