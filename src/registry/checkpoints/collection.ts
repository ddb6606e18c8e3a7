import { inBatches, unique } from '../../base/lists.ts';
import { backoffMs } from '../../base/time.ts';
import { BLOB_PREFIX } from '../../snapshot/catalog.ts';
import { MAX_SNAPSHOT_BYTES } from '../../snapshot/limits.ts';
import { type BlobRow, datasetOf, GRACE_MS, hashOf, InKv } from '../store/blobs.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP, throwFirstFailure } from '../store/platform.ts';
import { referencedKeys, type State } from '../store/state.ts';
import { compareWithKv, mustRecover } from './rollback.ts';

/** Runs are spaced out, because under churn something is always due and each run costs an alarm. */
const PAUSE_MS = 30_000;
/** Looking at a dataset reads all of its rows and writes one, so a busy dataset is left alone for this long after each time. */
const DATASET_PAUSE_MS = 2 * 60_000;
/** A run takes on no further dataset once it has read this many rows. */
const ROWS_PER_RUN = 20_000;

function nextDatasetDueAt(state: State): number {
  return state.all('collectionDue').reduce((earliest, { at }) => Math.min(earliest, at), Infinity);
}

export function collectionDueAt(state: State): number {
  const { notBefore, pausedUntil, sweep } = state.get('collection');
  // What looked like an outage may have been a rollback, which KV can show only once its last writes have spread.
  const settledAt = state.get('uptime').countedUntil + state.platform.kvSettleMs;
  return Math.max(notBefore, pausedUntil, settledAt, Math.min(nextDatasetDueAt(state), sweep?.at ?? Infinity));
}

/**
 * Keeps every blob that has been in the Registry since a backup or restore began. The grace period covers a short one,
 * so frequent backups cannot put collection off for ever.
 */
export function keepBlobsSince(state: State, startedAt: number): void {
  const now = state.clock.now();
  const isRunningOut = Math.max(startedAt + GRACE_MS, state.get('collection').pausedUntil) < now + GRACE_MS / 2;
  if (isRunningOut) state.update('collection', { pausedUntil: now + GRACE_MS });
}

/** Deletes the blobs that nothing has referred to for the grace period. It never runs beside a checkpoint. */
export async function collect(state: State): Promise<void> {
  const { clock, blobs, platform } = state;
  if (clock.now() < collectionDueAt(state)) return;
  const inKv = state.transaction(() => dropUnreferenced(state));
  const deletable = inKv.slice(0, KV_OPERATIONS_PER_STEP);
  try {
    // A Registry that has gone back in time could delete blobs that KV's catalog names.
    if (deletable.length > 0) await compareWithKv(state);
    if (mustRecover(state)) return;
    for (const keys of inBatches(deletable, KV_CONCURRENCY)) {
      // Every delete must have ended before a checkpoint may write the same key again.
      const results = await Promise.allSettled(
        keys.map((key) => platform.kv.delete(key).then(() => blobs.forget(key))),
      );
      throwFirstFailure(results);
    }
    await sweep(state);
    state.transaction(() => {
      // Datasets whose blobs have now all gone from KV are still due, and this finds their next time.
      if (deletable.length > 0 && deletable.length === inKv.length) dropUnreferenced(state);
      const backlog = nextDatasetDueAt(state) <= clock.now();
      state.update('collection', { failures: 0, notBefore: clock.now() + (backlog ? 0 : PAUSE_MS) });
    });
  } catch (error) {
    platform.log('KV refused a delete or a list', error);
    const failures = state.get('collection').failures + 1;
    const notBefore = clock.now() + backoffMs(clock, failures, PAUSE_MS, 4 * PAUSE_MS);
    state.transaction(() => {
      // These datasets go to the back of the queue, so that the Registry's own copies of others' blobs can still be dropped.
      for (const dataset of unique(inKv.map(datasetOf))) setDue(state, dataset, clock.now() + DATASET_PAUSE_MS);
      state.update('collection', { failures, notBefore });
    });
  }
}

function setDue(state: State, dataset: string, at: number): void {
  if (at < Infinity) state.put('collectionDue', dataset, { owner: dataset, at });
  else state.delete('collectionDue', dataset);
}

/** Drops the Registry's copies of the unused blobs of each dataset that is due, and gives the keys that KV may still hold. */
export function dropUnreferenced(state: State): string[] {
  const now = state.clock.now();
  if (now < state.get('collection').pausedUntil) return [];
  const due = state.all('collectionDue').filter(({ at }) => at <= now);
  const inKv: string[][] = [];
  let rowsRead = 0;
  for (const { owner: dataset } of due.sort((a, b) => a.at - b.at)) {
    if (rowsRead >= ROWS_PER_RUN) break;
    const rows = state.blobs.rowsOf(dataset);
    rowsRead += rows.length;
    inKv.push(dropUnreferencedOf(state, dataset, rows));
  }
  return inKv.flat();
}

function dropUnreferencedOf(state: State, dataset: string, rows: BlobRow[]): string[] {
  const { blobs } = state;
  const now = state.clock.now();
  const referenced = referencedKeys(state, dataset);
  const unreferenced = rows.filter(({ key }) => !referenced.has(key));
  const inGrace = unreferenced.filter(({ keepUntil }) => keepUntil > now);
  const kept = keysKeptBy(state, dataset, inGrace);
  const unused = unreferenced.filter(({ key }) => !kept.has(key));
  const inKv = unused.filter(({ kv }) => kv !== InKv.NO).map(({ key }) => key);
  const notInKv = unused.filter(({ kv }) => kv === InKv.NO).map(({ key }) => key);

  // A dataset is likely to write as many blobs again as it has lately, so that many rows are left for it to overwrite.
  blobs.setSpares(dataset, notInKv.slice(0, inGrace.length));
  for (const key of notInKv.slice(inGrace.length)) blobs.delete(key);
  for (const key of inKv) blobs.dropText(key);

  // The dataset stays due until its unused blobs have gone from KV too.
  const nextEnd = inGrace.reduce((earliest, { keepUntil }) => Math.min(earliest, keepUntil), Infinity);
  if (inKv.length === 0) setDue(state, dataset, Math.max(nextEnd, now + DATASET_PAUSE_MS));
  return inKv;
}

/** Gives the keys of some blobs that are in their grace period, and of the shards of those that are retired manifests. */
function keysKeptBy({ blobs }: State, dataset: string, inGrace: BlobRow[]): Set<string> {
  const kept = new Set<string>();
  for (const { key, isRetired } of inGrace) {
    for (const each of isRetired ? blobs.keysOf(dataset, hashOf(key)) : [key]) kept.add(each);
  }
  return kept;
}

/** A cluster may store its snapshot, its checkpoints, and as much of its last ten minutes of churn as fits in this. */
export const MAX_STORED_BYTES = 8 * MAX_SNAPSHOT_BYTES;
/** A cluster that is over its quota is cut down to this share of it, so that the next upload need not cut again. */
const SHARE_LEFT = 0.75;

/**
 * Ends the grace period of a cluster's oldest unused shards early, if it has too much stored. Refusing its uploads
 * instead would let one namespace's churn stop every other's changes.
 */
export function keepWithinQuota(state: State, dataset: string): void {
  const { blobs } = state;
  const bytes = blobs.bytesOf(dataset);
  if (bytes <= MAX_STORED_BYTES) return;
  const referenced = referencedKeys(state, dataset);
  const newestFirst = blobs.rowsOf(dataset).sort((a, b) => b.keepUntil - a.keepUntil);
  // Isolates may still be reading the revision that was replaced last.
  const inUse = keysKeptBy(state, dataset, newestFirst.filter(({ isRetired }) => isRetired).slice(0, 1));
  // A retired manifest stays, because it keeps KV's copies of its shards for the whole grace period.
  const unused = newestFirst.filter(({ key, isRetired }) => !isRetired && !referenced.has(key) && !inUse.has(key));

  blobs.setSpares(dataset, []);
  let excess = bytes - SHARE_LEFT * MAX_STORED_BYTES;
  for (const { key, kv, size } of unused.reverse()) {
    if (excess <= 0) break;
    excess -= size ?? 0;
    if (kv === InKv.NO) blobs.delete(key);
    else blobs.dropText(key);
  }
}

/** Lists a page of KV's keys, so that blobs which an earlier Registry left behind are collected too. */
async function sweep(state: State): Promise<void> {
  const { sweep: job } = state.get('collection');
  if (!job || state.clock.now() < job.at) return;
  const { keys, cursor } = await state.platform.kv.list(BLOB_PREFIX, job.cursor);
  state.transaction(() => {
    for (const key of keys) state.blobs.noteFound(key);
    state.update('collection', { sweep: cursor === undefined ? null : { at: job.at, cursor } });
  });
}
