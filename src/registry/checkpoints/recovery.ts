import { inBatches } from '../../base/lists.ts';
import { defaultResolverConfig } from '../../config/resolver.ts';
import { INDEX_FAMILIES } from '../../fleet/index-families.ts';
import {
  blobKey,
  CATALOG_KEY,
  type Catalog,
  type Cluster,
  datasetsIn,
  FLEET,
  type NamedDataset,
  parseCatalog,
} from '../../snapshot/catalog.ts';
import { FAMILIES } from '../../snapshot/families/index.ts';
import { bucketsOf, shardsIn } from '../../snapshot/manifest.ts';
import { blobOf } from '../../snapshot/partition.ts';
import { summaryIfValid } from '../commands/push-checks.ts';
import { rememberRevoked } from '../commands/tokens.ts';
import { mergeIntoFleet, tidyFleet } from '../index/writer.ts';
import { datasetOf, GRACE_MS, InKv } from '../store/blobs.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP } from '../store/platform.ts';
import type { State } from '../store/state.ts';
import { doubtWhatKvHolds, epochAfter, isUnknownCatalog } from './rollback.ts';

/** A row holds 2 MB, and a catalog may be larger, so it is kept in parts of this many characters. */
const PART_LENGTH = 256 * 1024;

/**
 * Takes one step in starting a Registry that is empty, or that has gone back in time. It copies what KV holds, but
 * first waits for KV to settle, because recovering an out-of-date catalog would undo checkpoints for good.
 */
export async function recover(state: State): Promise<void> {
  const { readAt = 0 } = state.find('recovery') ?? {};
  const settledAt = state.clock.now() + state.platform.kvSettleMs;
  // The wait is longer than this only if the clock has been set back.
  if (readAt > settledAt) state.update('recovery', { readAt: settledAt });
  if (state.clock.now() < readAt) return;
  if (!state.find('recoveredText', '0')) await readCatalog(state);
  const parts = state.all('recoveredText').sort((a, b) => a.at - b.at);
  if (parts.length === 0) return;
  const catalog = parseCatalog(parts.map(({ text }) => text).join(''));
  if (await copyBlobs(state, catalog)) state.transaction(() => resume(state, catalog));
}

async function readCatalog(state: State): Promise<void> {
  const { kv, kvSettleMs } = state.platform;
  const hasWaited = state.find('recovery') !== undefined;
  const text = await kv.get(CATALOG_KEY);
  if (state.find('meta') && !isUnknownCatalog(state, text)) return state.transaction(() => carryOn(state, text));
  if (text === null && hasWaited) throw new Error('the catalog has gone from KV');
  if (text === null) return state.transaction(() => createDocuments(state, undefined));
  // A catalog that cannot be read is reported now, rather than after the wait.
  parseCatalog(text);
  if (!hasWaited && kvSettleMs > 0) return state.create('recovery', '', { readAt: state.clock.now() + kvSettleMs });
  state.transaction(() => {
    const { seenEpoch } = state.find('recovery') ?? {};
    state.erase();
    state.create('recovery', '', { readAt: 0, seenEpoch });
    for (let at = 0; at < text.length; at += PART_LENGTH) {
      state.create('recoveredText', String(at), { at, text: text.slice(at, at + PART_LENGTH) });
    }
  });
}

/** What the Registry forgot never reached KV, so its own data is the best there is. A new epoch makes isolates take it. */
function carryOn(state: State, kvCatalog: string | null): void {
  doubtWhatKvHolds(state, kvCatalog);
  const now = state.clock.now();
  state.update('meta', { epoch: epochAfter(state, state.get('meta').epoch) });
  state.update('collection', { sweep: { at: now + GRACE_MS } });
  state.publishAtOnce();
  state.delete('recovery');
}

/** Copies as many blobs as one step may, and says whether that was all of them. */
async function copyBlobs(state: State, catalog: Catalog): Promise<boolean> {
  // Manifests come in the first round, and the shards that they list in the next.
  let readsLeft = KV_OPERATIONS_PER_STEP;
  while (readsLeft > 0) {
    const wanted = wantedKeys(state, catalog, readsLeft);
    if (wanted.length === 0) return true;
    readsLeft -= wanted.length;
    for (const keys of inBatches(wanted, KV_CONCURRENCY)) {
      const texts = await Promise.all(keys.map((key) => state.platform.kv.get(key)));
      state.transaction(() => {
        for (const [at, key] of keys.entries()) keepOrGiveUp(state, catalog, key, texts[at] ?? '');
      });
    }
  }
  return false;
}

/** The keys of a dataset's current revision whose text the Registry does not have. */
function missingKeys({ blobs }: State, { dataset, stored }: NamedDataset): string[] {
  const keys = blobs.keysOf(dataset, stored.manifest);
  const present = blobs.stored(keys);
  return keys.filter((key) => !present.has(key));
}

function wantedKeys(state: State, catalog: Catalog, limit: number): string[] {
  const lost = new Set(state.get('recovery').lost);
  const wanted: string[] = [];
  for (const dataset of datasetsIn(catalog)) {
    if (wanted.length >= limit) break;
    wanted.push(...missingKeys(state, dataset).filter((key) => !lost.has(key)));
  }
  return wanted.slice(0, limit);
}

/** Stores a blob from KV, or notes it as lost if it is missing, corrupt or invalid. */
function keepOrGiveUp(state: State, catalog: Catalog, key: string, text: string): void {
  const dataset = datasetOf(key);
  const blob = blobOf(text);
  const isClusterShard = catalog.clusters.some(({ id, manifest }) => id === dataset && manifest !== blob.hash);
  const summary = isClusterShard ? summaryIfValid(blob) : undefined;
  const isUsable = key === blobKey(dataset, blob.hash) && (summary !== undefined || !isClusterShard);
  if (isUsable) state.blobs.put(dataset, blob, summary, InKv.YES);
  else state.update('recovery', { lost: [...state.get('recovery').lost, key] });
}

/** Creates the documents that every running Registry has. */
function createDocuments(state: State, catalog: Catalog | undefined): void {
  const now = state.clock.now();
  const { version = 0, config = defaultResolverConfig(), fleet = null } = catalog ?? {};
  const epoch = epochAfter(state, catalog?.epoch ?? 0);
  const published = (catalog ? datasetsIn(catalog) : []).map(({ dataset, stored }) => [dataset, [stored.manifest]]);
  // The index lists every family that it was built with, and the Registry goes on to learn the others.
  const indexed = state.blobs.manifest(FLEET, fleet?.manifest)?.families ?? {};
  const unindexed = INDEX_FAMILIES.map(({ name }) => name).filter((name) => !(name in indexed));
  const families = FAMILIES.map(({ name }) => name).filter((name) => !unindexed.includes(name));
  state.create('meta', '', { epoch, version, fleet, families });
  state.create('config', '', config);
  state.create('uptime', '', { awakeAt: now, countedUntil: now });
  state.create('budget', '', { debtAt: now });
  state.create('collection', '', { sweep: { at: now + GRACE_MS } });
  state.create('queries', '', {});
  state.create('publishing', '', { published: Object.fromEntries(published), version });
  state.delete('recovery');
}

/** Starts the Registry from KV's catalog, once every blob that can be had has been copied. */
function resume(state: State, catalog: Catalog): void {
  const damaged = datasetsIn(catalog)
    .filter((dataset) => missingKeys(state, dataset).length > 0)
    .map(({ dataset }) => dataset);
  createDocuments(state, catalog);
  for (const { at } of state.all('recoveredText')) state.delete('recoveredText', String(at));
  for (const token of catalog.tokens) state.put('token', token.id, token);
  for (const hash of catalog.revokedTokens ?? []) rememberRevoked(state, hash);
  for (const identity of catalog.identities) state.put('identity', identity.cluster, identity);
  for (const cluster of catalog.clusters) {
    state.put('cluster', cluster.id, { ...cluster, sharedRowsLost: hasLostSharedRows(state, cluster) || undefined });
    state.create('contact', cluster.id, { uptime: state.clock.now(), incomplete: damaged.includes(cluster.id) });
  }

  tidyFleet(state);
  // The index matches a cluster only where both come from one checkpoint.
  const indexIsSound = !damaged.includes(FLEET) && catalog.fleet?.checkpoints.length;
  for (const { id, manifest, checkpoints, sharedRowsLost } of catalog.clusters) {
    if (indexIsSound && checkpoints.length > 0 && !sharedRowsLost) continue;
    // What is left of a damaged cluster is added to the index, but what is missing is not taken out of it.
    mergeIntoFleet(state, id, damaged.includes(id) ? undefined : 'unknown', state.blobs.manifest(id, manifest));
  }
  state.publishAtOnce();
}

/** Whether anything that the fleet index is built from is among what a cluster has lost. */
function hasLostSharedRows({ blobs }: State, { id, manifest: hash }: Cluster): boolean {
  const manifest = blobs.manifest(id, hash);
  if (!manifest) return true;
  const shards = INDEX_FAMILIES.flatMap(({ name }) => bucketsOf(manifest, name).flatMap(shardsIn));
  return blobs.stored(shards.map((shard) => blobKey(id, shard))).size < shards.length;
}
