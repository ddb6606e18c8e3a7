// What one query reads: within its deadline, within its token's scope, and from an older revision if it must.

import { type Clock, withTimeout } from '../base/time.ts';
import { type FleetFamily, scopedIndexRows, type Viewer } from '../fleet/index-family.ts';
import { isReservation } from '../fleet/ownership.ts';
import { outagesIn } from '../fleet/probes.ts';
import { type Scope, scopedRows } from '../fleet/scope.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Context, RowReader } from '../resolver/context.ts';
import { QUERY_DEADLINE_MS } from '../resolver/upstreams/race.ts';
import { type Catalog, type Checkpoint, type Cluster, FLEET, type Stored } from '../snapshot/catalog.ts';
import { NAMESPACES } from '../snapshot/families/services.ts';
import type { ClusterManifest } from '../snapshot/manifest.ts';
import type { Claim, Family, FleetRow } from '../snapshot/rows.ts';
import { type Snapshots, Unreadable } from './snapshots.ts';

/** Keeps work alive after its request has been answered, as a Worker's `ctx` does. */
export interface Background {
  waitUntil(work: Promise<unknown>): void;
}

/** The request that a question came in. */
export interface Asking {
  askedAt: number;
  background: Background;
}

/** Reads the rows for one query under one catalog, within the query's deadline, and remembers what it read from. */
export class QueryReads implements RowReader {
  /** The datasets whose rows have been asked for. */
  readonly datasets = new Set<string>();
  readonly #snapshots: Snapshots;
  readonly #clock: Clock;
  readonly #fleet: Stored | null;
  readonly #asking: Asking;

  constructor(snapshots: Snapshots, clock: Clock, view: CatalogView, asking: Asking) {
    this.#snapshots = snapshots;
    this.#clock = clock;
    this.#fleet = view.catalog.fleet;
    this.#asking = asking;
  }

  cluster<Row>(cluster: Cluster, family: Family<Row>, key: string): Promise<readonly Row[]> {
    return this.#rows(cluster.id, cluster, family, key);
  }

  fleet<Row, Indexed extends FleetRow>(family: FleetFamily<Row, Indexed>, key: string): Promise<readonly Indexed[]> {
    return this.#rows(FLEET, this.#fleet, family, key);
  }

  /** Rejects at the query's deadline. The work goes on after that, so that the client's retry finds it done. */
  inTime<Value>(work: Promise<Value>): Promise<Value> {
    const { askedAt, background } = this.#asking;
    background.waitUntil(work.catch(() => undefined));
    return withTimeout(this.#clock, Math.max(0, askedAt + QUERY_DEADLINE_MS - this.#clock.now()), work);
  }

  async #rows<Row>(dataset: string, stored: Stored | null, family: Family, key: string): Promise<readonly Row[]> {
    this.datasets.add(dataset);
    if (!stored) return [];
    const inMemory = this.#snapshots.peekRows<Row>(stored, family, key);
    if (inMemory) return inMemory;
    try {
      return await this.inTime(this.#snapshots.rows<Row>(dataset, stored, family, key));
    } catch (error) {
      throw error instanceof Unreadable ? error : new Unreadable(dataset, "the query's time ran out");
    }
  }
}

export function viewerOf({ config, clusters, catalog }: CatalogView, scope: Scope, now: number): Viewer {
  return { config, clusters, outageOf: outagesIn(catalog.outages), scope, now };
}

/** Gives a reader with which the name rules see only the rows in the caller's scope. */
export function scopedReader(whole: RowReader, context: Context): RowReader {
  return {
    cluster: async (cluster, family, key) =>
      scopedRows(context.scope, family, key, await whole.cluster(cluster, family, key)),
    async fleet(family, key) {
      const rows = await whole.fleet(family, key);
      // The rules may not see a reservation, but when it ends the caller's own claim may answer.
      if (rows.some((row) => isReservation(row as Partial<Claim>))) context.volatile = true;
      return scopedIndexRows(context, family, key, rows);
    },
  };
}

/** Gives the namespaces of a cluster that a viewer may see, each with the names of its services. */
export async function servicesByNamespace(
  snapshots: Snapshots,
  cluster: Cluster,
  { scope }: Viewer,
): Promise<Map<string, readonly string[]>> {
  const all = await snapshots.family(cluster.id, cluster, NAMESPACES);
  return scope.isLimited ? new Map([...all].filter(([namespace]) => scope.allows(namespace))) : all;
}

/** Once a checkpoint has been replaced for this long, its blobs may have been collected. */
const REPLACED_CHECKPOINT_MS = 5 * 60_000;

/** The checkpoints that are older than a dataset's revision and still sure to be in KV, the newest first. */
function olderCheckpoints({ revision, checkpoints }: Stored, now: number): Checkpoint[] {
  return checkpoints.filter((checkpoint, index) => {
    const replacedAt = checkpoints[index - 1]?.at ?? Infinity;
    return checkpoint.revision < revision && now - replacedAt <= REPLACED_CHECKPOINT_MS;
  });
}

/** Gives the same catalog with one dataset at its next older checkpoint, or nothing if there is none to be had. */
export async function stepBack(
  snapshots: Snapshots,
  catalog: Catalog,
  dataset: string,
  now: number,
): Promise<Catalog | undefined> {
  if (dataset === FLEET && catalog.fleet) {
    const [older] = olderCheckpoints(catalog.fleet, now);
    return older && { ...catalog, fleet: { ...catalog.fleet, revision: older.revision, manifest: older.manifest } };
  }
  const cluster = catalog.clusters.find(({ id }) => id === dataset);
  if (!cluster) return undefined;
  for (const { revision, manifest } of olderCheckpoints(cluster, now)) {
    // A cluster's facts belong to a revision, so they are read from the older manifest.
    const older = await snapshots.manifest(dataset, manifest, true).catch(() => undefined);
    if (!older) continue;
    const replacement = { ...cluster, revision, manifest, facts: (older as ClusterManifest).facts };
    return { ...catalog, clusters: catalog.clusters.map((each) => (each === cluster ? replacement : each)) };
  }
  return undefined;
}
