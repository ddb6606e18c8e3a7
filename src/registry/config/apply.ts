import type { AppliedConfig, RollbackRequest } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import { isoTime } from '../../base/clock.ts';
import { changedFields, type ResolverConfig } from '../../config/resolver.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { checkConfigKeepsDomains } from '../domains.ts';
import { recordEvent } from '../events/journal.ts';
import { rewriteInFleet } from '../fleet/fleet-index.ts';
import { checkProxiesCannotPush } from '../identities.ts';
import type { State } from '../state.ts';
import { configAt, keepRevision, liveRevision } from './history.ts';

export function applyConfig(state: State, config: ResolverConfig): AppliedConfig {
  return replaceConfig(state, config, null);
}

/** A rollback is a new revision, so it can be undone in its turn. */
export function rollBackConfig(state: State, request: RollbackRequest): AppliedConfig {
  const revision = request.revision ?? liveRevision(state).revision - 1;
  if (revision === 0) throw new Problem('not-found', 'the config has no earlier revision to go back to');
  return replaceConfig(state, configAt(state, revision), revision);
}

function replaceConfig(state: State, config: ResolverConfig, restores: number | null): AppliedConfig {
  checkConfigKeepsDomains(state, config);
  checkProxiesCannotPush([...state.all('identity'), ...config.clusterIdentities]);
  const live = liveRevision(state);
  const before = state.get('config');
  const fields = changedFields(before, config);
  if (fields.length === 0) return { changed: false, revision: live.revision };

  const revision = live.revision + 1;
  const time = isoTime(state.clock.now());
  keepRevision(state, live, before);
  keepRevision(state, { revision, time, actor: state.journal.actor, fields, restores }, config);

  state.put('config', '', config);
  // These two fields decide which claims to hostnames win, and which need a look-up.
  if (fields.includes('hostZones') || fields.includes('records')) {
    rewriteInFleet(state, HOSTNAMES, 'all', (_, claims) => claims);
  }
  state.catalogChanged('urgent');

  // Values stay out of the event, because a URL may hold a secret.
  const change = `changed ${fields.join(', ')}`;
  if (restores === null) recordEvent(state, { type: 'config.applied', message: `revision ${revision} ${change}` });
  else {
    const message = `revision ${revision} went back to revision ${restores}, which ${change}`;
    recordEvent(state, { type: 'config.rolledBack', message });
  }
  return { changed: true, revision };
}
