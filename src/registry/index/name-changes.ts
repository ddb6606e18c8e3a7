// Tells what has happened to the shared names, by comparing the claims that each key had with those that it has.

import { shortList, unique } from '../../base/lists.ts';
import { bestAmong, decidingClaims, healthByCluster, ownFaultOf, troubleOf } from '../../fleet/health.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import type { Fleet, FleetFamily } from '../../fleet/index-family.ts';
import { nameOf } from '../../fleet/names.ts';
import { hostOffers, type JudgedClaim, recordOffers, serviceOffers } from '../../fleet/offers.ts';
import { standingOf } from '../../fleet/ownership.ts';
import type { Reason } from '../../fleet/reasons.ts';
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

type Change = Pick<NewEvent, 'type' | 'message' | 'mentions' | 'byProbe'>;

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

/** A probe's sites and its error may change while it stays down, and that is no new cause. */
function causeOf(fault: Reason | undefined): string | undefined {
  return fault?.kind === 'probe' ? fault.outage.probe : fault && wordingOf(fault).message;
}

/** Tells whether the name as a whole has lost its last healthy cluster, or has one again. */
function outageChange(before: Party[], after: Party[]): NewEvent | undefined {
  const [earlier, later] = [answerableClaims(before), answerableClaims(after)];
  const [first] = later;
  const name = after[0]?.name;
  if (!first || isDown(earlier) === isDown(later)) return undefined;
  const namespace = first.namespace || undefined;
  const idsOf = (claims: JudgedClaim[]): string => listed(unique(claims.map(({ cluster }) => cluster.id)).sort());
  if (!isDown(later)) {
    return {
      type: 'name.up',
      name,
      namespace,
      message: `it is healthy again in ${idsOf(later.filter((claim) => !troubleOf(claim)))}`,
    };
  }
  return {
    type: 'name.down',
    name,
    namespace,
    message: `no cluster is healthy, so it fails open to ${idsOf(bestAmong(later))}`,
  };
}

/** A claim that still awaits its address, or its look-up, has not begun to answer. So a new name is neither down nor up. */
function answerableClaims(parties: Party[]): JudgedClaim[] {
  const claims = decidingClaims(parties.flatMap((party) => party.claims));
  return claims.filter(({ fault }) => fault?.kind !== 'noAddress' && fault?.kind !== 'pending');
}

function isDown(claims: JudgedClaim[]): boolean {
  return claims.length > 0 && claims.every(troubleOf);
}

/** Of a name that is new, it also tells if it starts out unhealthy or drained. */
function* changesTo(after: Party, before: Party | undefined): Generator<Change> {
  if (!before) yield { type: 'name.added', message: `offered by ${described(after)}` };
  else if (valuesOf(before).join() !== valuesOf(after).join()) {
    yield { type: 'name.moved', message: `moved from ${listed(valuesOf(before))} to ${listed(valuesOf(after))}` };
  }

  const fault = ownFaultOf(after.claims);
  const earlierFault = before && ownFaultOf(before.claims);
  if (fault && causeOf(fault) !== causeOf(earlierFault)) {
    yield { type: 'name.unhealthy', ...wordingOf(fault), byProbe: fault.kind === 'probe' || undefined };
  }
  if (!fault && earlierFault) {
    const staysOut = healthByCluster(after.claims)[0]?.state === 'drained';
    yield { type: 'name.healthy', message: staysOut ? 'it is ready, but still drained' : 'it can take traffic' };
  }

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
    if (isStaticRecord(cluster))
      events.push({
        name,
        type: change.type,
        message: `${cluster}: ${change.message}`,
        standIn: cluster,
        byProbe: change.byProbe,
      });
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
  const outage = outageChange([...before.values()], [...after.values()]);
  return outage && family.name !== LABEL_INDEX.name ? [...events, outage] : events;
}
