import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Context, RowReader } from '../resolver/context.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { NAMESPACES } from '../snapshot/families/services.ts';
import type { Claim } from '../snapshot/ownership.ts';
import { isReservation } from '../snapshot/ownership.ts';
import type { Scope } from '../snapshot/scope.ts';
import { scopedFamily, scopedRows, type Viewer } from '../snapshot/scoped-rows.ts';
import type { Snapshots } from './snapshots.ts';

export function viewerOf({ catalog }: CatalogView, scope: Scope, now: number): Viewer {
  return { config: catalog.config, clusters: catalog.clusters, scope, now };
}

/** Gives a reader with which the name rules see only the rows in the caller's scope. */
export function scopedReader(whole: RowReader, context: Context): RowReader {
  const viewer = viewerOf(context.view, context.caller.scope, context.now);
  return {
    cluster: async (cluster, family, key) => scopedRows(viewer, family, key, await whole.cluster(cluster, family, key)),
    async fleet(family, key) {
      const rows = await whole.fleet(family, key);
      // The rules may not see a reservation, but when it ends the caller's own claim may answer.
      if (rows.some((row) => isReservation(row as Partial<Claim>))) context.volatile = true;
      return scopedRows(viewer, family, key, rows);
    },
  };
}

/** Gives the namespaces of a cluster that a viewer may see, each with the names of its services. */
export async function servicesByNamespace(
  snapshots: Snapshots,
  cluster: Cluster,
  viewer: Viewer,
): Promise<Map<string, readonly string[]>> {
  return scopedFamily(viewer, NAMESPACES, await snapshots.family(cluster.id, cluster, NAMESPACES));
}
