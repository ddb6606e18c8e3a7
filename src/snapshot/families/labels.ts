import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import { label } from '../../config/fields.ts';
import { MAX_CLAIMS_PER_CLUSTER, MAX_SERVICES_PER_LABEL } from '../limits.ts';
import type { Claim, NameOwner } from '../ownership.ts';
import { conflictsOverTime, describeOwner, hasLapsed, isReservation, Ownership } from '../ownership.ts';
import { namespaceOf, serviceKey, serviceTitle, unixSeconds } from '../rows.ts';
import type { Conflict, FleetFamily } from './family.ts';

/** One service's claim to a `dns-label-name`. */
export interface LabelRow {
  service: string;
  /** When the service was created, in seconds since 1970. */
  since: number;
}

export type LabelClaim = LabelRow & Claim;

export const LABEL_OWNERSHIP = new Ownership<LabelRow>(({ service }) => namespaceOf(service));

/** Maps a `dns-label-name` to the services that claim it. */
export const LABELS: FleetFamily<LabelRow, LabelClaim> = {
  name: 'labels',
  key: label,
  rows: z.array(z.strictObject({ service: serviceKey, since: unixSeconds })),
  merge: (change) => frontOfQueue(LABEL_OWNERSHIP.merge(change)),
  hasLapsed,
  conflicts: labelConflicts,
};

/** Every query for a label reads all of its claims, so those that could not answer are not indexed. */
function frontOfQueue(claims: LabelClaim[]): LabelClaim[] {
  const byNamespace = Map.groupBy(claims, ({ service }) => namespaceOf(service));
  // One claim past the limit is kept, so that there is something to warn of.
  const kept = [...byNamespace.values()].flatMap((own) => own.slice(0, MAX_SERVICES_PER_LABEL + 1));
  return kept.slice(0, MAX_CLAIMS_PER_CLUSTER);
}

/** Gives the owner's claims that answer. Clusters take turns, so that one's many services cannot displace another's. */
export function answeringClaims(claims: readonly LabelClaim[], owner: NameOwner | undefined): LabelClaim[] {
  const own = claims.filter((claim) => !isReservation(claim) && namespaceOf(claim.service) === owner?.namespace);
  const byCluster = [...Map.groupBy(own, ({ cluster }) => cluster).values()];
  const turns = byCluster.flatMap((ofCluster) => ofCluster.map(({ service }, turn) => ({ service, turn })));
  const inTurn = turns.sort((a, b) => a.turn - b.turn).map(({ service }) => service);
  const services = new Set(unique(inTurn).slice(0, MAX_SERVICES_PER_LABEL));
  return own.filter(({ service }) => services.has(service));
}

function labelConflicts(label: string, claims: LabelClaim[], now: number): Conflict[] {
  return conflictsOverTime(LABEL_OWNERSHIP.ownerAt(claims, now), now, (time) => ignoredClaims(label, claims, time));
}

function ignoredClaims(label: string, claims: LabelClaim[], time: number): Conflict[] {
  const owner = LABEL_OWNERSHIP.ownerAt(claims, time);
  if (!owner) return [];
  const answering = new Set(answeringClaims(claims, owner));
  const ignored = claims.filter((claim) => !isReservation(claim) && !answering.has(claim));
  return ignored.map(({ cluster, service }) => {
    const isOwners = namespaceOf(service) === owner.namespace;
    const cause = isOwners ? `has its limit of ${MAX_SERVICES_PER_LABEL} services` : describeOwner(owner);
    const message = `conflict: the dns-label-name ${label} ${cause}, so this claim is ignored`;
    return { clusters: [cluster], object: serviceTitle(service), message };
  });
}
