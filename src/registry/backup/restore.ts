import { randomUUID } from 'node:crypto';
import type { RestoreId, RestoreProgress, RestoreRecords, RestoreRequest } from '../../api/backup.ts';
import { Problem } from '../../api/problem.ts';
import type { Scope } from '../../fleet/scope.ts';
import { keepBlobsSince } from '../checkpoints/collection.ts';
import type { Grant } from '../roles.ts';
import { GRACE_MS } from '../store/blobs.ts';
import type { Documents } from '../store/documents.ts';
import type { State } from '../store/state.ts';
import { buildNextSlice } from './build-index.ts';
import { clearStaged, stage, staged, stageRecord } from './staging.ts';
import { switchOver } from './switch-over.ts';

// A restore uploads its records, builds an index from them, and then switches over in one transaction.
// Until that last step, the fleet goes on as if there were no restore.

function requireEmptyOrForced(state: State, force: boolean): void {
  const count = state.all('cluster').length;
  if (force || count === 0) return;
  const pushed = count === 1 ? 'a cluster has' : `${count} clusters have`;
  throw new Problem(
    'not-empty',
    `${pushed} pushed here, and a restore replaces the whole fleet: give --force to do that`,
  );
}

export function beginRestore(state: State, { force }: RestoreRequest): RestoreId {
  requireEmptyOrForced(state, force);
  clearStaged(state);
  const id = randomUUID();
  const now = state.clock.now();
  state.put('restore', '', { id, force, startedAt: now, calledAt: now, phase: 'uploading' });
  return { id };
}

/** Gives the restore that a call is about, and keeps what it has uploaded for a while longer. */
function continued(state: State, id: string): Documents['restore'] {
  const restore = state.find('restore');
  if (restore?.id !== id) {
    throw new Problem('not-found', 'this restore stood still for too long, or another has begun since: run it again');
  }
  state.update('restore', { calledAt: state.clock.now() });
  keepBlobsSince(state, restore.startedAt);
  return restore;
}

export function stageRecords(state: State, { id, records }: RestoreId & RestoreRecords): void {
  if (continued(state, id).phase !== 'uploading') throw new Problem('conflict', 'this restore takes no more records');
  for (const record of records) stageRecord(state, record);
}

/** Takes one step. The outcome is kept, so that a caller whose reply was lost learns it by asking again. */
export function finishRestore(state: State, { id }: RestoreId, _: Scope, caller: Grant | undefined): RestoreProgress {
  const { phase, force } = continued(state, id);
  if (phase === 'done') return { outcome: Object.assign({}, ...staged(state, 'outcome')) };
  requireEmptyOrForced(state, force);
  if (buildNextSlice(state)) {
    state.update('restore', { phase: 'indexing' });
    return { outcome: null };
  }

  const outcome = switchOver(state, caller?.id);
  clearStaged(state);
  // The lists of tokens could be too long for one row together.
  for (const [field, value] of Object.entries(outcome)) stage(state, 'outcome', field, { [field]: value });
  state.update('restore', { phase: 'done' });
  return { outcome };
}

export function restoreEndDueAt(state: State): number {
  return (state.find('restore')?.calledAt ?? Infinity) + GRACE_MS;
}

export function dropAbandonedRestore(state: State): void {
  if (state.clock.now() < restoreEndDueAt(state)) return;
  clearStaged(state);
  state.delete('restore');
}
