import {
  type Families,
  type FleetFamilies,
  type FleetFamily,
  isSummary,
  type LabelRow,
  namespaceOf,
  type SharedRow,
  type SharedService,
  type StaticIpMemory,
} from '../../snapshot/rows.ts';
import { type Conflict, labelConflicts, serviceConflicts } from './conflicts.ts';

/** A freed address may go to a stranger. */
const STATIC_IP_HOLD_MS = 3_600_000;

function staticIpMemory(
  { staticIp, balancer }: SharedRow,
  before: SharedService | undefined,
  now: number,
): StaticIpMemory {
  if (!staticIp) return {};
  const { last, heldUntil, moved } = before ?? {};
  if (balancer.length === 0) return last ? { last, heldUntil: heldUntil ?? now + STATIC_IP_HOLD_MS } : {};
  const latest = last?.some((address) => !balancer.includes(address)) ? { from: last, at: now } : moved;
  return { last: balancer, ...(latest && { moved: latest }) };
}

/** A namespace keeps its place in the queue for as long as any of its services claims the label. */
function claimRows(cluster: string, claims: LabelRow[], before: FleetFamilies['labels'][]): FleetFamilies['labels'][] {
  const places = new Map(before.map(({ service, claim }) => [namespaceOf(service), claim]));
  return claims
    .toSorted((a, b) => a.since - b.since)
    .map((row) => {
      const claim = places.get(namespaceOf(row.service)) ?? Math.max(0, ...places.values()) + 1;
      places.set(namespaceOf(row.service), claim);
      return { cluster, claim, ...row };
    });
}

export interface FleetRules<F extends FleetFamily> {
  /** Turns what a cluster now says of a key into its rows of the index. `before` holds every cluster's. */
  admit(cluster: string, rows: Families[F][], before: FleetFamilies[F][], now: number): FleetFamilies[F][];
  conflicts?(key: string, rows: FleetFamilies[F][], now: number): Conflict[];
}

export const FLEET_RULES: { [F in FleetFamily]: FleetRules<F> } = {
  shared: {
    admit(cluster, rows, before, now) {
      const previous = before.filter(isSummary).find((offer) => offer.cluster === cluster);
      return rows.map((row) => ({ cluster, ...row, ...(isSummary(row) && staticIpMemory(row, previous, now)) }));
    },
    conflicts: serviceConflicts,
  },
  labels: { admit: claimRows, conflicts: labelConflicts },
  parents: { admit: (cluster, rows) => (rows.length > 0 ? [{ cluster }] : []) },
};
