// Keeps the fleet index in line with the clusters' snapshots.

import { compareText, unique } from '../../base/lists.ts';
import { INDEX_FAMILIES } from '../../fleet/index-families.ts';
import type { FleetFamily } from '../../fleet/index-family.ts';
import { blobKey, FLEET } from '../../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  type FamilyIndex,
  type KeyRange,
  type Manifest,
  rangeOf,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { blobOf, writeBuckets } from '../../snapshot/partition.ts';
import type { Family, FleetRow } from '../../snapshot/rows.ts';
import { releasing, type State } from '../store/state.ts';
import { recordNameChanges } from './name-changes.ts';
import { clustersToLookUp, listForLookUp, recordConflicts } from './side-tables.ts';

interface ManifestPair {
  before: Manifest | undefined;
  after: Manifest | undefined;
}

/** The shards of each bucket of a family that `manifest` has and `other` does not. */
export function bucketsOnlyIn(manifest: Manifest | undefined, other: Manifest | undefined, family: string): string[][] {
  const shared = new Set(bucketsOf(other, family).map((bucket) => shardsIn(bucket).join()));
  return bucketsOf(manifest, family)
    .map(shardsIn)
    .filter((hashes) => !shared.has(hashes.join()));
}

/** The keys whose rows differ between two revisions, with their new rows. Only changed buckets are read. */
function changedRows<Row>(
  { blobs }: State,
  dataset: string,
  family: string,
  { before, after }: ManifestPair,
): Map<string, Row[]> {
  const changes = blobs.entries<Row>(dataset, bucketsOnlyIn(after, before, family).flat());
  for (const hashes of bucketsOnlyIn(before, after, family)) {
    for (const [key, rows] of blobs.entries<Row>(dataset, hashes)) {
      if (!changes.has(key)) changes.set(key, []);
      else if (JSON.stringify(rows) === JSON.stringify(changes.get(key))) changes.delete(key);
    }
  }
  return changes;
}

/** A change to one family of the index. */
interface Edit {
  /** The keys to rewrite, whether or not the index has them yet. */
  keys: string[];
  /** Set to rewrite every key that the index has as well. */
  everyKey: boolean;
  rewrite(key: string, rows: FleetRow[]): FleetRow[];
}

const EMPTY_INDEX: FamilyIndex = { keys: 0, buckets: [[0]] };

/**
 * Brings the index in line with a cluster's new revision, or with no `after` takes the cluster out of it.
 * `before` is the revision that the index reflects. Where that is 'unknown', the whole index is searched.
 */
export function mergeIntoFleet(
  state: State,
  cluster: string,
  before: Manifest | 'unknown' | undefined,
  after: Manifest | undefined,
  looksUp?: boolean,
): void {
  const now = state.clock.now();
  const config = state.get('config');
  const isUnknown = before === 'unknown';
  editFleet(state, (family) => {
    const changes = changedRows(state, cluster, family.name, { before: isUnknown ? undefined : before, after });
    const rewrite = (key: string, indexed: FleetRow[]): FleetRow[] => {
      const others = indexed.filter((row) => row.cluster !== cluster);
      // Nothing is reserved or retained for a cluster that an operator has removed.
      if (!after) return others;
      return [
        ...others,
        ...family.merge({ key, cluster, pushed: changes.get(key) ?? [], indexed, now, config, looksUp }),
      ];
    };
    return { keys: [...changes.keys()], everyKey: isUnknown, rewrite };
  });
}

/** Goes over a recovered index: it drops lost shards and the rows of removed clusters, and finds the conflicts again. */
export function tidyFleet(state: State): void {
  const rewrite = (_: string, rows: FleetRow[]): FleetRow[] => rows.filter((row) => state.find('cluster', row.cluster));
  editFleet(state, () => ({ keys: [], everyKey: true, rewrite }));
}

/** Rewrites the rows of some keys of one family, or of all of them. */
export function rewriteInFleet<Row extends FleetRow>(
  state: State,
  family: FleetFamily<unknown, Row>,
  keys: string[] | 'all',
  rewrite: (key: string, rows: Row[]) => Row[],
): void {
  const edit = keys === 'all' ? { keys: [], everyKey: true } : { keys, everyKey: false };
  editFleet(state, ({ name }) => ({ ...(name === family.name ? edit : { keys: [], everyKey: false }), rewrite }));
}

/** Edits each family, and makes the result the index's next revision if it differs from the current one. */
function editFleet(state: State, editOf: (family: FleetFamily) => Edit): void {
  const { fleet } = state.get('meta');
  const current = state.blobs.manifest(FLEET, fleet?.manifest);
  const families: Record<string, FamilyIndex> = {};
  for (const family of INDEX_FAMILIES) {
    families[family.name] = editFamily(state, family, current?.families[family.name] ?? EMPTY_INDEX, editOf(family));
  }

  const blob = blobOf(JSON.stringify({ format: PUSH_FORMAT, families }));
  const isUnchanged = current !== undefined && blob.hash === fleet?.manifest;
  const isStillUnneeded = !fleet && Object.values(families).every(({ keys }) => keys === 0);
  if (isUnchanged || isStillUnneeded) return;

  state.blobs.put(FLEET, blob);
  const next = { revision: (fleet?.revision ?? 0) + 1, manifest: blob.hash, checkpoints: fleet?.checkpoints ?? [] };
  releasing(state, [FLEET], () => state.update('meta', { fleet: next, fleetChangedAt: state.clock.now() }));
}

/** Works on one bucket at a time, so that the whole index is never in memory. */
function editFamily(state: State, family: FleetFamily, index: FamilyIndex, edit: Edit): FamilyIndex {
  const config = state.get('config');
  const keysByBucket = Map.groupBy(edit.keys, (key) => bucketIndexOf(index.buckets, key));
  const isLapsed = (row: FleetRow): boolean => family.hasLapsed?.(row, state.clock.now()) ?? false;
  // When every bucket is read, the keys are counted afresh, since shards may have been lost.
  const edited: FamilyIndex = { keys: edit.everyKey ? 0 : index.keys, buckets: [] };
  for (const [at, bucket] of index.buckets.entries()) {
    if (!edit.everyKey && !keysByBucket.has(at)) {
      edited.buckets.push(bucket);
      continue;
    }
    const rowsByKey = state.blobs.entries<FleetRow>(FLEET, shardsIn(bucket));
    if (!edit.everyKey) edited.keys -= rowsByKey.size;
    const keysToRewrite = new Set([...(keysByBucket.get(at) ?? []), ...(edit.everyKey ? rowsByKey.keys() : [])]);
    const lapsedKeys = [...rowsByKey].filter(([, rows]) => rows.some(isLapsed)).map(([key]) => key);
    for (const key of unique([...keysToRewrite, ...lapsedKeys])) {
      const standing = (rowsByKey.get(key) ?? []).filter((row) => !isLapsed(row));
      const rewritten = keysToRewrite.has(key) ? edit.rewrite(key, standing).sort(byCluster) : standing;
      const rows = family.settle?.(key, rewritten, config) ?? rewritten;
      listForLookUp(state, key, clustersToLookUp(family, key, rows, config));
      recordNameChanges(state, family, key, { before: standing, after: rows });
      if (rows.length > 0) rowsByKey.set(key, rows);
      else rowsByKey.delete(key);
      const conflicts = family.conflicts?.(key, rows, state.clock.now(), config);
      if (conflicts) recordConflicts(state, `${family.name}/${key}`, conflicts);
    }
    edited.keys += rowsByKey.size;
    edited.buckets.push(...storeBuckets(state, family, rangeOf(index.buckets, at), rowsByKey, shardsIn(bucket)));
  }
  return { ...edited, buckets: withEmptyRunsJoined(edited.buckets) };
}

/** Keys that come and go would otherwise leave ever more empty buckets in the index's manifest. */
export function withEmptyRunsJoined(buckets: Bucket[]): Bucket[] {
  const hasShards = (bucket: Bucket | undefined): boolean => shardsIn(bucket).length > 0;
  return buckets.filter((bucket, at) => at === 0 || hasShards(bucket) || hasShards(buckets[at - 1]));
}

export function byCluster(a: FleetRow, b: FleetRow): number {
  return compareText(a.cluster, b.cluster);
}

/**
 * Stores the keys of one range as shards. The range is split into several buckets if it has grown too large. `inUse`
 * lists the shards that the index has there now, which are not written again.
 */
export function storeBuckets(
  state: State,
  family: Family,
  range: KeyRange,
  rowsByKey: Map<string, FleetRow[]>,
  inUse: string[] = [],
): Bucket[] {
  const isStored = (hash: string): boolean =>
    inUse.includes(hash) && state.blobs.stored([blobKey(FLEET, hash)]).size > 0;
  return writeBuckets(family.name, range, rowsByKey, (shard) => {
    if (!isStored(shard.hash)) state.blobs.put(FLEET, shard);
  });
}
