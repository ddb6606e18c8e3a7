import { Problem } from '../api/problem.ts';
import { maskIdentity } from '../config/mask.ts';
import { type ClusterIdentity, proxiesThatCouldPush } from '../config/resolver.ts';
import type { JoinedIdentity } from '../snapshot/catalog.ts';
import type { Scope } from '../snapshot/scope.ts';
import { recordEvent } from './events/journal.ts';
import { MAX_CLUSTERS } from './push.ts';
import { checkUid } from './push-checks.ts';
import type { Grant } from './roles.ts';
import type { State } from './state.ts';

/** Gives the identities of the clusters that have joined, and those in the config. */
export function allIdentities(state: State): ClusterIdentity[] {
  return [...state.all('identity'), ...state.get('config').clusterIdentities];
}

export function checkProxiesCannotPush(identities: ClusterIdentity[]): void {
  const [shared] = proxiesThatCouldPush(identities);
  if (!shared) return;
  const cause = `${shared.proxySubject}, the proxy of ${shared.cluster}, would also be a subject that may push`;
  throw new Problem('invalid', `${cause}: give the proxy a ServiceAccount of its own`);
}

export function setIdentity(state: State, identity: JoinedIdentity): void {
  const { cluster: id, issuer, subject, proxySubject, jwksUri } = identity;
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
  state.catalogChanged('urgent');
  const rights = `${subject} may push${proxySubject ? `, and ${proxySubject} may query` : ''}`;
  const keys = jwksUri ? 'the keys at its URL' : 'its current keys';
  recordEvent(state, { type: 'cluster.registered', cluster: id, message: `${rights}, from ${issuer} with ${keys}` });
}

export function listIdentities(state: State, _: unknown, __: Scope, grant: Grant | undefined): JoinedIdentity[] {
  const identities = state.all('identity');
  return grant?.role === 'admin' ? identities : identities.map(maskIdentity);
}
