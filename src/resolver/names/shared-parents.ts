import type { Cluster } from '../../snapshot/catalog.ts';
import { PARENTS } from '../../snapshot/families/parents.ts';
import type { Visit } from '../context.ts';

/** Gives the clusters that have shared names below a parent: `svc/<namespace>`, `lb/<namespace>` or `app`. */
export async function clustersBelow({ context }: Visit, parent: string): Promise<Cluster[]> {
  const rows = await context.rowReader.fleet(PARENTS, parent);
  return rows.flatMap(({ cluster }) => context.view.clusters.get(cluster) ?? []);
}
