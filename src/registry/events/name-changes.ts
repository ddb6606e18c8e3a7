import { shortList, unique } from '../../base/lists.ts';
import { HostZones } from '../../config/host-zones.ts';
import { isDataType } from '../../dns/zone-values.ts';
import type { FleetFamily, FleetRow } from '../../snapshot/families/family.ts';
import { HOSTNAMES, type HostClaim } from '../../snapshot/families/hostnames.ts';
import { answeringClaims, LABEL_OWNERSHIP, LABELS, type LabelClaim } from '../../snapshot/families/labels.ts';
import { SHARED, type SharedFleetRow, servicesIn } from '../../snapshot/families/shared.ts';
import { whyNotServing } from '../../snapshot/families/unserving.ts';
import { claimReasonText, judgeClaims } from '../../snapshot/host-health.ts';
import { standingOf } from '../../snapshot/host-standing.ts';
import { namespaceOf, serviceTitle } from '../../snapshot/rows.ts';
import { outsideOf } from '../../snapshot/shared-service.ts';
import type { State } from '../state.ts';
import { type NewEvent, recordObserved } from './journal.ts';

/** What one namespace in one cluster offers for a name, less all that changes with its endpoints. */
interface Presence {
  name: string;
  cluster: string;
  namespace: string;
  objects: string[];
  /** The outside addresses, or the values of other records. */
  values: string[];
  fault?: string | undefined;
  isDrained?: boolean | undefined;
}

type Change = Pick<NewEvent, 'type' | 'message'>;

const MAX_LISTED = 16;

function ofService(state: State, key: string, rows: SharedFleetRow[]): Presence[] {
  return servicesIn(rows).map((service) => ({
    name: key,
    cluster: service.cluster,
    namespace: namespaceOf(key),
    objects: [serviceTitle(key)],
    values: outsideOf(service, state.clock.now()),
    fault: service.ready ? undefined : whyNotServing(service.podPorts !== undefined),
    isDrained: service.drained,
  }));
}

function ofHostname(state: State, name: string, rows: HostClaim[]): Presence[] {
  const standing = standingOf(name, rows, HostZones.of(state.get('config')), state.clock.now());
  const counted = judgeClaims(standing).filter(({ passedOver }) => !passedOver);
  return [...Map.groupBy(counted, ({ claim }) => placeOf(claim)).values()].map((verdicts) => {
    const claims = verdicts.map(({ claim }) => claim);
    const { cluster, namespace } = claims[0] as HostClaim;
    // A TXT record beside an Ingress says nothing of whether the name can take traffic.
    const leading = verdicts.filter(({ claim }) => !isDataType(claim.type));
    const faults = leading.map(({ fault }) => fault && claimReasonText(fault));
    return {
      name,
      cluster,
      namespace,
      objects: claims.map(({ object }) => object),
      values: claims.flatMap(({ reach, values }) => (reach === 'pods' ? [] : values)),
      fault: faults.includes(undefined) ? undefined : faults[0],
      isDrained: verdicts.some(({ app }) => app.drainedBy),
    };
  });
}

/** A label's addresses and health are those of its services, which have events of their own. */
function ofLabel(state: State, label: string, rows: LabelClaim[]): Presence[] {
  const answering = answeringClaims(rows, LABEL_OWNERSHIP.ownerAt(rows, state.clock.now()));
  return [...Map.groupBy(answering, ({ cluster }) => cluster)].map(([cluster, claims]) => ({
    name: `${label}.app.${state.get('config').fleetDomain}`,
    cluster,
    namespace: namespaceOf((claims[0] as LabelClaim).service),
    objects: claims.map(({ service }) => serviceTitle(service)),
    values: [],
  }));
}

function presencesOf(state: State, family: FleetFamily, key: string, rows: FleetRow[]): Presence[] {
  if (rows.length === 0) return [];
  if (family.name === SHARED.name) return ofService(state, key, rows as SharedFleetRow[]);
  if (family.name === HOSTNAMES.name) return ofHostname(state, key, rows as HostClaim[]);
  return family.name === LABELS.name ? ofLabel(state, key, rows as LabelClaim[]) : [];
}

function placeOf({ cluster, namespace }: Pick<Presence, 'cluster' | 'namespace'>): string {
  return `${cluster}/${namespace}`;
}

function sortedSet(items: string[]): string[] {
  return unique(items).sort();
}

function listed(items: string[]): string {
  return shortList(sortedSet(items), MAX_LISTED) || 'no address';
}

function described({ objects, values }: Presence): string {
  return listed(objects) + (values.length > 0 ? ` at ${listed(values)}` : '');
}

/** Of a name that is new, it also tells if it starts out unhealthy or drained. */
function* changesTo(after: Presence, before: Presence | undefined): Generator<Change> {
  if (!before) yield { type: 'name.added', message: `offered by ${described(after)}` };
  else if (sortedSet(before.values).join() !== sortedSet(after.values).join()) {
    yield { type: 'name.moved', message: `moved from ${listed(before.values)} to ${listed(after.values)}` };
  }
  if (after.fault && !before?.fault) yield { type: 'name.unhealthy', message: after.fault };
  if (!after.fault && before?.fault) yield { type: 'name.healthy', message: 'it can take traffic' };
  if (after.isDrained && !before?.isDrained) {
    yield { type: 'name.drained', message: 'drained by the annotation kubedoh/drain' };
  }
  if (!after.isDrained && before?.isDrained) {
    yield { type: 'name.undrained', message: 'the annotation kubedoh/drain no longer drains it' };
  }
}

/** Compares the rows that one key of the fleet index had with those that it has now, and notes what a client could see. */
export function recordNameChanges(
  state: State,
  family: FleetFamily,
  key: string,
  rows: { before: FleetRow[]; after: FleetRow[] },
): void {
  // With no caller, the Registry is rebuilding its index, and nothing has happened to the names.
  if (state.journal.actor === null || rows.before === rows.after) return;
  const record = ({ name, cluster, namespace }: Presence, change: Change): void =>
    recordObserved(state, { name, cluster, namespace, ...change });
  const byPlace = (some: FleetRow[]): Map<string, Presence> =>
    new Map(presencesOf(state, family, key, some).map((presence) => [placeOf(presence), presence]));
  const before = byPlace(rows.before);
  const after = byPlace(rows.after);
  for (const [place, gone] of before) {
    if (!after.has(place)) record(gone, { type: 'name.removed', message: `no longer offered by ${described(gone)}` });
  }
  for (const [place, presence] of after) {
    for (const change of changesTo(presence, before.get(place))) record(presence, change);
  }
}
