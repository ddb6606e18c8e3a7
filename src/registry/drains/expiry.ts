import type { Cluster } from '../../snapshot/catalog.ts';
import { clusterOf } from '../cluster-admin.ts';
import type { State } from '../state.ts';
import { endClusterDrain } from './clusters.ts';
import { endNameDrains } from './names.ts';

const RAN_OUT = 'undrained, because the time given with --for ran out';

function endOfClusterDrain({ drained, drainTerms }: Cluster): number {
  return drained ? (drainTerms?.until ?? Infinity) : Infinity;
}

/** When the next drain ends by itself. */
export function drainEndDueAt(state: State): number {
  let dueAt = Infinity;
  for (const cluster of state.all('cluster')) {
    dueAt = Math.min(dueAt, endOfClusterDrain(cluster));
    for (const { until = Infinity } of cluster.drainedNames ?? []) dueAt = Math.min(dueAt, until);
  }
  return dueAt;
}

export function endDueDrains(state: State): void {
  const now = state.clock.now();
  for (const cluster of state.all('cluster')) {
    const due = cluster.drainedNames?.filter(({ until = Infinity }) => until <= now) ?? [];
    if (due.length > 0) endNameDrains(state, cluster, due, RAN_OUT);
    if (endOfClusterDrain(cluster) <= now) endClusterDrain(state, clusterOf(state, cluster.id), RAN_OUT);
  }
}
