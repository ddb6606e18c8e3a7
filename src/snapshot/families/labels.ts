import { z } from 'zod';
import { label } from '../../config/fields.ts';
import { namespaceOf, serviceKey, serviceTitle, unixSeconds } from '../rows.ts';
import type { Conflict, FleetFamily, FleetRow, Merge } from './family.ts';

/** One service's claim to a `dns-label-name`. */
export interface LabelRow {
  service: string;
  /** When the service was created, in seconds since 1970. */
  since: number;
}

export interface LabelClaim extends LabelRow, FleetRow {
  /** The namespace's place in the queue for the label. The namespace with the lowest place owns it. */
  claim: number;
}

/** Maps a `dns-label-name` to the services that claim it. */
export const LABELS: FleetFamily<LabelRow, LabelClaim> = {
  name: 'labels',
  key: label,
  rows: z.array(z.strictObject({ service: serviceKey, since: unixSeconds })),
  merge: queueClaims,
  conflicts: losingClaims,
};

/** The namespace that owns a label. */
export function labelOwner(claims: readonly LabelClaim[]): string | undefined {
  const [first] = claims.toSorted((a, b) => a.claim - b.claim);
  return first && namespaceOf(first.service);
}

/** A namespace keeps its place in the queue for as long as any of its services claims the label. */
function queueClaims({ cluster, pushed, indexed }: Merge<LabelRow, LabelClaim>): LabelClaim[] {
  const places = new Map(indexed.map(({ service, claim }) => [namespaceOf(service), claim]));
  const oldestFirst = pushed.toSorted((a, b) => a.since - b.since);
  return oldestFirst.map((row) => {
    const namespace = namespaceOf(row.service);
    const claim = places.get(namespace) ?? Math.max(0, ...places.values()) + 1;
    places.set(namespace, claim);
    return { cluster, claim, ...row };
  });
}

function losingClaims(name: string, claims: LabelClaim[]): Conflict[] {
  const owner = labelOwner(claims);
  return claims
    .filter(({ service }) => namespaceOf(service) !== owner)
    .map(({ cluster, service }) => ({
      clusters: [cluster],
      object: serviceTitle(service),
      message: `conflict: the dns-label-name ${name} belongs to namespace ${owner}, so this claim is ignored`,
    }));
}
