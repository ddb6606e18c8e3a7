import type { DrainRequest } from '../../api/drains.ts';
import type { ForCluster } from '../../api/registry.ts';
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
export function setDrained(state: State, request: ForCluster<{ drained: boolean } & DrainRequest>): null {
  const cluster = clusterOf(state, request.cluster);
  if (request.drained) drainCluster(state, cluster, termsOf(state, request));
  else if (cluster.drained) undrainCluster(state, cluster, 'undrained');
  return null;
}

function drainCluster(state: State, cluster: Cluster, drainTerms: DrainTerms): void {
  if (cluster.drained && isSameTerms(drainTerms, cluster.drainTerms)) return;
  state.updateCluster(cluster, { drained: true, drainTerms }, 'urgent');
  recordEvent(state, { type: 'cluster.drained', cluster: cluster.id, message: withTerms('drained', drainTerms) });
}

export function undrainCluster(state: State, cluster: Cluster, message: string): void {
  state.updateCluster(cluster, { drained: false, drainTerms: undefined }, 'urgent');
  recordEvent(state, { type: 'cluster.undrained', cluster: cluster.id, message });
}
