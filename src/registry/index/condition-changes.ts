// A name's health can change with no change to its rows, when a probe, a drain or a cluster's silence begins or ends.
// This finds the names that such a change bears on. In a large fleet that takes seconds, and is left to the alarm. The
// `judged` document says what the events have told so far, and pushes are judged by it meanwhile, so that no change is
// told twice.

import { steeredNames } from '../../config/host-fields.ts';
import { HOSTNAME_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import type { Fleet, FleetFamily } from '../../fleet/index-family.ts';
import { outagesIn } from '../../fleet/probes.ts';
import type { Bucket } from '../../snapshot/manifest.ts';
import { contentHash } from '../../snapshot/manifest.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import type { Documents } from '../store/documents.ts';
import type { NewEvent } from '../store/events.ts';
import { recordObserved } from '../store/events.ts';
import type { State } from '../store/state.ts';
import { IndexReader, NameDirectory } from './directory.ts';
import { nameChanges } from './name-changes.ts';

/** Up to about 1 MB of the index is searched in the call that has changed the conditions. */
const QUICK_BUCKETS = 32;
const FAMILIES: FleetFamily[] = [HOSTNAME_INDEX, SERVICE_INDEX];

/** This stands where a cluster's mark has its id, and no id can be the same. */
const PROBES = '(probes)';

type Conditions = Documents['judged'];

const ALL_CLEAR: Conditions = { outages: [], clusters: [] };
const IN_SERVICE = { stale: false, drained: false, drainedNames: undefined };

function conditionsNow(state: State): Conditions {
  const clusters = state
    .all('cluster')
    .filter(({ stale, drained, drainedNames }) => stale || drained || drainedNames?.length)
    .map(({ id, stale, drained, drainedNames }) => ({ id, stale, drained, drainedNames }));
  return { outages: state.outages(), clusters };
}

function conditionsJudged(state: State): Conditions {
  return state.find('judged') ?? ALL_CLEAR;
}

/** Gives the fleet as the events have described it so far. */
export function fleetAsJudged(state: State): Fleet {
  const judged = conditionsJudged(state);
  const standings = new Map(judged.clusters.map((standing) => [standing.id, standing]));
  const clusters = state
    .all('cluster')
    .map((each) => [each.id, { ...each, ...IN_SERVICE, ...standings.get(each.id) }] as const);
  return { ...state.viewer(), clusters: new Map(clusters), outageOf: outagesIn(judged.outages) };
}

/** Two sets of conditions with the same marks give every name the same health. Each begins with whose it is. */
function marksOf({ outages, clusters }: Conditions): Set<string> {
  const ofClusters = clusters.flatMap(({ id, stale, drained, drainedNames = [] }) => [
    ...(stale || drained ? [`${id} stale=${stale} drained=${drained}`] : []),
    ...drainedNames.map(({ kind, name }) => `${id} ${kind} ${name}`),
  ]);
  return new Set([...ofClusters, ...outages.map(({ probe }) => `${PROBES} ${probe}`)]);
}

/** Most calls write nothing, and those need not compare the conditions again. */
const comparisons = new WeakMap<State, { writes: number; changed: Set<string> }>();

function changedMarks(state: State): Set<string> {
  const { writes } = state;
  const known = comparisons.get(state);
  if (known?.writes === writes) return known.changed;
  const [before, after] = [marksOf(conditionsJudged(state)), marksOf(conditionsNow(state))];
  const changed = new Set([...before, ...after].filter((mark) => before.has(mark) !== after.has(mark)));
  comparisons.set(state, { writes, changed });
  return changed;
}

export function conditionsDueAt(state: State): number {
  return changedMarks(state).size > 0 ? 0 : Infinity;
}

export function recordConditionsIfQuick(state: State): void {
  if (changedMarks(state).size === 0) return;
  const index = new IndexReader(state);
  if (FAMILIES.flatMap((family) => index.buckets(family)).length <= QUICK_BUCKETS) recordConditions(state);
}

/** Records what the latest conditions have done to the names. */
export function recordConditions(state: State): void {
  const changed = changedMarks(state);
  if (changed.size === 0) return;
  const directory = new NameDirectory(state);
  const { index, config } = directory;
  const [before, after] = [fleetAsJudged(state), state.viewer()];
  const changesOf = (family: FleetFamily, key: string, rows: FleetRow[]): NewEvent[] =>
    nameChanges(family, key, { rows, fleet: before }, { rows, fleet: after });

  const steered = new Set(steeredNames(config));
  const purpose = `conditions ${contentHash([...changed].join())} ${directory.conditions()}`;
  const owners = new Set([...changed].map((mark) => mark.split(' ')[0]));
  const mayBeAffected = (row: FleetRow): boolean => owners.has(row.cluster) || (owners.has(PROBES) && 'probe' in row);
  const eventsIn = (family: FleetFamily, bucket: Bucket): NewEvent[] =>
    [...index.rowsIn(bucket)].flatMap(([key, rows]) =>
      rows.some(mayBeAffected) && !(family === HOSTNAME_INDEX && steered.has(key)) ? changesOf(family, key, rows) : [],
    );
  const ofClaims = FAMILIES.flatMap((family) =>
    index
      .buckets(family)
      .flatMap((bucket) => state.slices.step(`${purpose} ${family.name} ${bucket}`, () => eventsIn(family, bucket))),
  );
  const ofRecords = directory.judgeHostnames(purpose, [...steered], (name) =>
    changesOf(HOSTNAME_INDEX, name, [...index.rowsAt(HOSTNAME_INDEX, name)]),
  );

  recordNetChanges(state, [...ofClaims, ...ofRecords]);
  state.put('judged', '', conditionsNow(state));
}

/** A push from a stale cluster is judged first, and its return second. No client saw the moment in between. */
function recordNetChanges(state: State, events: NewEvent[]): void {
  const namesIn = (some: NewEvent[]): Set<string | undefined> =>
    new Set(some.filter(isDownOrUp).map(({ name }) => name));
  const [ofPush, ofConditions] = [namesIn(state.journal.events), namesIn(events)];
  const stands = (event: NewEvent): boolean =>
    !(isDownOrUp(event) && ofPush.has(event.name) && ofConditions.has(event.name));
  state.journal.events = state.journal.events.filter(stands);
  for (const event of events.filter(stands)) recordObserved(state, event);
}

function isDownOrUp({ type }: NewEvent): boolean {
  return type === 'name.down' || type === 'name.up';
}
