import { CATALOG_KEY, type Catalog, type Cluster, FLEET, type Stored } from '../../snapshot/catalog.ts';
import type { ClusterManifest } from '../../snapshot/manifest.ts';
import { own, releasing } from '../roots.ts';
import type { State } from '../state.ts';
import { spend } from './budget.ts';

/** KV takes one write a second to a key. */
const PAUSE_MS = 2000;

/** An owner with no checkpoint stays listed as it is: its names must fail, not vanish. */
function atCheckpoint<Owner extends Stored>(stored: Owner): Owner {
  const [checkpoint] = stored.checkpoints;
  return checkpoint ? { ...stored, revision: checkpoint.revision, manifest: checkpoint.manifest } : stored;
}

/** The catalog as KV gets it, with everything at its checkpoint, so that KV alone can answer every name. */
function catalogForKv(state: State): Catalog {
  const catalog = state.catalog();
  const clusters = catalog.clusters.map((cluster): Cluster => {
    const older = atCheckpoint(cluster);
    if (older.manifest === cluster.manifest) return older;
    return {
      ...older,
      facts: state.blobs.manifest<ClusterManifest>(cluster.id, older.manifest)?.facts ?? cluster.facts,
    };
  });
  return { ...catalog, clusters, fleet: catalog.fleet && atCheckpoint(catalog.fleet) };
}

export async function publishCatalog(state: State): Promise<void> {
  const catalog = catalogForKv(state);
  const named: Record<string, string[]> = Object.fromEntries([
    ...catalog.clusters.map(({ id, manifest }) => [id, [manifest]]),
    ...(catalog.fleet ? [[FLEET, [catalog.fleet.manifest]]] : []),
  ]);
  const startedAt = state.clock.now();

  // Until the write is known to have been made, KV may hold either catalog.
  const { published } = state.get('publishing');
  const owners = [...new Set([...Object.keys(published), ...Object.keys(named)])];
  const either = owners.map((owner) => [
    owner,
    [...new Set([own(published, owner) ?? [], own(named, owner) ?? []].flat())],
  ]);
  state.transaction(() => {
    spend(state, 1);
    state.update('publishing', { published: Object.fromEntries(either) });
  });

  await state.platform.kv.put(CATALOG_KEY, JSON.stringify(catalog));

  const changedMeanwhile = state.get('meta').version !== catalog.version;
  const unwrittenSince = state.ownersBehind().map(([, { checkpoints }]) => checkpoints[0]?.at ?? 0);
  const { behindSince } = state.get('publishing');
  const oldest = Math.max(behindSince ?? startedAt, Math.min(startedAt, ...unwrittenSince));
  state.transaction(() =>
    releasing(state, owners, () =>
      state.update('publishing', {
        published: named,
        version: catalog.version,
        behindSince: changedMeanwhile || unwrittenSince.length > 0 ? oldest : null,
        notBefore: state.clock.now() + PAUSE_MS,
      }),
    ),
  );
}
