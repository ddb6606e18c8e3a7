import type { ForCluster } from '../../api/admin.ts';
import type { DrainRequest } from '../../api/names.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { type DrainTerms, withTerms } from '../../snapshot/drains.ts';
import { clusterOf } from '../cluster-admin.ts';
import { recordEvent } from '../events/journal.ts';
import type { State } from '../state.ts';

export function termsOf({ clock }: State, { reason, forSeconds }: DrainRequest): DrainTerms {
  return { reason, until: forSeconds === undefined ? undefined : Math.round(clock.now() + forSeconds * 1000) };
}

export function isSameTerms(a: DrainTerms, b: DrainTerms = {}): boolean {
  return a.reason === b.reason && a.until === b.until;
}

/** Draining a drained cluster replaces the reason and the end that it had. */
export function drainCluster(state: State, request: ForCluster<DrainRequest>): void {
  const cluster = clusterOf(state, request.cluster);
  const drainTerms = termsOf(state, request);
  if (cluster.drained && isSameTerms(drainTerms, cluster.drainTerms)) return;
  state.updateCluster(cluster, { drained: true, drainTerms }, 'urgent');
  recordEvent(state, { type: 'cluster.drained', cluster: cluster.id, message: withTerms('drained', drainTerms) });
}

export function undrainCluster(state: State, request: ForCluster): void {
  const cluster = clusterOf(state, request.cluster);
  if (cluster.drained) endClusterDrain(state, cluster, 'undrained');
}

export function endClusterDrain(state: State, cluster: Cluster, message: string): void {
  state.updateCluster(cluster, { drained: false, drainTerms: undefined }, 'urgent');
  recordEvent(state, { type: 'cluster.undrained', cluster: cluster.id, message });
}
