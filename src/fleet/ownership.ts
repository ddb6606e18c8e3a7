import { unique } from '../base/lists.ts';
import { matchesAnyGlob } from '../base/matching.ts';
import type { HostZone, StaticRecord } from '../config/host-fields.ts';
import { isIPv6 } from '../dns/address.ts';
import { canonicalValue, completedIn, isDataType } from '../dns/zone-values.ts';
import type { HostClaim, HostRow } from '../snapshot/families/hostnames.ts';
import type { LabelClaim, LabelRow } from '../snapshot/families/shared.ts';
import { MAX_SERVICES_PER_LABEL } from '../snapshot/limits.ts';
import { type Claim, namespaceOf } from '../snapshot/rows.ts';
import { HostZones } from './host-zones.ts';
import type { Fleet, Merge } from './index-family.ts';
import type { NameOwner, Reason } from './reasons.ts';

// Decides which namespace owns a name that several may claim. The claims are rows of the fleet index.

/** A name is kept for its owner this long, so that deleting and recreating an object cannot lose it. */
const RESERVED_MS = 3_600_000;

/**
 * A claim that the zone forbids goes to the back of the queue, which starts here. Otherwise allowing its namespace
 * later would hand it a name that someone else is using.
 */
export const BARRED_PLACES = 1_000_000_000;

export function isReservation({ reservedUntil }: Partial<Claim>): boolean {
  return reservedUntil !== undefined;
}

export function hasLapsed({ reservedUntil = Infinity }: Claim, now: number): boolean {
  return reservedUntil <= now;
}

/**
 * The rule of ownership for one family. Filtering a name's rows with `isReservation` releases it at once.
 *
 * @example
 * const ownership = new Ownership<LabelRow>(({ service }) => namespaceOf(service));
 */
export class Ownership<Row extends { since: number }> {
  readonly #namespaceOf: (row: Row) => string;

  constructor(namespaceOfRow: (row: Row) => string) {
    this.#namespaceOf = namespaceOfRow;
  }

  /** The answer depends on the time, because a reservation ends with no push. */
  ownerAt(claims: readonly (Row & Claim)[], now: number): NameOwner | undefined {
    const standing = claims.filter((claim) => !hasLapsed(claim, now));
    const [first] = standing.toSorted((a, b) => a.claim - b.claim);
    if (!first) return undefined;
    const namespace = this.#namespaceOf(first);
    const own = standing.filter((claim) => this.#namespaceOf(claim) === namespace);
    const lastEnd = own.reduce((latest, { reservedUntil = Infinity }) => Math.max(latest, reservedUntil), 0);
    return { namespace, reservedUntil: lastEnd === Infinity ? undefined : lastEnd };
  }

  /** Gives the rows that the index should hold for a cluster, in the order of the queue. */
  merge(change: Merge<Row, Row & Claim>, placesAhead = 0): (Row & Claim)[] {
    const standing = change.indexed.filter((claim) => !hasLapsed(claim, change.now));
    const claims = this.#queued(change, standing, placesAhead);
    return [...this.#reservation(change, standing, claims), ...claims];
  }

  /** A namespace keeps its place while it has a claim or a reservation. Newcomers join the end, the oldest first. */
  #queued(
    { cluster, pushed }: Merge<Row, Row & Claim>,
    standing: (Row & Claim)[],
    placesAhead: number,
  ): (Row & Claim)[] {
    const places = new Map(standing.map((row) => [this.#namespaceOf(row), row.claim]));
    let lastPlace = standing.reduce((last, { claim }) => Math.max(last, claim), placesAhead);
    const oldestFirst = pushed.toSorted((a, b) => a.since - b.since);
    const claims = oldestFirst.map((row) => {
      const namespace = this.#namespaceOf(row);
      const claim = places.get(namespace) ?? ++lastPlace;
      places.set(namespace, claim);
      return { cluster, claim, ...row };
    });
    return claims.sort((a, b) => a.claim - b.claim);
  }

  /** Gives one row if the owner's last claim was in this cluster and has gone, and otherwise none. */
  #reservation(
    { cluster, now }: Merge<Row, Row & Claim>,
    standing: (Row & Claim)[],
    claims: (Row & Claim)[],
  ): (Row & Claim)[] {
    const owner = this.ownerAt(standing, now);
    const isOwners = (row: Row): boolean => this.#namespaceOf(row) === owner?.namespace;
    const elsewhere = standing.filter((row) => row.cluster !== cluster && !isReservation(row));
    if (claims.some(isOwners) || elsewhere.some(isOwners)) return [];
    const last = standing.find((row) => row.cluster === cluster && isOwners(row));
    return last ? [{ ...last, reservedUntil: last.reservedUntil ?? now + RESERVED_MS }] : [];
  }
}

/** Says why a zone does not let a namespace of a cluster claim its names, or nothing if it does. */
export function whyBarred(
  { domain: zone, namespaces, clusters }: HostZone,
  { namespace, cluster }: { namespace: string; cluster: string },
): Reason | undefined {
  if (clusters && !matchesAnyGlob(clusters, cluster)) return { kind: 'barred', zone, unlisted: 'cluster', id: cluster };
  if (namespaces && !matchesAnyGlob(namespaces, namespace))
    return { kind: 'barred', zone, unlisted: 'namespace', id: namespace };
  return undefined;
}

export const HOST_OWNERSHIP = new Ownership<HostRow>(({ namespace }) => namespace);

interface LosingClaim {
  claim: HostClaim;
  reason: Reason;
}

/** Who has a hostname. Answers, explanations, warnings and lists all take it from here. */
export interface Standing {
  name: string;
  zone: HostZone | undefined;
  records: readonly StaticRecord[];
  /** There is no owner if nothing claims the name, or if its zone lists namespaces, which share it. */
  owner: NameOwner | undefined;
  winning: HostClaim[];
  losing: LosingClaim[];
  hidden: HostClaim[];
}

/** Judges the fleet index's rows for a hostname or wildcard. */
export function standingOf(
  name: string,
  indexed: readonly HostClaim[],
  { config, now }: Pick<Fleet, 'config' | 'now'>,
): Standing {
  const zones = HostZones.of(config);
  const zone = zones.zoneOf(name);
  const records = zones.recordsAt(name);
  const rows = indexed.filter(({ isHidden }) => !isHidden).map((claim) => (zone ? withTargetsIn(zone, claim) : claim));
  const hidden = indexed.filter(({ isHidden }) => isHidden);
  const whyNotAllowed = (claim: HostClaim): Reason | undefined => (zone ? whyBarred(zone, claim) : { kind: 'noZone' });
  const allowed = rows.filter((row) => !whyNotAllowed(row) && row.admission !== 'waiting');
  const owner = zone?.namespaces ? undefined : HOST_OWNERSHIP.ownerAt(allowed, now);

  const whyLosing = (claim: HostClaim): Reason | undefined => {
    if (records.some((record) => takesPlaceOf(record, claim))) return { kind: 'staticRecord' };
    if (owner && claim.namespace !== owner.namespace) return { kind: 'owned', what: 'name', owner };
    return claim.admission === 'waiting' ? { kind: 'waiting', name, found: claim.found } : undefined;
  };
  const standing: Standing = { name, zone, records, owner, winning: [], losing: [], hidden };
  for (const claim of rows) {
    if (isReservation(claim)) continue;
    const reason = whyNotAllowed(claim) ?? whyLosing(claim);
    if (reason) standing.losing.push({ claim, reason });
    else standing.winning.push(claim);
  }
  return standing;
}

/** An exporter does not know the host zones, so a target that was written with no dot is completed here. */
function withTargetsIn({ domain }: HostZone, claim: HostClaim): HostClaim {
  if (!claim.written) return claim;
  const { type = 'CNAME' } = claim;
  const completed = (value: string): string => {
    const whole = isIPv6(value) ? value : completedIn(domain, type, value);
    return whole === value ? value : (canonicalValue(type, whole) ?? value);
  };
  return { ...claim, values: claim.values.map(completed) };
}

/** A static TXT or MX record leaves the name's addresses to its claims, as at an apex that has both mail and a site. */
function takesPlaceOf(record: StaticRecord, claim: HostClaim): boolean {
  if (record.type === 'CNAME' || claim.type === 'CNAME') return true;
  return isDataType(record.type) ? record.type === claim.type : !isDataType(claim.type);
}

export const LABEL_OWNERSHIP = new Ownership<LabelRow>(({ service }) => namespaceOf(service));

/** Who has a label. */
interface LabelStanding {
  owner: NameOwner | undefined;
  answering: LabelClaim[];
  losing: { claim: LabelClaim; reason: Reason }[];
}

export function labelStandingOf(rows: readonly LabelClaim[], now: number): LabelStanding {
  const owner = LABEL_OWNERSHIP.ownerAt(rows, now);
  if (!owner) return { owner, answering: [], losing: [] };
  const claims = rows.filter((claim) => !isReservation(claim));
  const isOwners = ({ service }: LabelClaim): boolean => namespaceOf(service) === owner.namespace;
  const answering = withinServiceLimit(claims.filter(isOwners));
  const isAnswering = new Set(answering);
  const reasonFor = (claim: LabelClaim): Reason =>
    isOwners(claim) ? { kind: 'labelFull' } : { kind: 'owned', what: 'label', owner };
  const losing = claims
    .filter((claim) => !isAnswering.has(claim))
    .map((claim) => ({ claim, reason: reasonFor(claim) }));
  return { owner, answering, losing };
}

/** Clusters take turns at a label's places, so that one's many services cannot displace another's. */
function withinServiceLimit(own: LabelClaim[]): LabelClaim[] {
  const byCluster = [...Map.groupBy(own, ({ cluster }) => cluster).values()];
  const turns = byCluster.flatMap((ofCluster) => ofCluster.map(({ service }, turn) => ({ service, turn })));
  const inTurn = turns.sort((a, b) => a.turn - b.turn).map(({ service }) => service);
  const services = new Set(unique(inTurn).slice(0, MAX_SERVICES_PER_LABEL));
  return own.filter(({ service }) => services.has(service));
}
