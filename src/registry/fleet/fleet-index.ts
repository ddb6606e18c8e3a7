import { FLEET } from '../../snapshot/catalog.ts';
import { FORMAT } from '../../snapshot/limits.ts';
import {
  type Bucket,
  bucketEnd,
  bucketIndexOf,
  type FamilyIndex,
  type Manifest,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { blobOf, partition, shardEntryOf, writeShards } from '../../snapshot/partition.ts';
import { type Families, FLEET_FAMILIES, type FleetFamilies, type FleetFamily } from '../../snapshot/rows.ts';
import { releasing } from '../roots.ts';
import { changedRows } from '../snapshot-diff.ts';
import type { State } from '../state.ts';
import { recordConflicts } from './conflicts.ts';
import { FLEET_RULES } from './fleet-rows.ts';

interface Edit<F extends FleetFamily> {
  /** The keys to rewrite, whether or not the index has them. */
  keys: string[];
  /** Rewrites every key that the index has as well. */
  everyKey: boolean;
  rewrite(key: string, rows: FleetFamilies[F][]): FleetFamilies[F][];
}

/**
 * Brings the index in line with a cluster's new revision; with no `after`, takes the cluster out.
 * `before` is 'unknown' where the index may not match any revision that is held.
 */
export function mergeIntoFleet(
  state: State,
  cluster: string,
  before: Manifest | 'unknown' | undefined,
  after: Manifest | undefined,
): void {
  const everyKey = before === 'unknown';
  editFleet(state, <F extends FleetFamily>(family: F): Edit<F> => {
    const changes = changedRows<Families[F]>(state, cluster, family, { before: everyKey ? undefined : before, after });
    return {
      keys: [...changes.keys()],
      everyKey,
      rewrite: (key, rows) => [
        ...rows.filter((row) => row.cluster !== cluster),
        ...FLEET_RULES[family].admit(cluster, changes.get(key) ?? [], rows, state.clock.now()),
      ],
    };
  });
}

/** Goes over an adopted index: drops lost shards and the rows of removed clusters, and finds the conflicts again. */
export function tidyFleet(state: State): void {
  editFleet(state, () => ({
    keys: [],
    everyKey: true,
    rewrite: (_, rows) => rows.filter(({ cluster }) => state.find('cluster', cluster)),
  }));
}

function editFleet(state: State, editOf: <F extends FleetFamily>(family: F) => Edit<F>): void {
  const { fleet } = state.get('meta');
  const manifest = state.blobs.manifest(FLEET, fleet?.manifest);
  const families = Object.fromEntries(
    FLEET_FAMILIES.map((family) => {
      const index = manifest?.families[family] ?? { keys: 0, buckets: [[0]] };
      return [family, editFamily(state, family, index, editOf(family))];
    }),
  );
  const blob = blobOf(JSON.stringify({ format: FORMAT, families }));
  if (manifest ? blob.hash === fleet?.manifest : !fleet && Object.values(families).every(({ keys }) => keys === 0))
    return;
  state.blobs.put(FLEET, blob);
  const next = { revision: (fleet?.revision ?? 0) + 1, manifest: blob.hash, checkpoints: fleet?.checkpoints ?? [] };
  releasing(state, [FLEET], () => state.update('meta', { fleet: next, fleetChangedAt: state.clock.now() }));
  state.catalogChanged();
}

/** Works a bucket at a time, so that the whole index is never in memory. */
function editFamily<F extends FleetFamily>(state: State, family: F, index: FamilyIndex, edit: Edit<F>): FamilyIndex {
  const keysByBucket = Map.groupBy(edit.keys, (key) => bucketIndexOf(index.buckets, key));
  let keys = edit.everyKey ? 0 : index.keys;
  const buckets = index.buckets.flatMap((bucket, at): Bucket[] => {
    if (!edit.everyKey && !keysByBucket.has(at)) return [bucket];
    const rowsByKey = state.blobs.entries<FleetFamilies[F]>(FLEET, shardsIn(bucket));
    if (!edit.everyKey) keys -= rowsByKey.size;
    for (const key of new Set([...(keysByBucket.get(at) ?? []), ...(edit.everyKey ? rowsByKey.keys() : [])])) {
      const rows = edit
        .rewrite(key, rowsByKey.get(key) ?? [])
        .sort((a, b) => Number(a.cluster > b.cluster) - Number(a.cluster < b.cluster));
      if (rows.length > 0) rowsByKey.set(key, rows);
      else rowsByKey.delete(key);
      const conflicts = FLEET_RULES[family].conflicts?.(key, rows, state.clock.now());
      if (conflicts) recordConflicts(state, `${family}/${key}`, conflicts);
    }
    keys += rowsByKey.size;
    const entries = [...rowsByKey].map(([key, rows]) =>
      shardEntryOf(
        key,
        rows.map((row) => JSON.stringify(row)),
      ),
    );
    return partition({ start: bucket[0], end: bucketEnd(index.buckets, at), entries }).map((range) => {
      const shards = writeShards(family, range.entries);
      for (const shard of shards) state.blobs.put(FLEET, shard);
      return [range.start, ...shards.map(({ hash }) => hash)];
    });
  });
  return { keys, buckets };
}
