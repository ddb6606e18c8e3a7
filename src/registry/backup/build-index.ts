import type { RecordOf } from '../../api/backup.ts';
import { Problem } from '../../api/problem.ts';
import { unique } from '../../base/lists.ts';
import { INDEX_FAMILIES } from '../../fleet/index-families.ts';
import type { FleetFamily } from '../../fleet/index-family.ts';
import { blobKey, FLEET } from '../../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import {
  bucketsOf,
  type ClusterManifest,
  type FamilyIndex,
  KEY_SPACE,
  type KeyRange,
  keyPosition,
  type Manifest,
  rangeOf,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { writeBuckets } from '../../snapshot/partition.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import { clustersToLookUp, conflictsThatFit } from '../index/side-tables.ts';
import { byCluster, withEmptyRunsJoined } from '../index/writer.ts';
import type { State } from '../store/state.ts';
import { rowsRemembering } from './read.ts';
import { sortable, stage, staged, stagedOne } from './staging.ts';

// Builds the fleet index of a restore beside the live one, a slice of the key space at a time.

/** The rows of one slice are in memory together, and come to about this many shards. */
const SHARDS_PER_SLICE = 64;

/** For each key, each cluster's rows. */
type PushedRows = Map<string, Map<string, unknown[]>>;

export function manifestOf({ blobs }: State, { id, manifest: hash }: RecordOf<'cluster'>): ClusterManifest {
  const manifest = blobs.manifest<ClusterManifest>(id, hash);
  if (!manifest?.facts) throw new Problem('invalid', `the snapshot of ${id} was not uploaded, so nothing was changed`);
  return manifest;
}

function slicesOf(state: State, { name }: FleetFamily) {
  return [...staged(state, 'indexSlice', { after: `${name} `, before: `${name} ~` })];
}

/** Builds the next slice, or gives false if the index is whole. */
export function buildNextSlice(state: State): boolean {
  for (const family of INDEX_FAMILIES) {
    const start = slicesOf(state, family).at(-1)?.end ?? 0;
    if (start === KEY_SPACE) continue;
    buildSlice(state, family, { start, end: start + sliceWidth(state, family) });
    return true;
  }
  return false;
}

export function builtIndex(state: State): Manifest {
  const families: Record<string, FamilyIndex> = {};
  for (const family of INDEX_FAMILIES) {
    const slices = slicesOf(state, family);
    const keys = slices.reduce((sum, slice) => sum + slice.keys, 0);
    families[family.name] = { keys, buckets: withEmptyRunsJoined(slices.flatMap(({ buckets }) => buckets)) };
  }
  return { format: PUSH_FORMAT, families };
}

/** Keys are spread evenly by their hashes, so slices of one width have about as many rows each. */
function sliceWidth(state: State, { name }: FleetFamily): number {
  let shards = 0;
  for (const cluster of staged(state, 'cluster')) {
    shards += bucketsOf(manifestOf(state, cluster), name).flatMap(shardsIn).length;
  }
  const halvings = Math.ceil(Math.log2(Math.max(1, shards / SHARDS_PER_SLICE)));
  return KEY_SPACE / 2 ** halvings;
}

function buildSlice(state: State, family: FleetFamily, range: KeyRange): void {
  const { config } = stagedOne(state, 'config');
  const now = state.clock.now();
  const pushedRows = pushedIn(state, family, range);
  const pastRows = rememberedIn(state, family, range);

  const rowsByKey = new Map<string, FleetRow[]>();
  for (const key of unique([...pushedRows.keys(), ...pastRows.keys()])) {
    const pushedBy = pushedRows.get(key) ?? new Map<string, unknown[]>();
    let rows = (pastRows.get(key) ?? []).filter((row) => !family.hasLapsed?.(row, now));
    // Each cluster's remembered rows are replaced by real ones, just as if it had pushed the key again.
    for (const cluster of unique([...rows.map((row) => row.cluster), ...pushedBy.keys()])) {
      const own = family.merge({ key, cluster, pushed: pushedBy.get(cluster) ?? [], indexed: rows, now, config });
      rows = [...rows.filter((row) => row.cluster !== cluster), ...own];
    }
    if (rows.length === 0) continue;
    rows = family.settle?.(key, rows, config) ?? rows;
    rowsByKey.set(key, rows.sort(byCluster));
    const clusters = clustersToLookUp(family, key, rows, config);
    if (clusters.length > 0) stage(state, 'lookUp', key, { name: key, clusters });
    const name = `${family.name}/${key}`;
    const conflicts = conflictsThatFit(family.conflicts?.(key, rows, now, config) ?? []);
    if (conflicts.length > 0) stage(state, 'conflicts', name, { name, conflicts });
  }
  const buckets = writeBuckets(family.name, range, rowsByKey, (shard) => state.blobs.put(FLEET, shard));
  const slice = { family: family.name, end: range.end, keys: rowsByKey.size, buckets };
  stage(state, 'indexSlice', `${family.name} ${sortable(range.start)}`, slice);
}

function pushedIn(state: State, family: FleetFamily, { start, end }: KeyRange): PushedRows {
  const pushed: PushedRows = new Map();
  for (const cluster of staged(state, 'cluster')) {
    const buckets = bucketsOf(manifestOf(state, cluster), family.name);
    const overlapping = buckets.filter((_, at) => rangeOf(buckets, at).start < end && rangeOf(buckets, at).end > start);
    const hashes = overlapping.flatMap(shardsIn);
    requireStored(state, cluster.id, hashes);
    for (const [key, rows] of state.blobs.entries(cluster.id, hashes)) {
      const position = keyPosition(key);
      if (position >= start && position < end) pushed.set(key, (pushed.get(key) ?? new Map()).set(cluster.id, rows));
    }
  }
  return pushed;
}

function rememberedIn(state: State, { name }: FleetFamily, { start, end }: KeyRange): Map<string, FleetRow[]> {
  const remembered = new Map<string, FleetRow[]>();
  const ids = { after: `${name} ${sortable(start)}`, before: `${name} ${sortable(end)}` };
  for (const record of staged(state, 'ownership', ids)) {
    remembered.set(record.key, [...(remembered.get(record.key) ?? []), ...rowsRemembering(record)]);
  }
  return remembered;
}

/** A shard that is passed over would make its names look as if they did not exist. */
export function requireStored({ blobs }: State, dataset: string, hashes: string[]): void {
  if (blobs.stored(hashes.map((hash) => blobKey(dataset, hash))).size === unique(hashes).length) return;
  throw new Problem('invalid', `part of the snapshot of ${dataset} was not uploaded, so nothing was changed`);
}
