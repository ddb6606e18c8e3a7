import type { ForCluster } from '../../api/admin.ts';
import { type DrainOutcome, type DrainRequest, drainInfoOf, type NameDrainInfo } from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import { unique } from '../../base/lists.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { type DrainedName, findNameDrain, type NameDrain, withTerms } from '../../snapshot/drains.ts';
import { namespaceOf } from '../../snapshot/rows.ts';
import { Scope } from '../../snapshot/scope.ts';
import { clusterOf } from '../cluster-admin.ts';
import { type NewEvent, recordEvent } from '../events/journal.ts';
import { NameDirectory, summaryOf } from '../names/directory.ts';
import type { State } from '../state.ts';
import { isSameTerms, termsOf } from './clusters.ts';
import { hostnamesDrainedWith, offeredTarget, offersOf, sharedNamesOf, targetsOf } from './targets.ts';

/** Drains are limited because they are in the catalog, which every isolate reads whole. */
export const MAX_NAME_DRAINS = 1000;

/** Leaves one cluster out of one name. Doing so again replaces the drain's reason and its end. */
export function drainName(state: State, request: ForCluster<{ name: string } & DrainRequest>): DrainOutcome {
  const cluster = clusterOf(state, request.cluster);
  const directory = new NameDirectory(state, Scope.WHOLE_FLEET);
  const target = offeredTarget(directory, request.name, cluster);
  const drain = { ...target, ...termsOf(state, request) };
  const before = findNameDrain(cluster, target);
  if (!before) requireRoom(state);

  const changed = !before || !isSameTerms(drain, before);
  if (changed) {
    const others = cluster.drainedNames?.filter((each) => each !== before) ?? [];
    state.updateCluster(cluster, { drainedNames: [...others, drain] }, 'urgent');
    const event = { type: 'name.drained', message: withTerms('drained', drain) } as const;
    recordForOwners(state, directory, cluster, target, event);
  }
  return outcomeOf(directory, cluster, drain, changed);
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
  const directory = new NameDirectory(state, Scope.WHOLE_FLEET);
  const [drain] = targetsOf(directory, request.name).flatMap((target) => findNameDrain(cluster, target) ?? []);
  const { kind, name } = drain ?? offeredTarget(directory, request.name, cluster);
  if (drain) endNameDrains(state, cluster, [drain], 'undrained');
  return outcomeOf(directory, cluster, { kind, name }, drain !== undefined);
}

export function endNameDrains(state: State, cluster: Cluster, ended: NameDrain[], message: string): void {
  const left = cluster.drainedNames?.filter((drain) => !ended.includes(drain));
  state.updateCluster(cluster, { drainedNames: left?.length ? left : undefined }, 'urgent');
  const directory = new NameDirectory(state, Scope.WHOLE_FLEET);
  for (const drain of ended) recordForOwners(state, directory, cluster, drain, { type: 'name.undrained', message });
}

/** Gives the namespaces that a drain affects. In a zone that lets namespaces share a hostname, there may be several. */
function namespacesOf(directory: NameDirectory, { id }: Cluster, target: DrainedName): string[] {
  if (target.kind === 'service') return [namespaceOf(target.name)];
  const own = offersOf(directory, target).filter(({ cluster }) => cluster === id);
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

function outcomeOf(directory: NameDirectory, inCluster: Cluster, drain: NameDrain, changed: boolean): DrainOutcome {
  const { id } = inCluster;
  const own = offersOf(directory, drain).filter(({ cluster }) => cluster === id);
  const hostnames = hostnamesDrainedWith(directory, drain, inCluster);
  const failingOpen = [drain, ...hostnames.map((name) => ({ kind: 'hostname', name }) as const)]
    .flatMap((each) => sharedNamesOf(directory, each))
    .map(summaryOf)
    .filter(({ clusters, healthyClusters }) => clusters.length > 0 && healthyClusters.length === 0);
  return {
    name: drain.name,
    cluster: id,
    changed,
    until: drainInfoOf(drain).until,
    fault: own.some(({ state }) => state === 'healthy') ? null : (own[0]?.reason ?? null),
    hostnames,
    failingOpen: failingOpen.map(({ name }) => name),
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
