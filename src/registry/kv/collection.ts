import { backoffMs } from '../../base/clock.ts';
import { inBatches } from '../../base/lists.ts';
import { BLOB_PREFIX } from '../../snapshot/catalog.ts';
import { GRACE_MS, InKv, ownerOf } from '../blobs.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP, throwFirstFailure } from '../platform.ts';
import { referencedKeys } from '../roots.ts';
import type { State } from '../state.ts';
import { compareWithKv, mustRecover } from './rollback.ts';

/** Runs are spaced out, because under churn something is always due and each run costs an alarm. */
const PAUSE_MS = 30_000;
const BLOBS_PER_RUN = 4000;

export function collectionDueAt(state: State): number {
  const { notBefore, pausedUntil, sweep } = state.get('collection');
  return Math.max(notBefore, pausedUntil, Math.min(state.blobs.nextCheckAt(), sweep?.at ?? Infinity));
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
    const backlog = blobs.nextCheckAt() <= clock.now();
    state.update('collection', { failures: 0, notBefore: clock.now() + (backlog ? 0 : PAUSE_MS) });
  } catch (error) {
    platform.log('KV refused a delete or a list', error);
    const failures = state.get('collection').failures + 1;
    // These keys go to the back of the queue, so that the Registry's own copies of later blobs can still be dropped.
    blobs.setCheckAt(inKv, clock.now() + GRACE_MS);
    state.update('collection', {
      failures,
      notBefore: clock.now() + backoffMs(clock, failures, PAUSE_MS, 4 * PAUSE_MS),
    });
  }
}

/** Drops the Registry's copy of each blob that is due, and gives the keys that KV may still hold. */
export function dropUnreferenced(state: State): string[] {
  const { blobs, clock } = state;
  if (clock.now() < state.get('collection').pausedUntil) return [];
  const inKv: string[] = [];
  for (const [owner, rows] of Map.groupBy(blobs.due(clock.now(), BLOBS_PER_RUN), ({ key }) => ownerOf(key))) {
    const referenced = referencedKeys(state, owner);
    const stillInUse = rows.map(({ key }) => key).filter((key) => referenced.has(key));
    blobs.setCheckAt(stillInUse, null);
    for (const { key, kv } of rows) {
      if (referenced.has(key)) continue;
      blobs.dropText(key);
      if (kv === InKv.NO) blobs.forget(key);
      else inKv.push(key);
    }
  }
  return inKv;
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
