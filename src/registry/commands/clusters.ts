// Registers, adopts and removes clusters.

import { Problem } from '../../api/problem.ts';
import { nearest } from '../../base/matching.ts';
import { DAY_MS } from '../../base/time.ts';
import { type ClusterIdentity, proxiesThatCouldPush } from '../../config/resolver.ts';
import { maskIdentity } from '../../config/urls.ts';
import type { Scope } from '../../fleet/scope.ts';
import { type Cluster, type JoinedIdentity, storedDrains } from '../../snapshot/catalog.ts';
import { MAX_CLUSTERS } from '../../snapshot/limits.ts';
import { mergeIntoFleet } from '../index/writer.ts';
import type { Grant } from '../roles.ts';
import { allIdentities } from '../roles.ts';
import type { Contact } from '../store/documents.ts';
import { recordEvent } from '../store/events.ts';
import { releasing, type State } from '../store/state.ts';
import { checkUid } from './push-checks.ts';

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

/** Gives what the Registry remembers of a cluster that it removes. */
export function remainsOf(cluster: Cluster): Partial<Contact> {
  return { removedRevision: cluster.revision, removedDrains: storedDrains.parse(cluster) };
}

export function removeCluster(state: State, { cluster: id }: { cluster: string }): void {
  const hasOnlyJoined = state.find('identity', id) && !state.find('cluster', id);
  const { removedRevision, removedDrains } = state.contactOf(id);
  const remains = hasOnlyJoined ? { removedRevision, removedDrains } : remainsOf(clusterOf(state, id));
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
  state.create('contact', id, remains);
}

export function checkProxiesCannotPush(identities: ClusterIdentity[]): void {
  const [shared] = proxiesThatCouldPush(identities);
  if (!shared) return;
  const cause = `${shared.proxySubject}, the proxy of ${shared.cluster}, would also be a subject that may push`;
  throw new Problem('invalid', `${cause}: give the proxy a ServiceAccount of its own`);
}

export function setIdentity(state: State, identity: JoinedIdentity): void {
  const { cluster: id, issuer, subject, proxySubject, proxyRole = 'query', jwksUri } = identity;
  const isRebuilt = checkUid(state, id, identity);
  const existing = state.find('identity', id);
  checkProxiesCannotPush([identity, ...allIdentities(state).filter((each) => each !== existing)]);
  if (JSON.stringify(existing) === JSON.stringify(identity)) return;
  if (!existing && state.all('identity').length >= MAX_CLUSTERS) {
    throw new Problem('too-large', `the fleet has its limit of ${MAX_CLUSTERS} clusters: remove one first`);
  }

  state.put('identity', id, identity);
  // Where a push has recorded the old UID, the adoption stays open until the rebuilt cluster has pushed too.
  if (isRebuilt && !state.find('cluster', id)?.uid) state.updateContact(id, { adoptUntil: undefined });
  const rights = `${subject} may push${proxySubject ? `, and ${proxySubject} has the role ${proxyRole}` : ''}`;
  const keys = jwksUri ? 'the keys at its URL' : 'its current keys';
  recordEvent(state, { type: 'cluster.registered', cluster: id, message: `${rights}, from ${issuer} with ${keys}` });
}

export function listIdentities(state: State, _: unknown, __: Scope, grant: Grant | undefined): JoinedIdentity[] {
  const identities = state.all('identity');
  return grant?.role === 'admin' ? identities : identities.map(maskIdentity);
}
