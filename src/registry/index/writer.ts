// Keeps the fleet index in line with the clusters' snapshots.

import { compareText, unique } from '../../base/lists.ts';
import { INDEX_FAMILIES } from '../../fleet/index-families.ts';
import type { Conflict, FleetFamily } from '../../fleet/index-family.ts';
import { blobKey, FLEET } from '../../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  contentHash,
  type FamilyIndex,
  type KeyRange,
  keyPosition,
  liesIn,
  type Manifest,
  rangeOf,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { type Blob, blobOf, writeBuckets } from '../../snapshot/partition.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import { type NewEvent, recordObserved } from '../store/events.ts';
import { releasing, type State } from '../store/state.ts';
import { fleetAsJudged } from './condition-changes.ts';
import { nameChanges } from './name-changes.ts';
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
  /** An edit that may be large has a name, so that it can be worked out in slices. Its `rewrite` must write nothing. */
  name?: string;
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
    const revisions = { before: isUnknown ? undefined : before, after };
    const changes = state.slices.step(`changes ${family.name}`, () =>
      changedRows(state, cluster, family.name, revisions),
    );
    const rewrite = (key: string, indexed: FleetRow[]): FleetRow[] => {
      const others = indexed.filter((row) => row.cluster !== cluster);
      // Nothing is reserved or retained for a cluster that an operator has removed.
      if (!after) return others;
      return [
        ...others,
        ...family.merge({ key, cluster, pushed: changes.get(key) ?? [], indexed, now, config, looksUp }),
      ];
    };
    return { keys: [...changes.keys()], everyKey: isUnknown, rewrite, name: 'merge' };
  });
}

/** Goes over a recovered index: it drops lost shards and the rows of removed clusters, and finds the conflicts again. */
export function tidyFleet(state: State): void {
  const rewrite = (_: string, rows: FleetRow[]): FleetRow[] => rows.filter((row) => state.find('cluster', row.cluster));
  editFleet(state, () => ({ keys: [], everyKey: true, rewrite }));
}

/** Judges every key of one family again, under a config that has changed. */
export function resettleFleet(state: State, family: FleetFamily): void {
  editFleet(state, (each) => ({ keys: [], everyKey: each === family, rewrite: (_, rows) => rows, name: 'resettle' }));
}

/** Rewrites the rows of some keys of one family. */
export function rewriteInFleet<Row extends FleetRow>(
  state: State,
  family: FleetFamily<unknown, Row>,
  keys: string[],
  rewrite: (key: string, rows: Row[]) => Row[],
): void {
  editFleet(state, ({ name }) => ({ keys: name === family.name ? keys : [], everyKey: false, rewrite }));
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

/** What an edit makes of one bucket, or of a part of it. */
interface BucketPlan {
  buckets: Bucket[];
  shards: Blob[];
  keysBefore: number;
  keysAfter: number;
  lookUps: [name: string, clusters: string[]][];
  /** These are the conflicts of each key that was rewritten, even if it has none. */
  conflicts: [name: string, conflicts: Conflict[]][];
  events: NewEvent[];
}

function editFamily(state: State, family: FleetFamily, index: FamilyIndex, edit: Edit): FamilyIndex {
  if (!edit.everyKey && edit.keys.length === 0) return index;
  // When every bucket is read, the keys are counted afresh, since shards may have been lost.
  const edited: FamilyIndex = { keys: edit.everyKey ? 0 : index.keys, buckets: [] };
  const plans = plansFor(state, family, index, edit);
  // Work in slices must write last. Elsewhere each plan is carried out at once, so the index is never all in memory.
  for (const [bucket, plan] of state.platform.sliceMs === undefined ? plans : [...plans]) {
    edited.buckets.push(...(plan?.buckets ?? [bucket]));
    if (!plan) continue;
    edited.keys += plan.keysAfter - (edit.everyKey ? 0 : plan.keysBefore);
    carryOut(state, plan, shardsIn(bucket));
  }
  return { ...edited, buckets: withEmptyRunsJoined(edited.buckets) };
}

/** Yields each bucket that the edit does not touch, and the others once for each of their plans. */
function* plansFor(
  state: State,
  family: FleetFamily,
  { buckets }: FamilyIndex,
  edit: Edit,
): Generator<[Bucket, BucketPlan?]> {
  const isSliced = edit.name !== undefined && state.platform.sliceMs !== undefined;
  const step = <Result>(key: unknown[], compute: () => Result): Result =>
    isSliced ? state.slices.step([edit.name, family.name, ...key].join(), compute) : compute();
  const configHash = isSliced ? contentHash(JSON.stringify(state.get('config'))) : '';
  const keysByBucket = step(['keys', buckets], () => Map.groupBy(edit.keys, (key) => bucketIndexOf(buckets, key)));
  for (const [at, bucket] of buckets.entries()) {
    if (!edit.everyKey && !keysByBucket.has(at)) {
      yield [bucket];
      continue;
    }
    const whole = rangeOf(buckets, at);
    const parts = step(['parts', whole.start, whole.end], () => inParts(whole, keysByBucket.get(at) ?? []));
    for (const { keys, ...range } of parts) {
      const plan = (): BucketPlan => planBucket(state, family, { ...edit, keys }, bucket, range);
      yield [bucket, step(['plan', configHash, range.start, range.end, ...bucket], plan)];
    }
  }
}

/** A first push puts all of its keys into one empty bucket, which would be too much for one step. */
const KEYS_PER_STEP = 2000;

function inParts({ start, end }: KeyRange, keys: string[]): (KeyRange & { keys: string[] })[] {
  if (keys.length <= KEYS_PER_STEP || end - start === 1) return [{ start, end, keys }];
  const middle = Math.floor((start + end) / 2);
  const { lower = [], upper = [] } = Object.groupBy(keys, (key) => (keyPosition(key) < middle ? 'lower' : 'upper'));
  return [...inParts({ start, end: middle }, lower), ...inParts({ start: middle, end }, upper)];
}

function planBucket(state: State, family: FleetFamily, edit: Edit, bucket: Bucket, range: KeyRange): BucketPlan {
  const fleet = fleetAsJudged(state);
  const { config, now } = fleet;
  const stored = state.blobs.entries<FleetRow>(FLEET, shardsIn(bucket));
  const rowsByKey = new Map([...stored].filter(([key]) => liesIn(range, key)));
  const plan: Omit<BucketPlan, 'buckets' | 'keysAfter'> = {
    shards: [],
    keysBefore: rowsByKey.size,
    lookUps: [],
    conflicts: [],
    events: [],
  };
  // With no caller, the Registry is rebuilding its index, and nothing has happened to the names.
  const isNews = state.journal.actor !== null;
  const isLapsed = (row: FleetRow): boolean => family.hasLapsed?.(row, now) ?? false;
  const keysToRewrite = new Set([...edit.keys, ...(edit.everyKey ? rowsByKey.keys() : [])]);
  const lapsedKeys = [...rowsByKey].filter(([, rows]) => rows.some(isLapsed)).map(([key]) => key);
  for (const key of unique([...keysToRewrite, ...lapsedKeys])) {
    const standing = (rowsByKey.get(key) ?? []).filter((row) => !isLapsed(row));
    const rewritten = keysToRewrite.has(key) ? edit.rewrite(key, standing).sort(byCluster) : standing;
    const rows = family.settle?.(key, rewritten, config) ?? rewritten;
    if (rows.length > 0) rowsByKey.set(key, rows);
    else rowsByKey.delete(key);

    const due = clustersToLookUp(family, key, rows, config);
    if (due.length > 0) plan.lookUps.push([key, due]);
    const conflicts = family.conflicts?.(key, rows, now, config);
    if (conflicts) plan.conflicts.push([`${family.name}/${key}`, conflicts]);
    if (isNews) plan.events.push(...nameChanges(family, key, { rows: standing, fleet }, { rows, fleet }));
  }
  const buckets = writeBuckets(family.name, range, rowsByKey, (shard) => plan.shards.push(shard));
  return { ...plan, buckets, keysAfter: rowsByKey.size };
}

/** `inUse` lists the shards that the index has in the bucket's place now, which are not written again. */
function carryOut(state: State, { shards, lookUps, conflicts, events }: BucketPlan, inUse: string[]): void {
  const isStored = ({ hash }: Blob): boolean =>
    inUse.includes(hash) && state.blobs.stored([blobKey(FLEET, hash)]).size > 0;
  for (const shard of shards) if (!isStored(shard)) state.blobs.put(FLEET, shard);
  for (const [name, clusters] of lookUps) listForLookUp(state, name, clusters);
  recordConflicts(state, conflicts);
  for (const event of events) recordObserved(state, event);
}

/** Keys that come and go would otherwise leave ever more empty buckets in the index's manifest. */
export function withEmptyRunsJoined(buckets: Bucket[]): Bucket[] {
  const hasShards = (bucket: Bucket | undefined): boolean => shardsIn(bucket).length > 0;
  return buckets.filter((bucket, at) => at === 0 || hasShards(bucket) || hasShards(buckets[at - 1]));
}

export function byCluster(a: FleetRow, b: FleetRow): number {
  return compareText(a.cluster, b.cluster);
}
