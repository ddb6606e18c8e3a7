// Starts and ends the drains of clusters and of single names.

import type { ForCluster } from '../../api/admin.ts';
import {
  type DrainOutcome,
  type DrainRequest,
  drainInfoOf,
  drainWarningsFor,
  type NameDrainInfo,
  type SharedNameSummary,
} from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import { compareText, unique } from '../../base/lists.ts';
import { healthByCluster } from '../../fleet/health.ts';
import { findNameDrain } from '../../fleet/offers.ts';
import { explained, withTerms } from '../../fleet/reasons.ts';
import { Scope } from '../../fleet/scope.ts';
import type { Cluster, DrainedName, DrainTerms, NameDrain } from '../../snapshot/catalog.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import { NameDirectory } from '../index/directory.ts';
import { type NewEvent, recordEvent } from '../store/events.ts';
import type { State } from '../store/state.ts';
import { clusterOf } from './clusters.ts';
import { hostnamesDrainedWith, offeredTarget, offersOf, sharedNamesOf, targetsOf } from './drain-targets.ts';

/** `existing` is the drain that the request would replace, if there is one. */
function termsOf({ clock }: State, request: DrainRequest, existing: DrainTerms | undefined): DrainTerms {
  const { reason, forSeconds, ifNotDrained } = request;
  if (existing && ifNotDrained) {
    throw new Problem('conflict', withTerms('it has been drained meanwhile, and that drain stands', existing));
  }
  const until = forSeconds === undefined ? undefined : Math.round(clock.now() + forSeconds * 1000);
  return { reason, until, since: existing ? existing.since : Math.round(clock.now()) };
}

function isSameTerms(a: DrainTerms, b: DrainTerms = {}): boolean {
  return a.reason === b.reason && a.until === b.until;
}

/** Draining a drained cluster replaces the reason and the end that it had. */
export function drainCluster(state: State, request: ForCluster<DrainRequest>): void {
  const cluster = clusterOf(state, request.cluster);
  const drainTerms = termsOf(state, request, cluster.drained ? (cluster.drainTerms ?? {}) : undefined);
  if (cluster.drained && isSameTerms(drainTerms, cluster.drainTerms)) return;
  state.updateCluster(cluster, { drained: true, drainTerms });
  state.publishAtOnce();
  recordEvent(state, { type: 'cluster.drained', cluster: cluster.id, message: withTerms('drained', drainTerms) });
}

export function undrainCluster(state: State, request: ForCluster): void {
  const cluster = clusterOf(state, request.cluster);
  if (cluster.drained) endClusterDrain(state, cluster, 'undrained');
}

function endClusterDrain(state: State, cluster: Cluster, message: string): void {
  state.updateCluster(cluster, { drained: false, drainTerms: undefined });
  state.publishAtOnce();
  recordEvent(state, { type: 'cluster.undrained', cluster: cluster.id, message });
}

/** Drains are limited because they are in the catalog, which every isolate reads whole. */
export const MAX_NAME_DRAINS = 1000;

/** Leaves one cluster out of one name. Doing so again replaces the drain's reason and its end. */
export function drainName(state: State, request: ForCluster<{ name: string } & DrainRequest>): DrainOutcome {
  const cluster = clusterOf(state, request.cluster);
  const directory = new NameDirectory(state);
  const target = offeredTarget(state, directory, request.name, cluster);
  const before = findNameDrain(cluster, target);
  const drain = { ...target, ...termsOf(state, request, before) };
  if (!before) requireRoom(state);

  const changed = !before || !isSameTerms(drain, before);
  if (changed) {
    const others = cluster.drainedNames?.filter((each) => each !== before) ?? [];
    state.updateCluster(cluster, { drainedNames: [...others, drain] });
    state.publishAtOnce();
    const event = { type: 'name.drained', message: withTerms('drained', drain) } as const;
    recordForOwners(state, directory, cluster, target, event);
  }
  return outcomeOf(state, cluster, drain, changed);
}

function requireRoom(state: State): void {
  const count = state.all('cluster').reduce((sum, { drainedNames = [] }) => sum + drainedNames.length, 0);
  if (count < MAX_NAME_DRAINS) return;
  const remedy = 'undrain some, drain a whole cluster, or use the annotation kubedoh/drain';
  throw new Problem('too-large', `there are ${MAX_NAME_DRAINS} drains of names, which is the limit: ${remedy}`);
}

/** A drain outlives its name, so that redeploying does not end it. It can be undone whether or not the name exists. */
export function undrainName(state: State, request: ForCluster<{ name: string }>): DrainOutcome {
  const cluster = clusterOf(state, request.cluster);
  const directory = new NameDirectory(state);
  const [drain] = targetsOf(directory, request.name).flatMap((target) => findNameDrain(cluster, target) ?? []);
  const { kind, name } = drain ?? offeredTarget(state, directory, request.name, cluster);
  if (drain) endNameDrains(state, cluster, [drain], 'undrained');
  return outcomeOf(state, cluster, { kind, name }, drain !== undefined);
}

function endNameDrains(state: State, cluster: Cluster, ended: NameDrain[], message: string): void {
  const left = cluster.drainedNames?.filter((drain) => !ended.includes(drain));
  state.updateCluster(cluster, { drainedNames: left?.length ? left : undefined });
  state.publishAtOnce();
  const directory = new NameDirectory(state);
  for (const drain of ended) recordForOwners(state, directory, cluster, drain, { type: 'name.undrained', message });
}

/** Gives the namespaces that a drain affects. In a zone that lets namespaces share a hostname, there may be several. */
function namespacesOf(directory: NameDirectory, { id }: Cluster, target: DrainedName): string[] {
  if (target.kind === 'service') return [namespaceOf(target.name)];
  const own = offersOf(directory, target).filter(({ cluster }) => cluster.id === id);
  return unique(own.map(({ namespace }) => namespace));
}

function recordForOwners(
  state: State,
  directory: NameDirectory,
  cluster: Cluster,
  target: DrainedName,
  event: Pick<NewEvent, 'type' | 'message'>,
): void {
  const namespaces = namespacesOf(directory, cluster, target);
  for (const namespace of namespaces.length > 0 ? namespaces : [undefined]) {
    recordEvent(state, { ...event, cluster: cluster.id, name: target.name, namespace });
  }
}

function outcomeOf(state: State, cluster: Cluster, drain: NameDrain, changed: boolean): DrainOutcome {
  const directory = new NameDirectory(state);
  const trouble = healthByCluster(offersOf(directory, drain)).find(({ id }) => id === cluster.id)?.trouble;
  const hostnames = hostnamesDrainedWith(state, directory, drain, cluster);
  const summariesOf = (target: DrainedName): SharedNameSummary[] =>
    sharedNamesOf(directory, target).map((each) => directory.summaryOf(each));
  const ofHostnames = directory.judgeHostnames('summaries', hostnames, (name) =>
    summariesOf({ kind: 'hostname', name }),
  );
  const summaries = [...summariesOf(drain), ...ofHostnames.sort((a, b) => compareText(a.name, b.name))];
  return {
    name: drain.name,
    cluster: cluster.id,
    changed,
    until: drainInfoOf(drain).until,
    fault: trouble ? explained(trouble, Scope.WHOLE_FLEET) : null,
    hostnames,
    ...drainWarningsFor(cluster.id, summaries),
  };
}

/** Lists those of a cluster's drained names that a token may see. */
export function drainedNamesOf(state: State, cluster: Cluster, scope: Scope): NameDrainInfo[] {
  const directory = new NameDirectory(state, scope);
  const isVisible = (drain: NameDrain): boolean =>
    !scope.isLimited || namespacesOf(directory, cluster, drain).some((namespace) => scope.allows(namespace));
  return (cluster.drainedNames ?? [])
    .filter(isVisible)
    .map((drain) => ({ kind: drain.kind, name: drain.name, ...drainInfoOf(scope.drainTerms(drain)) }));
}

const RAN_OUT = 'undrained, because the time given with --for ran out';

function endOfClusterDrain({ drained, drainTerms }: Cluster): number {
  return drained ? (drainTerms?.until ?? Infinity) : Infinity;
}

/** When the next drain ends by itself. */
export function drainEndDueAt(state: State): number {
  let dueAt = Infinity;
  for (const cluster of state.all('cluster')) {
    dueAt = Math.min(dueAt, endOfClusterDrain(cluster));
    for (const { until = Infinity } of cluster.drainedNames ?? []) dueAt = Math.min(dueAt, until);
  }
  return dueAt;
}

export function endDueDrains(state: State): void {
  const now = state.clock.now();
  for (const cluster of state.all('cluster')) {
    const due = cluster.drainedNames?.filter(({ until = Infinity }) => until <= now) ?? [];
    if (due.length > 0) endNameDrains(state, cluster, due, RAN_OUT);
    if (endOfClusterDrain(cluster) <= now) endClusterDrain(state, clusterOf(state, cluster.id), RAN_OUT);
  }
}
