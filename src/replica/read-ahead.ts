import { type Catalog, FLEET, type Stored } from '../snapshot/catalog.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
import { bucketsOf, shardsIn } from '../snapshot/manifest.ts';
import type { Snapshots } from './snapshots.ts';

/** More shards than this would not fit in memory, and would only push out those that queries use. */
const MAX_SHARDS = 1024;

/**
 * Reads shards before any query needs them. Servers that share a bucket may lose the Registry and KV with one machine,
 * and until another takes over, only what is in memory can answer.
 */
export class ReadAhead {
  readonly #snapshots: Snapshots;
  /** Each revision is read once. This holds the number of shards in those that have been, by manifest. */
  #shardCounts = new Map<string, number>();

  constructor(snapshots: Snapshots) {
    this.#snapshots = snapshots;
  }

  async read({ clusters, fleet }: Catalog): Promise<void> {
    const owners = clusters.map((cluster): [string, Stored] => [cluster.id, cluster]);
    if (fleet) owners.unshift([FLEET, fleet]);
    const counts = new Map<string, number>();
    let room = MAX_SHARDS;
    for (const [owner, stored] of owners) {
      const count =
        this.#shardCounts.get(stored.manifest) ??
        (await this.#readRevision(owner, stored, room).catch(() => undefined));
      // A revision that could not be read is tried again next time.
      if (count === undefined) continue;
      counts.set(stored.manifest, count);
      room -= count;
    }
    this.#shardCounts = counts;
  }

  /** Gives the number of shards read, which is none if they would not fit. */
  async #readRevision(owner: string, stored: Stored, room: number): Promise<number> {
    const manifest = await this.#snapshots.manifest(owner, stored.manifest, false);
    const count = FAMILIES.flatMap(({ name }) => bucketsOf(manifest, name).flatMap(shardsIn)).length;
    if (count > room) return 0;
    for (const family of FAMILIES) await this.#snapshots.family(owner, stored, family);
    return count;
  }
}
