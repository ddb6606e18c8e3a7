// Tells what has happened to the shared names, by comparing the claims that each key had with those that it has.

import { shortList, unique } from '../../base/lists.ts';
import { ownFaultOf } from '../../fleet/health.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import type { Fleet, FleetFamily } from '../../fleet/index-family.ts';
import { nameOf } from '../../fleet/names.ts';
import { hostOffers, type JudgedClaim, recordOffers, serviceOffers } from '../../fleet/offers.ts';
import { standingOf } from '../../fleet/ownership.ts';
import { wordingOf } from '../../fleet/reasons.ts';
import { labelFacts } from '../../fleet/shared-names.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import type { LabelClaim } from '../../snapshot/families/shared.ts';
import type { SharedFleetRow } from '../../snapshot/formats.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import type { NewEvent } from '../store/events.ts';

/** The claims of one namespace in one cluster to one name. */
interface Party {
  name: string;
  cluster: string;
  namespace: string;
  claims: JudgedClaim[];
}

type Change = Pick<NewEvent, 'type' | 'message' | 'mentions'>;

const MAX_LISTED = 16;

/** Gives the claims that count under one key of the index, less the addresses that change with their endpoints. */
function claimsIn(family: FleetFamily, key: string, rows: FleetRow[], fleet: Fleet): JudgedClaim[] {
  if (family.name === SERVICE_INDEX.name) return serviceOffers(key, rows as SharedFleetRow[], fleet);
  if (family.name === HOSTNAME_INDEX.name) {
    const standing = standingOf(key, rows as HostClaim[], fleet);
    const counting = [...recordOffers(standing, fleet), ...hostOffers(standing, fleet)].filter(
      ({ ignored }) => !ignored,
    );
    return counting.map((offer) => (offer.claim.reach === 'pods' ? { ...offer, values: [] } : offer));
  }
  if (family.name !== LABEL_INDEX.name) return [];
  // A label's addresses and health are those of its services, which have events of their own.
  const { claims } = labelFacts(rows as LabelClaim[], () => [], fleet);
  return claims.filter(({ ignored }) => !ignored).map((claim) => ({ ...claim, fault: undefined }));
}

/** One key of the index, at one moment. */
export interface Moment {
  rows: FleetRow[];
  fleet: Fleet;
}

function partiesIn(family: FleetFamily, key: string, { rows, fleet }: Moment): Map<string, Party> {
  const name = family.name === LABEL_INDEX.name ? nameOf({ shape: 'label', key }, fleet.config) : key;
  const parties = new Map<string, Party>();
  for (const claim of claimsIn(family, key, rows, fleet)) {
    const { cluster, namespace } = claim;
    const id = `${cluster.id}/${namespace}`;
    const party = parties.get(id) ?? { name, cluster: cluster.id, namespace, claims: [] };
    party.claims.push(claim);
    parties.set(id, party);
  }
  return parties;
}

function valuesOf({ claims }: Party): string[] {
  return unique(claims.flatMap(({ values }) => values)).sort();
}

function listed(items: string[]): string {
  return shortList(items, MAX_LISTED) || 'no address';
}

function described(party: Party): string {
  const objects = listed(unique(party.claims.map(({ object }) => object)).sort());
  const values = valuesOf(party);
  return values.length > 0 ? `${objects} at ${listed(values)}` : objects;
}

/** Of a name that is new, it also tells if it starts out unhealthy or drained. */
function* changesTo(after: Party, before: Party | undefined): Generator<Change> {
  if (!before) yield { type: 'name.added', message: `offered by ${described(after)}` };
  else if (valuesOf(before).join() !== valuesOf(after).join()) {
    yield { type: 'name.moved', message: `moved from ${listed(valuesOf(before))} to ${listed(valuesOf(after))}` };
  }

  const fault = ownFaultOf(after.claims);
  const earlierFault = before && ownFaultOf(before.claims);
  if (fault && !earlierFault) yield { type: 'name.unhealthy', ...wordingOf(fault) };
  if (!fault && earlierFault) yield { type: 'name.healthy', message: 'it can take traffic' };

  const isDrained = (party: Party | undefined): boolean =>
    party?.claims.some((claim) => claim.isDrainedByAnnotation) ?? false;
  if (isDrained(after) && !isDrained(before))
    yield { type: 'name.drained', message: 'drained by the annotation kubedoh/drain' };
  if (!isDrained(after) && isDrained(before)) {
    yield { type: 'name.undrained', message: 'the annotation kubedoh/drain no longer drains it' };
  }
}

/** Gives the events that tell of a change to one key of the index. */
export function nameChanges(family: FleetFamily, key: string, earlier: Moment, later: Moment): NewEvent[] {
  if (earlier.rows === later.rows && earlier.fleet === later.fleet) return [];
  const events: NewEvent[] = [];
  const note = ({ name, cluster, namespace }: Party, change: Change): void => {
    if (isStaticRecord(cluster)) events.push({ name, type: change.type, message: `${cluster}: ${change.message}` });
    else events.push({ name, cluster, namespace, ...change });
  };

  const before = partiesIn(family, key, earlier);
  const after = partiesIn(family, key, later);
  for (const [id, gone] of before) {
    if (!after.has(id)) note(gone, { type: 'name.removed', message: `no longer offered by ${described(gone)}` });
  }
  for (const [id, party] of after) {
    for (const change of changesTo(party, before.get(id))) note(party, change);
  }
  return events;
}
