import type { ConfigRevision } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import { maskResolverConfig } from '../../config/mask.ts';
import { changedFields, type ResolverConfig, storedResolverConfig } from '../../config/resolver.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { Grant } from '../roles.ts';
import type { State } from '../state.ts';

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

export function configAt(state: State, revision: number): ResolverConfig {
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
