import { Problem } from '../api/problem.ts';
import { DAY_MS } from '../base/duration.ts';
import { nearest } from '../base/nearest.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { recordEvent } from './events/journal.ts';
import { mergeIntoFleet } from './fleet/fleet-index.ts';
import { releasing } from './roots.ts';
import type { State } from './state.ts';

/** The old cluster may go on reporting for a while, so its reports do not close this window. */
const ADOPT_WINDOW_MS = DAY_MS;

const MAX_TYPO_EDITS = 2;

export function clusterOf(state: State, id: string): Cluster {
  const cluster = state.find('cluster', id);
  if (cluster) return cluster;
  if (state.find('identity', id)) {
    throw new Problem('not-found', `${id} has joined, but has not pushed yet: its exporter's log says why`);
  }
  const ids = state.all('cluster').map((each) => each.id);
  const [near] = nearest(id, ids, MAX_TYPO_EDITS);
  const hint = near ? `; did you mean ${near}?` : ': see kubedoh clusters list';
  throw new Problem('not-found', `there is no cluster ${id}${hint}`);
}

export function adoptCluster(state: State, { cluster: id }: { cluster: string }): void {
  if (!state.find('identity', id)) clusterOf(state, id);
  state.updateContact(id, { adoptUntil: state.clock.now() + ADOPT_WINDOW_MS });
  recordEvent(state, {
    type: 'cluster.adopted',
    cluster: id,
    message: 'a rebuilt cluster may take over the id within 24 hours',
  });
}

export function removeCluster(state: State, { cluster: id }: { cluster: string }): void {
  const hasOnlyJoined = state.find('identity', id) && !state.find('cluster', id);
  const revision = hasOnlyJoined ? state.contactOf(id).removedRevision : clusterOf(state, id).revision;
  state.delete('identity', id);
  recordEvent(state, { type: 'cluster.removed', cluster: id, message: 'removed, with all of its names' });
  if (!hasOnlyJoined) mergeIntoFleet(state, id, 'unknown', undefined);
  releasing(state, [id], () => {
    const { pending } = state.get('publishing');
    state.update('publishing', {
      pending: pending && Object.fromEntries(Object.entries(pending).filter(([owner]) => owner !== id)),
    });
    state.delete('cluster', id);
  });
  state.create('contact', id, { removedRevision: revision });
  state.catalogChanged('urgent');
}
