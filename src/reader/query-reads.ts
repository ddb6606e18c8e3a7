import type { Clock } from '../base/clock.ts';
import { withTimeout } from '../base/clock.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { RowReader } from '../resolver/context.ts';
import type { Cluster, Stored } from '../snapshot/catalog.ts';
import { FLEET } from '../snapshot/catalog.ts';
import type { Family, FleetFamily, FleetRow } from '../snapshot/families/family.ts';
import { QUERY_DEADLINE_MS } from '../upstream/budget.ts';
import { type Snapshots, Unreadable } from './snapshots.ts';
import type { Asking } from './stores.ts';

/** Reads the rows for one query under one catalog, within the query's deadline, and remembers what it read from. */
export class QueryReads implements RowReader {
  /** The owners whose rows have been asked for. */
  readonly owners = new Set<string>();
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

  async #rows<Row>(owner: string, stored: Stored | null, family: Family, key: string): Promise<readonly Row[]> {
    this.owners.add(owner);
    if (!stored) return [];
    const inMemory = this.#snapshots.peekRows<Row>(stored, family, key);
    if (inMemory) return inMemory;
    try {
      return await this.inTime(this.#snapshots.rows<Row>(owner, stored, family, key));
    } catch (error) {
      throw error instanceof Unreadable ? error : new Unreadable(owner, "the query's time ran out");
    }
  }
}
