// Finds the names below a name. The index is keyed by hash, so that takes a look at all of it.

import type { Clock } from '../base/time.ts';
import type { HostZone, StaticRecord } from '../config/host-fields.ts';
import { isHostname } from '../dns/address.ts';
import { parentsOf } from '../dns/hostname.ts';
import { isWithin } from '../dns/name.ts';
import { isPrivateAddress } from '../dns/subnets.ts';
import { isDataType } from '../dns/zone-values.ts';
import { HostZones } from '../fleet/host-zones.ts';
import { HOSTNAME_INDEX } from '../fleet/index-families.ts';
import type { Fleet } from '../fleet/index-family.ts';
import { standingOf } from '../fleet/ownership.ts';
import { Scope } from '../fleet/scope.ts';
import { IndexSurvey } from '../replica/following/index-survey.ts';
import type { FollowingReplica } from '../replica/following/replica.ts';
import { viewerOf } from '../replica/query-reads.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import { MAX_NAMES_TRIED } from '../resolver/outsiders.ts';
import type { HostClaim, HostRow } from '../snapshot/families/hostnames.ts';

/** Maps each name between a delegated zone's apex and a name that may be public to some such names. */
type Children = Map<string, string[]>;

/** Only the resolver can tell what a hostname leads to. */
function mayBePublic({ type, values }: Pick<StaticRecord | HostRow, 'type' | 'values'>, zone: HostZone): boolean {
  if (isDataType(type) || zone.delegation?.privateAddresses) return true;
  return values.some((value) => (isHostname(value) ? !isWithin(value, 'cluster.local') : !isPrivateAddress(value)));
}

function childrenAmong(rowsByName: Iterable<[string, HostClaim[]]>, fleet: Fleet): Children {
  const children: Children = new Map();
  const zones = HostZones.of(fleet.config);
  for (const [name, rows] of rowsByName) {
    const zone = zones.zoneOf(name);
    const parents = zone?.delegation ? parentsOf(name).filter((parent) => parent.length > zone.domain.length) : [];
    if (!zone || parents.length === 0) continue;
    const { records, winning } = standingOf(name, rows, fleet);
    if (![...records, ...winning.filter(({ reach }) => !reach)].some((each) => mayBePublic(each, zone))) continue;
    for (const parent of parents) {
      const known = children.get(parent) ?? [];
      if (known.length <= MAX_NAMES_TRIED) children.set(parent, [...known, name]);
    }
  }
  return children;
}

export class Outline {
  readonly #clock: Clock;
  readonly #survey: IndexSurvey<HostClaim, Children>;
  #latest: { view: CatalogView; all: Promise<Children[]> } | undefined;

  constructor(replica: FollowingReplica, clock: Clock) {
    this.#clock = clock;
    this.#survey = new IndexSurvey(replica, clock, { family: HOSTNAME_INDEX, find: childrenAmong });
  }

  async namesBelow(view: CatalogView, name: string): Promise<string[]> {
    return (await this.of(view)).flatMap((children) => children.get(name) ?? []);
  }

  /** Call this early, so that no query has to wait for the whole index to be read. */
  of(view: CatalogView): Promise<Children[]> {
    if (!this.#latest || !view.hasSameIndexAs(this.#latest.view)) {
      const latest = { view, all: this.#take(view, this.#latest?.all) };
      this.#latest = latest;
      latest.all.catch(() => {
        if (this.#latest === latest) this.#latest = undefined;
      });
    }
    return this.#latest.all;
  }

  /** Surveys take turns, so that each has only to read what has changed since the one before. */
  async #take(view: CatalogView, earlier: Promise<unknown> | undefined): Promise<Children[]> {
    await earlier?.catch(() => {});
    const fleet = viewerOf(view, Scope.WHOLE_FLEET, this.#clock.now());
    const staticNames = new Map(view.config.records.map(({ name }) => [name, []]));
    return [childrenAmong(staticNames, fleet), ...(await this.#survey.take(view))];
  }
}
