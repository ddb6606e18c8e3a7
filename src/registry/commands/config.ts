// Reads and replaces the config, and keeps its revisions.

import type { AppliedConfig, ConfigRevision, RollbackRequest } from '../../api/admin.ts';
import { Problem, validRequest } from '../../api/problem.ts';
import { isoTime } from '../../base/time.ts';
import { applicableConfig, changedFields, type ResolverConfig, storedResolverConfig } from '../../config/resolver.ts';
import { maskResolverConfig } from '../../config/urls.ts';
import { HOSTNAME_INDEX } from '../../fleet/index-families.ts';
import type { Scope } from '../../fleet/scope.ts';
import { resettleFleet } from '../index/writer.ts';
import { judgeProbes } from '../probes/verdicts.ts';
import type { Grant } from '../roles.ts';
import { recordEvent } from '../store/events.ts';
import type { State } from '../store/state.ts';
import { checkProxiesCannotPush } from './clusters.ts';
import { checkConfigKeepsDomains } from './domains.ts';

export const MAX_CONFIG_REVISIONS = 50;

function storedConfig({ platform }: State, revision: number): ResolverConfig | undefined {
  const [row] = platform.sql<{ config: string }>('SELECT config FROM config_revisions WHERE revision = ?', revision);
  return row && storedResolverConfig.parse(JSON.parse(row.config));
}

function storedRevisions({ platform }: State): ConfigRevision[] {
  const rows = platform.sql<{ summary: string }>('SELECT summary FROM config_revisions ORDER BY revision');
  return rows.map(({ summary }) => JSON.parse(summary));
}

/**
 * Describes the live config. One that nobody applied here has no row until it is replaced: the defaults, a migrated
 * one, or what recovery brought from KV. It counts as the next revision, with no time and no actor.
 */
export function liveRevision(state: State): ConfigRevision {
  const newest = storedRevisions(state).at(-1);
  const newestConfig = newest && storedConfig(state, newest.revision);
  const fields = newestConfig ? changedFields(newestConfig, state.get('config')) : [];
  if (newest && fields.length === 0) return newest;
  return { revision: (newest?.revision ?? 0) + 1, time: null, actor: null, fields, restores: null };
}

/** Lists the revisions, oldest first. The last is the live one. */
export function listConfigRevisions(state: State): ConfigRevision[] {
  const live = liveRevision(state);
  return [...storedRevisions(state).filter(({ revision }) => revision < live.revision), live];
}

/** A URL in the config may hold a secret, so only an admin is shown it whole. */
function shownTo(grant: Grant | undefined, config: ResolverConfig): ResolverConfig {
  return grant?.role === 'admin' ? config : maskResolverConfig(config);
}

export function getConfig(state: State, _: unknown, __: Scope, grant: Grant | undefined): ResolverConfig {
  return shownTo(grant, state.get('config'));
}

export function getConfigRevision(
  state: State,
  { revision }: { revision: number },
  _: Scope,
  grant: Grant | undefined,
): ResolverConfig {
  return shownTo(grant, configAt(state, revision));
}

function configAt(state: State, revision: number): ResolverConfig {
  const stored = storedConfig(state, revision);
  if (stored) return stored;
  if (revision === liveRevision(state).revision) return state.get('config');
  throw new Problem(
    'not-found',
    `there is no revision ${revision} among the last ${MAX_CONFIG_REVISIONS}: see kubedoh config history`,
  );
}

/** Stores a revision unless it has a row already, and forgets those that are then too old. */
export function keepRevision({ platform }: State, summary: ConfigRevision, config: ResolverConfig): void {
  const { revision } = summary;
  const texts = [JSON.stringify(summary), JSON.stringify(config)];
  platform.sql('INSERT OR IGNORE INTO config_revisions VALUES (?, ?, ?)', revision, ...texts);
  platform.sql('DELETE FROM config_revisions WHERE revision <= ?', revision - MAX_CONFIG_REVISIONS);
}

export function applyConfig(state: State, config: ResolverConfig): AppliedConfig {
  return replaceConfig(state, config, null);
}

export function setFederations(state: State, { federations }: Pick<ResolverConfig, 'federations'>): AppliedConfig {
  return applyConfig(state, validRequest(applicableConfig, { ...state.get('config'), federations }));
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
    resettleFleet(state, HOSTNAME_INDEX);
  }

  if (fields.includes('probes')) judgeProbes(state);
  // Values stay out of the event, because a URL may hold a secret.
  const change = `changed ${fields.join(', ')}`;
  if (restores === null) recordEvent(state, { type: 'config.applied', message: `revision ${revision} ${change}` });
  else {
    const message = `revision ${revision} went back to revision ${restores}, which ${change}`;
    recordEvent(state, { type: 'config.rolledBack', message });
  }
  return { changed: true, revision };
}
