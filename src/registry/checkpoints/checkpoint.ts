// Copies the Registry's data to KV: the blobs of one instant, and then a catalog that names them.

import { inBatches, unique } from '../../base/lists.ts';
import { backoffMs } from '../../base/time.ts';
import {
  CATALOG_KEY,
  type Catalog,
  type Checkpoint,
  type Cluster,
  datasetsIn,
  KV_SPREAD_MS,
  type Revision,
  type Stored,
} from '../../snapshot/catalog.ts';
import type { ClusterManifest } from '../../snapshot/manifest.ts';
import { lastRevoked } from '../commands/tokens.ts';
import { InKv } from '../store/blobs.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP, throwFirstFailure } from '../store/platform.ts';
import { releasing, type State } from '../store/state.ts';
import { pacedAt, spend, writableAt, writesLeft } from './budget.ts';
import { compareWithKv, mustRecover } from './rollback.ts';

const FIRST_RETRY_MS = 2000;
const LAST_RETRY_MS = 5 * 60_000;

function blobsDueAt(state: State): number {
  if (state.get('publishing').pending) return writableAt(state, 'blobs');
  return state.datasetsBehind().length > 0 ? Math.max(writableAt(state, 'blobs'), pacedAt(state)) : Infinity;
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

/** Takes one step in copying to KV. The blobs of one instant's revisions go first, and then a catalog that names them. */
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

/** Brings KV up to date, whatever the budget says. A checkpoint that is under way may be of older revisions. */
export async function checkpointAtOnce(state: State): Promise<void> {
  while (state.datasetsBehind().length > 0) {
    if (!state.get('publishing').pending) pinRevisions(state);
    for (const batch of inBatches(unwrittenKeys(state, Infinity), KV_CONCURRENCY)) await writeBlobs(state, batch);
    state.transaction(() => promotePending(state));
  }
  await publishCatalog(state);
}

async function writePending(state: State): Promise<void> {
  if (!state.get('publishing').pending) pinRevisions(state);
  const keys = unwrittenKeys(state, Math.min(KV_OPERATIONS_PER_STEP, writesLeft(state, 'blobs')));
  // While KV is failing, the first write goes alone, since one finds that out as well as six would.
  const alone = state.get('publishing').failures > 0 ? 1 : 0;
  const batches = [...inBatches(keys.slice(0, alone), 1), ...inBatches(keys.slice(alone), KV_CONCURRENCY)];
  for (const batch of batches) {
    if (writesLeft(state, 'blobs') < batch.length) return;
    await writeBlobs(state, batch);
  }
  if (unwrittenKeys(state, 1).length === 0) state.transaction(() => promotePending(state));
}

/** Pinning the revisions lets a checkpoint finish under churn, and keeps the fleet index in step with the clusters. */
function pinRevisions(state: State): void {
  const pins = state
    .datasetsBehind()
    .map(({ dataset, stored: { revision, manifest } }) => [dataset, { revision, manifest }]);
  state.update('publishing', { pending: Object.fromEntries(pins) });
}

async function writeBlobs(state: State, keys: string[]): Promise<void> {
  const { blobs, platform } = state;
  state.transaction(() => {
    spend(state, keys.length);
    blobs.setKv(keys, InKv.MAYBE);
  });
  const results = await Promise.allSettled(keys.map((key) => platform.kv.put(key, blobs.text(key) as string)));
  const written = keys.filter((_, at) => results[at]?.status === 'fulfilled');
  blobs.setKv(written, InKv.YES);
  throwFirstFailure(results);
}

function unwrittenKeys(state: State, limit: number): string[] {
  const keys: string[] = [];
  for (const [dataset, { manifest }] of Object.entries(state.get('publishing').pending ?? {})) {
    if (keys.length >= limit) break;
    for (const { key, kv } of state.blobs.stored(state.blobs.keysOf(dataset, manifest)).values()) {
      if (kv !== InKv.YES) keys.push(key);
    }
  }
  return keys.slice(0, limit);
}

/** Makes the pinned revisions their datasets' newest checkpoints, now that KV holds them whole. */
function promotePending(state: State): void {
  const pending = state.get('publishing').pending ?? {};
  releasing(state, Object.keys(pending), () => {
    for (const [dataset, revision] of Object.entries(pending)) addCheckpoint(state, dataset, revision);
    state.update('publishing', { pending: null });
  });
  state.publishAtOnce();
}

function addCheckpoint(state: State, dataset: string, revision: Revision): void {
  const now = state.clock.now();
  const checkpoints = [{ ...revision, at: now }, ...worthKeeping(state.storedOf(dataset)?.checkpoints ?? [], now)];
  state.setCheckpoints(dataset, checkpoints);
}

/** Readers need the newest checkpoint that has spread to every location, and the one that will spread next. */
function worthKeeping(checkpoints: Checkpoint[], now: number): Checkpoint[] {
  const hasSpread = ({ at }: Checkpoint): boolean => now - at >= KV_SPREAD_MS;
  const nextToSpread = checkpoints.findLast((each) => !hasSpread(each));
  return [nextToSpread, checkpoints.find(hasSpread)].filter((each) => each !== undefined);
}

/** KV takes only one write a second to a key, so the catalog is left alone for this long after each. */
const PAUSE_MS = 2000;

/** Writes the catalog to KV, and then lets go of the blobs that only the previous catalog named. */
async function publishCatalog(state: State): Promise<void> {
  // A Registry that has gone back in time must not overwrite the evidence of that.
  await compareWithKv(state);
  if (mustRecover(state)) return;

  const catalog = catalogForKv(state);
  const named = Object.fromEntries(datasetsIn(catalog).map(({ dataset, stored }) => [dataset, [stored.manifest]]));
  const startedAt = state.clock.now();

  // Until the write is known to have been made, KV may hold either catalog, so the blobs of both must be kept.
  const namedByEither = unionByDataset(state.get('publishing').published, named);
  state.transaction(() => {
    spend(state, 1);
    state.update('publishing', { published: namedByEither, attemptedVersion: catalog.version });
  });

  // The revoked tokens go along, so that a Registry which recovers from KV knows that no backup may bring them back.
  await state.platform.kv.put(CATALOG_KEY, JSON.stringify({ ...catalog, revokedTokens: lastRevoked(state) }));

  const done = {
    published: named,
    version: catalog.version,
    behindSince: oldestUnpublishedChange(state, catalog, startedAt),
    notBefore: state.clock.now() + PAUSE_MS,
  };
  state.transaction(() => releasing(state, Object.keys(namedByEither), () => state.update('publishing', done)));
}

/** KV's catalog names each dataset's checkpoint rather than its current revision, so that KV alone can answer. */
function catalogForKv(state: State): Catalog {
  const catalog = state.catalog();
  const clusters = catalog.clusters.map((cluster) => clusterAtCheckpoint(state, cluster));
  return { ...catalog, clusters, fleet: catalog.fleet && atCheckpoint(catalog.fleet) };
}

/** A dataset with no checkpoint stays listed as it is, because its names must fail rather than vanish. */
function atCheckpoint<Dataset extends Stored>(stored: Dataset): Dataset {
  const [checkpoint] = stored.checkpoints;
  return checkpoint ? { ...stored, revision: checkpoint.revision, manifest: checkpoint.manifest } : stored;
}

/** A cluster's facts, such as its domains, belong to a revision, so they go back to the checkpoint with it. */
function clusterAtCheckpoint(state: State, cluster: Cluster): Cluster {
  const older = atCheckpoint(cluster);
  if (older.manifest === cluster.manifest) return older;
  const manifest = state.blobs.manifest<ClusterManifest>(cluster.id, older.manifest);
  return { ...older, facts: manifest?.facts ?? cluster.facts };
}

function unionByDataset(...manifestsByDataset: Record<string, string[]>[]): Record<string, string[]> {
  const union = new Map<string, string[]>();
  for (const [dataset, manifests] of manifestsByDataset.flatMap((each) => Object.entries(each))) {
    union.set(dataset, unique([...(union.get(dataset) ?? []), ...manifests]));
  }
  return Object.fromEntries(union);
}

/** Estimates when the oldest change that KV still lacks was made, or gives null if KV lacks none. */
function oldestUnpublishedChange(state: State, published: Catalog, startedAt: number): number | null {
  const lastCheckpointTimes = state.datasetsBehind().map(({ stored }) => stored.checkpoints[0]?.at ?? 0);
  const isUpToDate = lastCheckpointTimes.length === 0 && state.get('meta').version === published.version;
  if (isUpToDate) return null;
  // A change that KV lacks came after its dataset's last checkpoint, or else during this write.
  const earliestPossible = Math.min(startedAt, ...lastCheckpointTimes);
  return Math.max(state.get('publishing').behindSince ?? startedAt, earliestPossible);
}
