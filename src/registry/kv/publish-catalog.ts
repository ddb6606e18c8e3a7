import { unique } from '../../base/lists.ts';
import { CATALOG_KEY, type Catalog, type Cluster, ownersIn, type Stored } from '../../snapshot/catalog.ts';
import type { ClusterManifest } from '../../snapshot/manifest.ts';
import { releasing } from '../roots.ts';
import type { State } from '../state.ts';
import { spend } from './budget.ts';
import { compareWithKv, mustRecover } from './rollback.ts';

/** KV takes only one write a second to a key, so the catalog is left alone for this long after each. */
const PAUSE_MS = 2000;

/** Writes the catalog to KV, and then lets go of the blobs that only the previous catalog named. */
export async function publishCatalog(state: State): Promise<void> {
  // A Registry that has gone back in time must not overwrite the evidence of that.
  await compareWithKv(state);
  if (mustRecover(state)) return;

  const catalog = catalogForKv(state);
  const named = Object.fromEntries(ownersIn(catalog).map(({ owner, stored }) => [owner, [stored.manifest]]));
  const startedAt = state.clock.now();

  // Until the write is known to have been made, KV may hold either catalog, so the blobs of both must be kept.
  const namedByEither = unionByOwner(state.get('publishing').published, named);
  state.transaction(() => {
    spend(state, 1);
    state.update('publishing', { published: namedByEither, attemptedVersion: catalog.version });
  });

  await state.platform.kv.put(CATALOG_KEY, JSON.stringify(catalog));

  const done = {
    published: named,
    version: catalog.version,
    behindSince: oldestUnpublishedChange(state, catalog, startedAt),
    notBefore: state.clock.now() + PAUSE_MS,
  };
  state.transaction(() => releasing(state, Object.keys(namedByEither), () => state.update('publishing', done)));
}

/** KV's catalog names each owner's checkpoint rather than its current revision, so that KV alone can answer. */
function catalogForKv(state: State): Catalog {
  const catalog = state.catalog();
  const clusters = catalog.clusters.map((cluster) => clusterAtCheckpoint(state, cluster));
  return { ...catalog, clusters, fleet: catalog.fleet && atCheckpoint(catalog.fleet) };
}

/** An owner with no checkpoint stays listed as it is, because its names must fail rather than vanish. */
function atCheckpoint<Owner extends Stored>(stored: Owner): Owner {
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

function unionByOwner(...manifestsByOwner: Record<string, string[]>[]): Record<string, string[]> {
  const union = new Map<string, string[]>();
  for (const [owner, manifests] of manifestsByOwner.flatMap((each) => Object.entries(each))) {
    union.set(owner, unique([...(union.get(owner) ?? []), ...manifests]));
  }
  return Object.fromEntries(union);
}

/** Estimates when the oldest change that KV still lacks was made, or gives null if KV lacks none. */
function oldestUnpublishedChange(state: State, published: Catalog, startedAt: number): number | null {
  const lastCheckpointTimes = state.ownersBehind().map(({ stored }) => stored.checkpoints[0]?.at ?? 0);
  const isUpToDate = lastCheckpointTimes.length === 0 && state.get('meta').version === published.version;
  if (isUpToDate) return null;
  // A change that KV lacks came after its owner's last checkpoint, or else during this write.
  const earliestPossible = Math.min(startedAt, ...lastCheckpointTimes);
  return Math.max(state.get('publishing').behindSince ?? startedAt, earliestPossible);
}
