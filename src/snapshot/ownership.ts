import { isoTime } from '../base/clock.ts';
import type { Conflict, FleetRow, Merge } from './families/family.ts';

// Decides which namespace owns a name that several may claim. The claims are rows of the fleet index.

/** A name is kept for its owner this long, so that deleting and recreating an object cannot lose it. */
const RESERVED_MS = 3_600_000;

/**
 * A claim that the zone forbids goes to the back of the queue, which starts here. Otherwise allowing its namespace
 * later would hand it a name that someone else is using.
 */
export const BARRED_PLACES = 1_000_000_000;

export interface Claim extends FleetRow {
  /** The namespace's place in the queue for the name. The namespace with the lowest place owns it. */
  claim: number;
  /** This is set on the owner's last claim once that has gone. The row then answers nothing, and only keeps the place. */
  reservedUntil?: number;
}

export interface NameOwner {
  namespace: string;
  /** This is set while the owner has no claim, and is when the name passes on. */
  reservedUntil: number | undefined;
}

/** Finishes a sentence that starts with the name. */
export function describeOwner({ namespace, reservedUntil }: NameOwner): string {
  if (reservedUntil === undefined) return `belongs to namespace ${namespace}`;
  return `is reserved for namespace ${namespace} until ${isoTime(reservedUntil)}`;
}

export function isReservation({ reservedUntil }: Partial<Claim>): boolean {
  return reservedUntil !== undefined;
}

export function hasLapsed({ reservedUntil = Infinity }: Claim, now: number): boolean {
  return reservedUntil <= now;
}

/** No push marks the end of a reservation, so the conflicts that follow it are worked out beforehand. */
export function conflictsOverTime(
  owner: NameOwner | undefined,
  now: number,
  conflictsAt: (time: number) => Conflict[],
): Conflict[] {
  const end = owner?.reservedUntil;
  if (end === undefined) return conflictsAt(now);
  return [
    ...conflictsAt(now).map((conflict) => ({ ...conflict, until: end })),
    ...conflictsAt(end).map((conflict) => ({ ...conflict, from: end })),
  ];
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
