import { backoffMs } from '../../base/clock.ts';
import { inBatches } from '../../base/lists.ts';
import { type Checkpoint, FLEET, KV_SPREAD_MS } from '../../snapshot/catalog.ts';
import { InKv } from '../blobs.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP } from '../platform.ts';
import { releasing } from '../roots.ts';
import type { State } from '../state.ts';
import { pacedAt, spend, writableAt, writesLeft } from './budget.ts';
import { publishCatalog } from './publish-catalog.ts';

const FIRST_RETRY_MS = 2000;
const LAST_RETRY_MS = 5 * 60_000;

function blobsDueAt(state: State): number {
  if (state.get('publishing').pending) return writableAt(state, 'blobs');
  return state.ownersBehind().length > 0 ? Math.max(writableAt(state, 'blobs'), pacedAt(state)) : Infinity;
}

function catalogDueAt(state: State): number {
  const { version, urgentVersion } = state.get('publishing');
  if (version === state.get('meta').version) return Infinity;
  if (urgentVersion > version) return writableAt(state, 'catalog');
  // A checkpoint that is to come will take the catalog along.
  return blobsDueAt(state) < Infinity ? Infinity : Math.max(writableAt(state, 'catalog'), pacedAt(state));
}

export function checkpointDueAt(state: State): number {
  return Math.max(state.get('publishing').notBefore, Math.min(blobsDueAt(state), catalogDueAt(state)));
}

/** One step of copying to KV: the blobs of one instant's revisions, and only then a catalog that names them. */
export async function checkpoint(state: State): Promise<void> {
  const { clock } = state;
  if (clock.now() < checkpointDueAt(state)) return;
  try {
    if (clock.now() >= blobsDueAt(state)) await writePending(state);
    if (clock.now() >= catalogDueAt(state)) await publishCatalog(state);
    if (state.get('publishing').failures > 0) state.update('publishing', { failures: 0 });
  } catch (error) {
    state.platform.log('KV refused a write', error);
    const failures = state.get('publishing').failures + 1;
    const notBefore = clock.now() + backoffMs(clock, failures, FIRST_RETRY_MS, LAST_RETRY_MS);
    state.update('publishing', { failures, notBefore });
  }
}

async function writePending(state: State): Promise<void> {
  const { blobs, platform } = state;
  // Pinning the revisions lets a checkpoint finish under churn, and keeps the fleet index in step with the clusters.
  if (!state.get('publishing').pending) {
    const pins = state
      .ownersBehind()
      .map(([owner, { revision, manifest }]) => [owner, { revision, manifest }] as const);
    state.update('publishing', { pending: Object.fromEntries(pins) });
  }
  const keys = unwrittenKeys(state, Math.min(KV_OPERATIONS_PER_STEP, writesLeft(state, 'blobs')));
  // While KV is failing, one write finds that out as well as six.
  const probe = state.get('publishing').failures > 0 ? 1 : 0;
  for (const batch of [...inBatches(keys.slice(0, probe), 1), ...inBatches(keys.slice(probe), KV_CONCURRENCY)]) {
    if (writesLeft(state, 'blobs') < batch.length) return;
    state.transaction(() => {
      spend(state, batch.length);
      blobs.setKv(batch, InKv.MAYBE);
    });
    const results = await Promise.allSettled(batch.map((key) => platform.kv.put(key, blobs.text(key) as string)));
    blobs.setKv(
      batch.filter((_, at) => results[at]?.status === 'fulfilled'),
      InKv.YES,
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }
  if (unwrittenKeys(state, 1).length === 0) state.transaction(() => promotePending(state));
}

function unwrittenKeys(state: State, limit: number): string[] {
  const keys: string[] = [];
  for (const [owner, { manifest }] of Object.entries(state.get('publishing').pending ?? {})) {
    if (keys.length >= limit) break;
    for (const { key, kv } of state.blobs.held(state.blobs.keysOf(owner, manifest)).values()) {
      if (kv !== InKv.YES) keys.push(key);
    }
  }
  return keys.slice(0, limit);
}

function promotePending(state: State): void {
  const pending = Object.entries(state.get('publishing').pending ?? {});
  const at = state.clock.now();
  releasing(
    state,
    pending.map(([owner]) => owner),
    () => {
      for (const [owner, revision] of pending) {
        const checkpoints = [{ ...revision, at }, ...worthKeeping(state.storedOf(owner)?.checkpoints ?? [], at)];
        const { fleet } = state.get('meta');
        const cluster = state.find('cluster', owner);
        if (owner === FLEET && fleet) state.update('meta', { fleet: { ...fleet, checkpoints } });
        if (cluster) state.put('cluster', owner, { ...cluster, checkpoints });
      }
      state.update('publishing', { pending: null });
    },
  );
  state.catalogChanged('urgent');
}

/** The newest checkpoint that has spread to every location, and the one that will be next to. */
function worthKeeping(checkpoints: Checkpoint[], now: number): Checkpoint[] {
  const hasSpread = ({ at }: Checkpoint): boolean => now - at >= KV_SPREAD_MS;
  return [checkpoints.findLast((each) => !hasSpread(each)) ?? [], checkpoints.find(hasSpread) ?? []].flat();
}
