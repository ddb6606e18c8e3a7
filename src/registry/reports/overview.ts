import type { GridRow, Overview, PageFilter } from '../../api/reports.ts';
import { compareText, pageOf } from '../../base/lists.ts';
import { healthByCluster } from '../../fleet/health.ts';
import type { Scope } from '../../fleet/scope.ts';
import { listReplicas } from '../feed/replicas.ts';
import { NameDirectory } from '../index/directory.ts';
import type { State } from '../store/state.ts';
import { conflictsByCluster, listClusters } from './clusters.ts';
import { listEvents } from './events.ts';
import { namesByGrade } from './name-health.ts';
import { failingProbes } from './probes.ts';

const GRID_ROWS = 20;
const MAX_DOWN_NAMES = 10;
const MAX_CONFLICTS = 50;
const MAX_FAILING_PROBES = 20;
const RECENT_EVENTS = 5;

/** Says whether anything is wrong with the fleet, as far as a token may see. It writes nothing. */
export function overview(state: State, { page }: PageFilter, scope: Scope): Overview {
  const { down, degraded, healthy } = namesByGrade(state, scope);
  const worstFirst = [down, degraded, healthy].flatMap((names) => names.map(({ name }) => name).sort());
  const grid = pageOf(worstFirst, page, GRID_ROWS);
  const directory = new NameDirectory(state, scope);
  const conflicts = conflictsOf(state, scope);
  const probes = scope.isLimited ? [] : failingProbes(state);
  return {
    clusters: listClusters(state, undefined, scope),
    totals: { down: down.length, degraded: degraded.length, healthy: healthy.length },
    downNames: worstFirst.slice(0, Math.min(down.length, MAX_DOWN_NAMES)),
    grid: { ...grid, rows: grid.rows.map((name) => gridRow(directory, name)) },
    conflicts: conflicts.slice(0, MAX_CONFLICTS),
    conflictCount: conflicts.length,
    replicas: scope.isLimited ? [] : listReplicas(state),
    failingProbes: probes.slice(0, MAX_FAILING_PROBES),
    failingProbeCount: probes.length,
    recent: listEvents(state, { order: 'newest', limit: RECENT_EVENTS }, scope),
  };
}

function gridRow(directory: NameDirectory, name: string): GridRow {
  // The survey may be a few minutes old, so a name that had only a retained address may be gone.
  const health = healthByCluster(directory.find(name)?.claims ?? []);
  return { name, clusters: health.map(({ id, state }) => ({ id, state })) };
}

/** A conflict is a warning in each of its clusters, and is listed here once. */
function conflictsOf(state: State, scope: Scope): Overview['conflicts'] {
  const byText = new Map<string, Overview['conflicts'][number]>();
  for (const [cluster, warnings] of conflictsByCluster(state, scope)) {
    for (const { object, message } of scope.warnings(warnings)) {
      const text = `${object}: ${message}`;
      const conflict = byText.get(text) ?? { object, message, clusters: [] };
      conflict.clusters.push(cluster);
      byText.set(text, conflict);
    }
  }
  return [...byText.values()].sort((a, b) => compareText(a.object, b.object));
}
