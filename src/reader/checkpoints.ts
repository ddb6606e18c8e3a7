import type { Catalog, Checkpoint, Stored } from '../snapshot/catalog.ts';
import { FLEET } from '../snapshot/catalog.ts';
import type { ClusterManifest } from '../snapshot/manifest.ts';
import type { Snapshots } from './snapshots.ts';

// How a reader makes do with checkpoints, when the Registry or a shard cannot be had.

/** Once a checkpoint has been replaced for this long, its blobs may have been collected. */
const REPLACED_CHECKPOINT_MS = 5 * 60_000;

/** KV's catalog names checkpoints, so even a newer one may lag behind a revision that this isolate has served. */
export function keepingLaterRevisions(stored: Catalog, known: Catalog): Catalog {
  const isLater = (mine: Stored | null | undefined, theirs: Stored): boolean => (mine?.revision ?? 0) > theirs.revision;
  const clusters = stored.clusters.map((cluster) => {
    const mine = known.clusters.find(({ id }) => id === cluster.id);
    if (!mine || !isLater(mine, cluster)) return cluster;
    return { ...cluster, revision: mine.revision, manifest: mine.manifest, facts: mine.facts };
  });
  const { fleet } = stored;
  const keepMine = fleet && known.fleet && isLater(known.fleet, fleet);
  return {
    ...stored,
    clusters,
    fleet: keepMine && known.fleet ? { ...known.fleet, checkpoints: fleet.checkpoints } : fleet,
  };
}

/** The checkpoints that are older than an owner's revision and still sure to be in KV, the newest first. */
function olderCheckpoints({ revision, checkpoints }: Stored, now: number): Checkpoint[] {
  return checkpoints.filter((checkpoint, index) => {
    const replacedAt = checkpoints[index - 1]?.at ?? Infinity;
    return checkpoint.revision < revision && now - replacedAt <= REPLACED_CHECKPOINT_MS;
  });
}

/** Gives the same catalog with one owner at its next older checkpoint, or nothing if there is none to be had. */
export async function stepBack(
  snapshots: Snapshots,
  catalog: Catalog,
  owner: string,
  now: number,
): Promise<Catalog | undefined> {
  if (owner === FLEET && catalog.fleet) {
    const [older] = olderCheckpoints(catalog.fleet, now);
    return older && { ...catalog, fleet: { ...catalog.fleet, revision: older.revision, manifest: older.manifest } };
  }
  const cluster = catalog.clusters.find(({ id }) => id === owner);
  if (!cluster) return undefined;
  for (const { revision, manifest } of olderCheckpoints(cluster, now)) {
    // A cluster's facts belong to a revision, so they are read from the older manifest.
    const older = await snapshots.manifest(owner, manifest, true).catch(() => undefined);
    if (!older) continue;
    const replacement = { ...cluster, revision, manifest, facts: (older as ClusterManifest).facts };
    return { ...catalog, clusters: catalog.clusters.map((each) => (each === cluster ? replacement : each)) };
  }
  return undefined;
}
