import type { ClusterDetail, ClusterSummary } from '../../api/admin.ts';
import { drainInfoOf } from '../../api/names.ts';
import { FAILED_OPEN, type QueryCounts, type RegistryMetrics, type Times, WAITED } from '../../api/reports.ts';
import { compareText, unique } from '../../base/lists.ts';
import { isoTime } from '../../base/time.ts';
import type { Scope } from '../../fleet/scope.ts';
import { type Cluster, FLEET, stateOf } from '../../snapshot/catalog.ts';
import { currentWarning } from '../../snapshot/formats.ts';
import { type ClusterManifest, shownCounts } from '../../snapshot/manifest.ts';
import { clusterWarning, type Warning, warningsThatFit } from '../../snapshot/warnings.ts';
import { spentToday } from '../checkpoints/budget.ts';
import { clusterOf } from '../commands/clusters.ts';
import { domainWarnings } from '../commands/domains.ts';
import { drainedNamesOf } from '../commands/drains.ts';
import { heldLoss } from '../commands/holds.ts';
import { listReplicas } from '../feed/replicas.ts';
import { currentConflicts } from '../index/side-tables.ts';
import type { State } from '../store/state.ts';
import { failingProbes, probeTroublesOf } from './probes.ts';
import { warningFinder } from './warnings.ts';

const iso = (time: number | null): string | null => (time === null ? null : isoTime(time));

/** What is wrong with a cluster as a whole, rather than with one of its objects. */
function messagesAbout(state: State, id: string): string[] {
  const { heldAt, heldFor, incomplete } = state.contactOf(id);
  const messages: string[] = [];
  if (heldAt) messages.push(`a push that ${heldLoss(heldFor)} has been held since ${iso(heldAt)}`);
  if (incomplete) messages.push('part of the snapshot was lost with the Registry: the next push restores it');
  return messages;
}

function detailOf(
  state: State,
  cluster: Cluster,
  scope: Scope,
  conflicts: Warning[] = [],
): Omit<ClusterDetail, 'drainedNames' | 'neverReached' | 'badCertificates'> {
  const { id, revision, stale, drained, uid, intervalSeconds, checkpoints } = cluster;
  const { places, ...facts } = cluster.facts;
  const { at, changedAt, lease, refusal } = state.contactOf(id);
  const manifest = state.blobs.manifest<ClusterManifest>(id, cluster.manifest);
  const { warnings: skipped = 0, ...counts } = shownCounts(manifest);
  const own = messagesAbout(state, id).map((message) => clusterWarning(id, message));
  const shownConflicts = scope.warnings(conflicts);
  const ofSnapshot = scope.warnings([...own, ...(manifest?.warnings ?? []).map(currentWarning)]);
  // The counts are of the whole cluster, so a limited token gets none.
  const snapshotWarningCount = scope.isLimited ? ofSnapshot.length : own.length + skipped;
  return {
    id,
    revision,
    state: stateOf(cluster),
    stale,
    drained,
    drain: drained ? drainInfoOf(scope.drainTerms(cluster.drainTerms)) : null,
    ...facts,
    region: places[0]?.region ?? null,
    regions: unique(places.flatMap(({ region }) => region ?? [])),
    zone: places[0]?.zone ?? null,
    zones: places.flatMap(({ zone }) => zone ?? []),
    uid,
    intervalSeconds,
    lastContact: iso(at),
    changedAt: iso(changedAt),
    checkpointRevision: checkpoints[0]?.revision ?? null,
    watcher: lease && state.clock.now() < lease.until ? lease.holder : null,
    lastRefusal: refusal && !scope.isLimited ? { time: isoTime(refusal.at), cause: refusal.cause } : null,
    counts: scope.isLimited ? {} : counts,
    warningCount: snapshotWarningCount + shownConflicts.length,
    warnings: [...ofSnapshot, ...warningsThatFit(shownConflicts)].map(({ object, message }) => ({ object, message })),
  };
}

/** Gives each cluster's warnings that come from comparing it with the others. */
export function conflictsByCluster(state: State, scope: Scope): Map<string, Warning[]> {
  const conflicts = currentConflicts(state, scope);
  for (const [id, messages] of domainWarnings(state)) {
    const ofDomains = messages.map((message) => clusterWarning(id, message));
    conflicts.set(id, [...ofDomains, ...(conflicts.get(id) ?? [])]);
  }
  return conflicts;
}

export function showCluster(state: State, { cluster: id }: { cluster: string }, scope: Scope): ClusterDetail {
  const cluster = clusterOf(state, id);
  const conflicts = conflictsByCluster(state, scope).get(id) ?? [];
  const { unzoned, others } = warningFinder(state, false)(cluster);
  const detail = detailOf(state, cluster, scope, [...unzoned, ...conflicts, ...others]);
  return { ...detail, drainedNames: drainedNamesOf(state, cluster, scope), ...probeTroublesOf(state, cluster, scope) };
}

export function listClusters(state: State, _: unknown, scope: Scope): ClusterSummary[] {
  const findWarnings = warningFinder(state, true);
  return summaries(state, scope, (cluster) => {
    const { unzoned, others } = findWarnings(cluster);
    return [...unzoned, ...others];
  });
}

function summaries(state: State, scope: Scope, moreWarnings: (cluster: Cluster) => Warning[]): ClusterSummary[] {
  const conflicts = conflictsByCluster(state, scope);
  return state
    .all('cluster')
    .sort((a, b) => compareText(a.id, b.id))
    .map((cluster) => {
      const { warnings: _, ...summary } = detailOf(state, cluster, scope, [
        ...(conflicts.get(cluster.id) ?? []),
        ...moreWarnings(cluster),
      ]);
      return summary;
    });
}

export function times(state: State): Times {
  const clusters = state.all('cluster').map(({ id }) => {
    const { changedAt, at } = state.contactOf(id);
    return [id, { changedAt, contactAt: at }] as const;
  });
  return { ...Object.fromEntries(clusters), [FLEET]: { changedAt: state.get('meta').fleetChangedAt, contactAt: null } };
}

/** Each of these costs Prometheus a series for every site. */
const MAX_PROBES_IN_METRICS = 100;

export function metrics(state: State, _: unknown, scope: Scope): RegistryMetrics {
  const now = state.clock.now();
  const { [FAILED_OPEN]: failedOpen = 0, [WAITED]: waited = 0, ...queries } = state.get('queries');
  return {
    // A scrape must stay cheap, so it reads no snapshot for warnings.
    clusters: summaries(state, scope, () => []),
    replicas: listReplicas(state),
    failingProbes: failingProbes(state).slice(0, MAX_PROBES_IN_METRICS),
    kvWritesToday: spentToday(state),
    rowsWrittenToday: state.rowCount.today().rows,
    checkpointLagSeconds: (now - (state.get('publishing').behindSince ?? now)) / 1000,
    queries,
    failedOpen,
    waited,
  };
}

export function addQueries(state: State, counts: QueryCounts): void {
  const totals = state.get('queries');
  state.update(
    'queries',
    Object.fromEntries(Object.entries(counts).map(([key, count]) => [key, count + (totals[key] ?? 0)])),
  );
}
