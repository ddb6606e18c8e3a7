import type { NameClaim } from '../api/names.ts';
import type { GridRow, Overview, PageFilter } from '../api/reports.ts';
import { compareText } from '../base/lists.ts';
import { pageOf } from '../base/paging.ts';
import type { Scope } from '../snapshot/scope.ts';
import { listEvents } from './events/list.ts';
import { NameDirectory } from './names/directory.ts';
import { namesByGrade } from './names/health.ts';
import { decidingClaims } from './names/health-survey.ts';
import { lookUpName } from './names/show.ts';
import type { State } from './state.ts';
import { conflictsByCluster, listClusters } from './status.ts';

const GRID_ROWS = 20;
const MAX_DOWN_NAMES = 10;
const MAX_CONFLICTS = 50;
const RECENT_EVENTS = 5;

/** Says whether anything is wrong with the fleet, as far as a token may see. It writes nothing. */
export function overview(state: State, { page }: PageFilter, scope: Scope): Overview {
  const { down, degraded, healthy } = namesByGrade(state, scope);
  const worstFirst = [down, degraded, healthy].flatMap((names) => names.map(({ name }) => name).sort());
  const grid = pageOf(worstFirst, page, GRID_ROWS);
  const directory = new NameDirectory(state, scope);
  const conflicts = conflictsOf(state, scope);
  return {
    clusters: listClusters(state, undefined, scope),
    totals: { down: down.length, degraded: degraded.length, healthy: healthy.length },
    downNames: worstFirst.slice(0, Math.min(down.length, MAX_DOWN_NAMES)),
    grid: { ...grid, rows: grid.rows.map((name) => gridRow(directory, name)) },
    conflicts: conflicts.slice(0, MAX_CONFLICTS),
    conflictCount: conflicts.length,
    recent: listEvents(state, { order: 'newest', limit: RECENT_EVENTS }, scope),
  };
}

function gridRow(directory: NameDirectory, name: string): GridRow {
  // The survey may be a few minutes old, so a name that had only a retained address may be gone.
  const claims = decidingClaims(lookUpName(directory, name)?.claims ?? []);
  const byCluster = Map.groupBy(claims, ({ cluster }) => cluster);
  return { name, clusters: [...byCluster].map(([id, own]) => ({ id, state: stateOfClaims(own) })) };
}

function stateOfClaims(claims: NameClaim[]): GridRow['clusters'][number]['state'] {
  if (claims.some(({ state }) => state === 'healthy')) return 'healthy';
  return claims.some(({ drained }) => drained) ? 'drained' : 'unhealthy';
}

/** A conflict is a warning in each of its clusters, and is listed here once. */
function conflictsOf(state: State, scope: Scope): Overview['conflicts'] {
  const byText = new Map<string, Overview['conflicts'][number]>();
  for (const [cluster, warnings] of conflictsByCluster(state, scope)) {
    for (const warning of scope.warnings(warnings)) {
      const text = `${warning.object}: ${warning.message}`;
      const conflict = byText.get(text) ?? { ...warning, clusters: [] };
      conflict.clusters.push(cluster);
      byText.set(text, conflict);
    }
  }
  return [...byText.values()].sort((a, b) => compareText(a.object, b.object));
}
