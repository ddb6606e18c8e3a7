import { checkShard } from '../../api/push-checks.ts';
import { inBatches } from '../../base/lists.ts';
import { defaultResolverConfig } from '../../config/resolver.ts';
import { blobKey, CATALOG_KEY, type Catalog, FLEET, parseCatalog, type Stored } from '../../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { contentHash } from '../../snapshot/hash.ts';
import { GRACE_MS, InKv, ownerOf } from '../blobs.ts';
import type { Adoption } from '../documents.ts';
import { mergeIntoFleet, tidyFleet } from '../fleet/fleet-index.ts';
import { KV_CONCURRENCY, KV_OPERATIONS_PER_STEP } from '../platform.ts';
import type { State } from '../state.ts';

function ownersIn({ clusters, fleet }: Catalog): [string, Stored][] {
  return [
    ...clusters.map((cluster): [string, Stored] => [cluster.id, cluster]),
    ...(fleet ? [[FLEET, fleet] as [string, Stored]] : []),
  ];
}

/**
 * One step of starting an empty Registry. With nothing in KV that is all; otherwise it copies what KV holds.
 * It first waits for KV to settle: adopting an out-of-date catalog would undo checkpoints for good.
 */
export async function adopt(state: State): Promise<void> {
  const { clock, platform } = state;
  const started = state.find('adoption');
  if (started && clock.now() < started.readAt) return;
  if (started?.catalog === undefined) {
    const text = await platform.kv.get(CATALOG_KEY);
    if (text === null && !started) return state.transaction(() => begin(state, undefined));
    if (text === null) throw new Error('the catalog has gone from KV');
    parseCatalog(text);
    const mustWait = !started && platform.kvSettleMs > 0;
    state.put(
      'adoption',
      '',
      mustWait ? { readAt: clock.now() + platform.kvSettleMs, lost: [] } : { readAt: 0, catalog: text, lost: [] },
    );
    if (mustWait) return;
  }

  const catalog = parseCatalog(state.get('adoption').catalog as string);
  // Manifests come in the first round, and the shards that they list in the next.
  for (let budget = KV_OPERATIONS_PER_STEP; budget > 0; ) {
    const wanted = wantedKeys(state, catalog, state.get('adoption'), budget);
    if (wanted.length === 0) return state.transaction(() => begin(state, catalog));
    budget -= wanted.length;
    for (const keys of inBatches(wanted, KV_CONCURRENCY)) {
      const texts = await Promise.all(keys.map((key) => platform.kv.get(key)));
      state.transaction(() => {
        for (const [at, key] of keys.entries()) keep(state, catalog, key, texts[at] ?? null);
      });
    }
  }
}

function unheldKeys({ blobs }: State, owner: string, { manifest }: Stored): string[] {
  const keys = blobs.keysOf(owner, manifest);
  const held = blobs.held(keys);
  return keys.filter((key) => !held.has(key));
}

function wantedKeys(state: State, catalog: Catalog, { lost }: Adoption, limit: number): string[] {
  const wanted: string[] = [];
  for (const [owner, stored] of ownersIn(catalog)) {
    if (wanted.length < limit) wanted.push(...unheldKeys(state, owner, stored).filter((key) => !lost.includes(key)));
  }
  return wanted.slice(0, limit);
}

function keep(state: State, catalog: Catalog, key: string, text: string | null): void {
  const owner = ownerOf(key);
  const hash = text === null ? '' : contentHash(text);
  if (text === null || key !== blobKey(owner, hash)) {
    state.update('adoption', { lost: [...state.get('adoption').lost, key] });
    return;
  }
  const isClusterShard = catalog.clusters.some(({ id, manifest }) => id === owner && manifest !== hash);
  state.blobs.put(owner, { hash, text }, isClusterShard ? checkShard({ hash, text }).summary : undefined, InKv.YES);
}

function begin(state: State, catalog: Catalog | undefined): void {
  const now = state.clock.now();
  const owners = catalog ? ownersIn(catalog) : [];
  const damaged = new Set(
    owners.filter(([owner, stored]) => unheldKeys(state, owner, stored).length > 0).map(([owner]) => owner),
  );
  const epoch = Math.max(now, (catalog?.epoch ?? 0) + 1);
  const config = catalog?.config ?? defaultResolverConfig();
  const version = catalog?.version ?? 0;
  state.put('meta', '', {
    format: PUSH_FORMAT,
    epoch,
    version,
    config,
    fleet: catalog?.fleet ?? null,
    fleetChangedAt: null,
  });
  state.put('uptime', '', { downtime: 0, awakeAt: now, countedUntil: now });
  state.put('budget', '', { day: 0, spent: 0, debt: 0, debtAt: now });
  state.put('collection', '', { notBefore: 0, failures: 0, sweep: { at: now + GRACE_MS } });
  state.put('queries', '', {});
  const published = Object.fromEntries(owners.map(([owner, { manifest }]) => [owner, [manifest]]));
  state.put('publishing', '', {
    pending: null,
    published,
    version,
    urgentVersion: 0,
    behindSince: null,
    notBefore: 0,
    failures: 0,
  });
  state.delete('adoption');
  if (!catalog) return;

  for (const token of catalog.tokens) state.put('token', token.id, token);
  for (const cluster of catalog.clusters) {
    state.put('cluster', cluster.id, cluster);
    state.put('contact', cluster.id, { at: null, uptime: now, changedAt: null, incomplete: damaged.has(cluster.id) });
  }
  tidyFleet(state);
  // The index matches the clusters only where both come from one checkpoint.
  const indexIsSound = !damaged.has(FLEET) && catalog.fleet?.checkpoints.length;
  for (const { id, manifest, checkpoints } of catalog.clusters) {
    if (indexIsSound && checkpoints.length > 0) continue;
    // What is left of a damaged cluster is added to the index, but what is missing is not taken out of it.
    mergeIntoFleet(state, id, damaged.has(id) ? undefined : 'unknown', state.blobs.manifest(id, manifest));
  }
  state.catalogChanged('urgent');
}
