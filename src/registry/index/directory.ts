// Reads the fleet's shared names from the index, and puts them in the form that the API shows.

import type { NameClaim, SharedNameSummary } from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import { unique } from '../../base/lists.ts';
import { isoTime } from '../../base/time.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { wildcardsOver } from '../../dns/hostname.ts';
import { type ClusterHealth, clustersFailingOpen, drainOf, healthByCluster, troubleOf } from '../../fleet/health.ts';
import { HostZones } from '../../fleet/host-zones.ts';
import { HOSTNAME_INDEX } from '../../fleet/index-families.ts';
import { type FleetFamily, scopedIndexRows, type Viewer } from '../../fleet/index-family.ts';
import { meaningsOf, type NameKey } from '../../fleet/names.ts';
import { hostOffers, type JudgedClaim } from '../../fleet/offers.ts';
import { standingOf } from '../../fleet/ownership.ts';
import { explained } from '../../fleet/reasons.ts';
import { Scope } from '../../fleet/scope.ts';
import { describeName, type SharedName } from '../../fleet/shared-names.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import { FLEET } from '../../snapshot/catalog.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  contentHash,
  type Manifest,
  shardsIn,
} from '../../snapshot/manifest.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import type { State } from '../store/state.ts';

/** Each bucket is about 32 KB. Keeping a few spares a name's neighbours from being parsed again. */
const MAX_BUCKETS_KEPT = 64;

/** Reads the fleet index as it is now. Make a new one after any change to the index. */
export class IndexReader {
  /** This rises with each bucket that is parsed, so that a caller can bound its work. */
  bucketsRead = 0;
  readonly #state: State;
  readonly viewer: Viewer;
  readonly #manifest: Manifest | undefined;
  readonly #kept = new Map<Bucket | undefined, Map<string, unknown[]>>();

  constructor(state: State, scope = Scope.WHOLE_FLEET) {
    this.viewer = state.viewer(scope);
    this.#state = state;
    this.#manifest = state.blobs.manifest(FLEET, state.get('meta').fleet?.manifest);
  }

  /** A family with no rows has one empty bucket. */
  buckets(family: FleetFamily): Bucket[] {
    const buckets = bucketsOf(this.#manifest, family.name);
    return buckets.length > 0 ? buckets : [[0]];
  }

  rowsIn<Row extends FleetRow>(bucket: Bucket | undefined): Map<string, Row[]> {
    let rowsByKey = this.#kept.get(bucket);
    if (!rowsByKey) {
      if (this.#kept.size >= MAX_BUCKETS_KEPT) this.#kept.clear();
      rowsByKey = this.#state.blobs.entries(FLEET, shardsIn(bucket));
      this.#kept.set(bucket, rowsByKey);
      this.bucketsRead++;
    }
    return rowsByKey as Map<string, Row[]>;
  }

  /** Gives those of a key's rows that lie in the reader's scope. */
  rowsAt<Row extends FleetRow>(family: FleetFamily<unknown, Row>, key: string): readonly Row[] {
    const buckets = this.buckets(family);
    const rows = this.rowsIn<Row>(buckets[bucketIndexOf(buckets, key)]).get(key) ?? [];
    return scopedIndexRows(this.viewer, family, key, rows);
  }
}

const KIND_OF_SHAPE = { hostname: 'hostname', label: 'label', export: 'service', balancer: 'service' } as const;

/** The shared names as one token sees them. Make a new one after any change to the index or to a cluster. */
export class NameDirectory {
  readonly index: IndexReader;
  readonly viewer: Viewer;
  readonly config: ResolverConfig;
  readonly #state: State;

  constructor(state: State, scope = Scope.WHOLE_FLEET) {
    this.index = new IndexReader(state, scope);
    this.viewer = this.index.viewer;
    this.config = this.viewer.config;
    this.#state = state;
  }

  /** Besides its rows, a name's health depends on the config, the clusters' states, drains and probes. This is their hash. */
  conditions(): string {
    const standings = this.#state.all('cluster').map(({ id, facts, stale, drained, drainedNames = [] }) => {
      return [id, facts, stale, drained, drainedNames.map(({ kind, name }) => [kind, name])];
    });
    return contentHash(JSON.stringify([this.config, standings, this.#state.outages().map(({ probe }) => probe)]));
  }

  /**
   * Judges many hostnames, a bucket at a time, so that each bucket is parsed once and queries are not held up.
   * `purpose` must tell `judge` from all others in the same call.
   */
  judgeHostnames<Result>(purpose: string, names: string[], judge: (name: string) => Result[]): Result[] {
    const buckets = this.index.buckets(HOSTNAME_INDEX);
    const conditions = this.conditions();
    return [...Map.groupBy(names, (name) => bucketIndexOf(buckets, name))].flatMap(([at, own]) =>
      this.#state.slices.step([purpose, conditions, buckets[at], own.length].join(), () => own.flatMap(judge)),
    );
  }

  /** Gives nothing for a name that has no claim, record or reservation. */
  describe(at: NameKey): SharedName | undefined {
    return describeName(at, (family, key) => this.index.rowsAt(family, key), this.viewer);
  }

  /** Finds a name as people write it. */
  find(text: string): SharedName | undefined {
    let unserved: SharedName | undefined;
    for (const at of meaningsOf(text, this.config)) {
      const meaning = this.describe(at);
      if (meaning && !isInNoZone(meaning)) return meaning;
      // Anyone can claim a hostname that reads like a label or a service's name, but it lies in no zone and is not served.
      unserved ??= meaning;
    }
    return unserved;
  }

  /** Finds a name, and throws if nothing claims or reserves it. */
  require(text: string): SharedName {
    const found = this.find(text);
    if (found) return found;
    const [wildcard] = this.wildcardsOver(text);
    const hint = wildcard ? `, but it lies below the wildcard ${wildcard.name}: show that` : ': see kubedoh names list';
    throw new Problem('not-found', `nothing claims or reserves ${text}${hint}`);
  }

  /** Gives the wildcards that exist over a hostname, the longest first. */
  wildcardsOver(name: string): SharedName[] {
    const zone = HostZones.of(this.config).zoneOf(name);
    return (zone ? wildcardsOver(name, zone.domain) : []).flatMap(
      (key) => this.describe({ shape: 'hostname', key }) ?? [],
    );
  }

  /** Gives the Services that a hostname's health depends on, in each cluster. */
  backendsOf(name: string): { cluster: string; service: string }[] {
    const offers = hostOffers(standingOf(name, this.index.rowsAt(HOSTNAME_INDEX, name), this.viewer), this.viewer);
    return offers.flatMap(({ cluster, backends }) => backends.map((service) => ({ cluster: cluster.id, service })));
  }

  summaryOf(found: SharedName): SharedNameSummary {
    const { name, shape, owner, records, claims, deciding } = found;
    const health = healthByCluster(claims);
    const idsOf = (state: ClusterHealth['state']): string[] =>
      health.filter((each) => each.state === state).map(({ id }) => id);
    return {
      name,
      kind: KIND_OF_SHAPE[shape],
      owners: ownersOf(found),
      reservedUntil: owner?.reservedUntil ? isoTime(owner.reservedUntil) : null,
      static: records.length > 0,
      clusters: health.map(({ id }) => id),
      healthyClusters: idsOf('healthy'),
      drainedClusters: unique(
        claims.filter((claim) => !claim.ignored && drainOf(claim)).map(({ cluster }) => cluster.id),
      ),
      failsOpenTo: clustersFailingOpen(deciding, this.viewer),
      ignoredClaims: claims.filter(({ ignored }) => ignored).length,
      waiting: claims.some(({ isWaiting }) => isWaiting),
      inNoZone: isInNoZone(found),
    };
  }

  shownClaim(claim: JudgedClaim): NameClaim {
    const { cluster, namespace, object, type = null, values, ignored } = claim;
    const reason = ignored ?? troubleOf(claim);
    const drainedAs = drainedNameOf(claim);
    const health = reason ? 'unhealthy' : 'healthy';
    return {
      cluster: cluster.id,
      namespace,
      object,
      type,
      values,
      state: ignored ? 'ignored' : health,
      reason: reason ? explained(reason, this.viewer.scope) : null,
      ...(!ignored && drainOf(claim) && { drained: true }),
      ...(!ignored && drainedAs && { drainedAs }),
      ...(claim.isWaiting && { waiting: true }),
    };
  }
}

/** Gives the name that `names drain` was given, if that is what drains a claim. */
function drainedNameOf({ drain }: JudgedClaim): string | undefined {
  return drain?.terms && 'name' in drain.terms ? String(drain.terms.name) : undefined;
}

function isInNoZone({ shape, zone }: SharedName): boolean {
  return shape === 'hostname' && zone === undefined;
}

/** Gives the namespace that has a name, or those that share it. */
export function ownersOf({ owner, claims }: SharedName): string[] {
  if (owner?.reservedUntil) return [owner.namespace];
  const counting = claims.filter(({ ignored, cluster }) => !ignored && !isStaticRecord(cluster.id));
  return unique(counting.map(({ namespace }) => namespace)).sort();
}
