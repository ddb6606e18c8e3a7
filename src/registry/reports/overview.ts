import type { GridRow, NameHealth, Overview, PageFilter } from '../../api/reports.ts';
import { compareText, pageOf } from '../../base/lists.ts';
import { isoTime } from '../../base/time.ts';
import { decidingClaims, healthByCluster } from '../../fleet/health.ts';
import type { Scope } from '../../fleet/scope.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { drainedNamesOf } from '../commands/drains.ts';
import { listReplicas } from '../feed/replicas.ts';
import { NameDirectory } from '../index/directory.ts';
import type { State } from '../store/state.ts';
import { conflictsByCluster, listClusters } from './clusters.ts';
import { listEvents } from './events.ts';
import { namesByGrade } from './name-health.ts';
import { failingProbes } from './probes.ts';
import { nameTimeline } from './timeline.ts';
import { warningFinder } from './warnings.ts';

const GRID_ROWS = 20;
const MAX_DOWN_NAMES = 10;
const MAX_CONFLICTS = 50;
const MAX_FAILING_PROBES = 20;
const RECENT_EVENTS = 5;
/** This is as long as a hostname stays reserved for its owner. */
const VANISHED_FOR_MS = 3_600_000;
const MAX_EVENTS_SEARCHED = 1000;
const MAX_REMOVALS_CHECKED = 100;

/** Says whether anything is wrong with the fleet, as far as a token may see. It writes nothing. */
export function overview(state: State, { page }: PageFilter, scope: Scope): Overview {
  const { down, degraded, healthy } = namesByGrade(state, scope);
  const worstFirst = [...down, ...degraded, ...healthy].sort(leastHealthyFirst).map(({ name }) => name);
  const grid = pageOf(worstFirst, page, GRID_ROWS);
  const directory = new NameDirectory(state, scope);
  const conflicts = conflictsOf(state, scope);
  const probes = scope.isLimited ? [] : failingProbes(state);
  const downNames = worstFirst.slice(0, Math.min(down.length, MAX_DOWN_NAMES));
  const findWarnings = warningFinder(state, true);
  const ofEachCluster = <Item>(itemsOf: (cluster: Cluster) => Item[]): (Item & { cluster: string })[] =>
    state.all('cluster').flatMap((cluster) => itemsOf(cluster).map((item) => ({ ...item, cluster: cluster.id })));
  return {
    clusters: listClusters(state, undefined, scope),
    totals: { down: down.length, degraded: degraded.length, healthy: healthy.length },
    downNames,
    downSince: Object.fromEntries(downNames.flatMap((name) => downSince(state, name, scope))),
    vanishedNames: vanishedNames(state, directory),
    drainedNames: ofEachCluster((cluster) => drainedNamesOf(state, cluster, scope)),
    unzoned: ofEachCluster((cluster) =>
      scope.warnings(findWarnings(cluster).unzoned).map(({ message }) => ({ message })),
    ),
    grid: { ...grid, rows: grid.rows.map((name) => gridRow(directory, name)) },
    conflicts: conflicts.slice(0, MAX_CONFLICTS),
    conflictCount: conflicts.length,
    replicas: scope.isLimited ? [] : listReplicas(state),
    failingProbes: probes.slice(0, MAX_FAILING_PROBES),
    failingProbeCount: probes.length,
    recent: listEvents(state, { order: 'newest', limit: RECENT_EVENTS }, scope),
  };
}

function leastHealthyFirst(a: NameHealth, b: NameHealth): number {
  return a.healthyClusters / a.clusters - b.healthyClusters / b.clusters || compareText(a.name, b.name);
}

function downSince(state: State, name: string, scope: Scope): [name: string, since: string][] {
  const { spans } = nameTimeline(state, { name }, scope);
  const since = spans[spans.findLastIndex(({ isFailingOpen }) => !isFailingOpen) + 1]?.from;
  return since ? [[name, since]] : [];
}

/** A name that no cluster has is in no count of health, and yet its clients get no answer. */
function vanishedNames(state: State, directory: NameDirectory): Overview['vanishedNames'] {
  const since = isoTime(state.clock.now() - VANISHED_FOR_MS);
  const { events } = listEvents(state, { since, order: 'newest', limit: MAX_EVENTS_SEARCHED }, directory.viewer.scope);
  const removals = Map.groupBy(
    events.filter(({ type }) => type === 'name.removed'),
    ({ name }) => name ?? '',
  );
  const isGone = (name: string): boolean => {
    const found = directory.find(name);
    return !found || (found.records.length === 0 && decidingClaims(found.claims).length === 0);
  };
  return [...removals]
    .slice(0, MAX_REMOVALS_CHECKED)
    .flatMap(([name, [latest]]) => (latest && isGone(name) ? { name, since: latest.time } : []));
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
