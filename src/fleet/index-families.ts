// How each family of the fleet index takes in a cluster's rows, and what a limited token may see of it.

import { inBatches } from '../base/lists.ts';
import {
  type Admission,
  HOST_PARENTS,
  HOSTNAMES,
  type HostClaim,
  type HostParent,
  type HostRow,
} from '../snapshot/families/hostnames.ts';
import {
  LABELS,
  type LabelClaim,
  type LabelRow,
  PARENTS,
  podPortsOf,
  SHARED,
  type SharedRow,
  type StaticIpMemory,
} from '../snapshot/families/shared.ts';
import type { SharedFleetRow } from '../snapshot/formats.ts';
import { MAX_CLAIMS_PER_CLUSTER, MAX_CLAIMS_PER_NAMESPACE, MAX_SERVICES_PER_LABEL } from '../snapshot/limits.ts';
import { type EndpointsRow, isEndpoints, isSummary, namespaceOf } from '../snapshot/rows.ts';
import { settleAdmission, withAdmission } from './admission.ts';
import { importanceOf, servesRoot } from './app-health.ts';
import { hostConflicts, labelConflicts, serviceConflicts } from './conflicts.ts';
import { HostZones } from './host-zones.ts';
import type { FleetFamily, Merge } from './index-family.ts';
import {
  BARRED_PLACES,
  HOST_OWNERSHIP,
  hasLapsed,
  isReservation,
  LABEL_OWNERSHIP,
  standingOf,
  whyBarred,
} from './ownership.ts';
import type { NameOwner } from './reasons.ts';
import type { Scope } from './scope.ts';

/** A freed address may go to a stranger, so a lost static address answers for no longer than this. */
const STATIC_IP_RETAINED_MS = 3_600_000;
/** This keeps a row of the longest namespaces within a shard. */
const NAMESPACES_PER_ROW = 1000;

/** The index takes only a service's summary, so pods that come and go do not change it. */
export const SERVICE_INDEX: FleetFamily<SharedRow | EndpointsRow, SharedFleetRow> = {
  ...SHARED,
  merge({ cluster, pushed, indexed, now }) {
    const before = indexed.filter(isSummary).find((service) => service.cluster === cluster);
    const podPorts = podPortsOf(pushed.filter(isEndpoints));
    return pushed.filter(isSummary).map((row) => ({ cluster, ...row, podPorts, ...staticIpMemory(row, before, now) }));
  },
  conflicts: (key, rows, now) => serviceConflicts(key, rows.filter(isSummary), now),
  visibleRows: (key, rows, { scope }) => (scope.allows(namespaceOf(key)) ? rows : []),
};

function staticIpMemory({ staticIp, balancer }: SharedRow, before: StaticIpMemory = {}, now: number): StaticIpMemory {
  if (!staticIp) return {};
  const { last } = before;
  if (balancer.length === 0) return last ? { last, heldUntil: before.heldUntil ?? now + STATIC_IP_RETAINED_MS } : {};
  const hasMoved = last?.some((address) => !balancer.includes(address));
  const moved = last && hasMoved ? { from: last, at: now } : before.moved;
  return { last: balancer, ...(moved && { moved }) };
}

/** If only the owner's rows were hidden from a viewer, a losing claim would look like the winner. */
function isOthers(owner: NameOwner | undefined, scope: Scope): boolean {
  return owner !== undefined && !scope.allows(owner.namespace);
}

export const LABEL_INDEX: FleetFamily<LabelRow, LabelClaim> = {
  ...LABELS,
  merge: (change) => frontOfQueue(LABEL_OWNERSHIP.merge(change)),
  hasLapsed,
  conflicts: labelConflicts,
  visibleRows(_, claims, { scope, now }) {
    if (isOthers(LABEL_OWNERSHIP.ownerAt(claims, now), scope)) return [];
    return claims.filter(({ service }) => scope.allows(namespaceOf(service)));
  },
};

/** Every query for a label reads all of its claims, so those that could not answer are not indexed. */
function frontOfQueue(claims: LabelClaim[]): LabelClaim[] {
  const byNamespace = Map.groupBy(claims, ({ service }) => namespaceOf(service));
  // One claim past the limit is kept, so that there is something to warn of.
  const kept = [...byNamespace.values()].flatMap((own) => own.slice(0, MAX_SERVICES_PER_LABEL + 1));
  return kept.slice(0, MAX_CLAIMS_PER_CLUSTER);
}

export const HOSTNAME_INDEX: FleetFamily<HostRow, HostClaim> = {
  ...HOSTNAMES,
  merge: (change) => withinLimits(queued({ ...change, pushed: withAdmission(change) })),
  settle: settleAdmission,
  hasLapsed,
  conflicts: hostConflicts,
  visibleRows(name, claims, viewer) {
    const { scope } = viewer;
    if (isOthers(standingOf(name, claims, viewer).owner, scope)) return [];
    const own = claims.filter(({ namespace }) => scope.allows(namespace));
    // Another namespace's root may decide the health of the viewer's name, which must fail over as it does for others.
    const roots = claims.filter(
      (claim) => !scope.allows(claim.namespace) && !isReservation(claim) && servesRoot(claim),
    );
    return own.length > 0 ? [...own, ...roots.map((claim) => ({ ...claim, isHidden: true as const }))] : [];
  },
};

/** Barred and waiting claims have a queue of their own, or a namespace could earn a place in one cluster and use it in another. */
function queued(change: Merge<HostRow & Admission, HostClaim>): HostClaim[] {
  const zone = HostZones.of(change.config).zoneOf(change.key);
  const isBarred = ({ namespace, admission }: HostRow & Admission, cluster: string): boolean =>
    admission === 'waiting' || (zone !== undefined && whyBarred(zone, { namespace, cluster }) !== undefined);
  const part = (barred: boolean): Merge<HostRow, HostClaim> => ({
    ...change,
    pushed: change.pushed.filter((row) => isBarred(row, change.cluster) === barred),
    indexed: change.indexed.filter((claim) => isBarred(claim, claim.cluster) === barred),
  });
  const barred = HOST_OWNERSHIP.merge(part(true), BARRED_PLACES).filter((claim) => !isReservation(claim));
  return [...HOST_OWNERSHIP.merge(part(false)), ...barred];
}

/** Every query for a name reads all of its claims. The oldest sets the policy, and after it those that matter most are kept. */
function withinLimits(claims: HostClaim[]): HostClaim[] {
  const kept = [...Map.groupBy(claims, ({ namespace }) => namespace).values()].flatMap((own) => {
    const others = own.slice(1).sort((a, b) => importanceOf(b) - importanceOf(a));
    return [...own.slice(0, 1), ...others].slice(0, MAX_CLAIMS_PER_NAMESPACE);
  });
  return kept.slice(0, MAX_CLAIMS_PER_CLUSTER);
}

export const PARENT_INDEX: FleetFamily<Record<never, never>> = {
  ...PARENTS,
  merge: ({ cluster, pushed }) => (pushed.length > 0 ? [{ cluster }] : []),
  visibleRows(key, rows, { scope, clusters }) {
    const [, namespace] = key.split('/');
    // These rows do not say whose labels a cluster has, so every cluster is taken to have some.
    if (namespace === undefined) return [...clusters.keys()].map((cluster) => ({ cluster }));
    return scope.allows(namespace) ? rows : [];
  },
};

export const HOST_PARENT_INDEX: FleetFamily<string, HostParent> = {
  ...HOST_PARENTS,
  merge: ({ cluster, pushed }) => inBatches(pushed, NAMESPACES_PER_ROW).map((namespaces) => ({ cluster, namespaces })),
  visibleRows: (_, marks, { scope }) =>
    marks.map((mark) => ({ ...mark, namespaces: mark.namespaces.filter((namespace) => scope.allows(namespace)) })),
};

/** The index's manifest lists its families in this order, so add new ones at the end. */
export const INDEX_FAMILIES: readonly FleetFamily[] = [
  SERVICE_INDEX,
  LABEL_INDEX,
  PARENT_INDEX,
  HOSTNAME_INDEX,
  HOST_PARENT_INDEX,
];
