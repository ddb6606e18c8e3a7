// Goes through one family of a copy's fleet index. It keeps what it has found in each bucket, and reads only the
// buckets that have changed.

import type { Clock } from '../../base/time.ts';
import { sleep } from '../../base/time.ts';
import type { Fleet } from '../../fleet/index-family.ts';
import { Scope } from '../../fleet/scope.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import { FLEET } from '../../snapshot/catalog.ts';
import { bucketsOf, mergeShards, shardsIn } from '../../snapshot/manifest.ts';
import type { Family } from '../../snapshot/rows.ts';
import { viewerOf } from '../query-reads.ts';
import type { FollowingReplica } from './replica.ts';

/** A reservation or a retained address ends with no change to the index, so all is read again this often. */
const MAX_AGE_MS = 5 * 60_000;

interface Surveying<Row, Finding> {
  family: Family;
  /** A bucket whose text lacks this has nothing to find, and is not parsed. */
  mark?: string;
  find(rowsByKey: Map<string, Row[]>, fleet: Fleet): Finding;
}

export class IndexSurvey<Row, Finding> {
  readonly #replica: FollowingReplica;
  readonly #clock: Clock;
  readonly #surveying: Surveying<Row, Finding>;
  #byBucket = new Map<string, Finding>();
  #basis = { text: '', since: 0 };

  constructor(replica: FollowingReplica, clock: Clock, surveying: Surveying<Row, Finding>) {
    this.#replica = replica;
    this.#clock = clock;
    this.#surveying = surveying;
  }

  /** Gives a finding for each bucket. It rejects if one cannot be read. */
  async take(view: CatalogView): Promise<Finding[]> {
    const fleet = viewerOf(view, Scope.WHOLE_FLEET, this.#clock.now());
    const text = JSON.stringify([fleet.config, [...fleet.clusters.keys()]]);
    const isOutdated = text !== this.#basis.text || Math.abs(fleet.now - this.#basis.since) >= MAX_AGE_MS;
    const basis = isOutdated ? { text, since: fleet.now } : this.#basis;
    const before = isOutdated ? undefined : this.#byBucket;

    const hash = view.catalog.fleet?.manifest;
    const manifest = hash === undefined ? undefined : await this.#replica.snapshots.manifest(FLEET, hash, false);
    const byBucket = new Map<string, Finding>();
    for (const hashes of bucketsOf(manifest, this.#surveying.family.name).map(shardsIn)) {
      byBucket.set(hashes.join(), before?.get(hashes.join()) ?? (await this.#read(hashes, fleet)));
    }
    this.#basis = basis;
    this.#byBucket = byBucket;
    return [...byBucket.values()];
  }

  /** This goes past the cache of parsed shards, which is for the names that clients ask about. */
  async #read(hashes: string[], fleet: Fleet): Promise<Finding> {
    const { mark = '', find } = this.#surveying;
    const { readBlob } = this.#replica.subscription;
    const texts = await Promise.all(hashes.map((hash) => readBlob({ dataset: FLEET, hash, isCheckpointed: false }, 0)));
    // Queries get a turn between buckets.
    await sleep(this.#clock, 0);
    const shards = texts.some((text) => text.includes(mark)) ? texts.map((text) => JSON.parse(text)) : [];
    return find(mergeShards<Row>(shards), fleet);
  }
}
