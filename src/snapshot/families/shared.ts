import { z } from 'zod';
import { isDomain } from '../../dns/name.ts';
import { MAX_OUTSIDE_ADDRESSES, MAX_RANK } from '../limits.ts';
import type { EndpointsRow } from '../rows.ts';
import {
  clusterIps,
  endpointsRow,
  isEndpoints,
  isStoredAddress,
  isSummary,
  portList,
  rowsOfOneService,
  serviceKey,
  storedAddress,
  unixSeconds,
} from '../rows.ts';
import type { SharedRow, SharedService, StaticIpMemory } from '../shared-service.ts';
import { POLICIES, podPortsOf } from '../shared-service.ts';
import type { FleetFamily, FleetRow } from './family.ts';
import { serviceConflicts } from './shared-conflicts.ts';

/** A freed address may go to a stranger, so a lost static address answers for no longer than this. */
const STATIC_IP_RETAINED_MS = 3_600_000;

/** 0.1.0 copied each cluster's endpoints into the index, and they stay there until that cluster changes the service. */
export type SharedFleetRow = SharedService | (EndpointsRow & FleetRow);

export const addressOrHostname = z
  .string()
  .refine((text) => isStoredAddress(text) || isDomain(text), 'must be an address or hostname');
const rank = z.int().min(0).max(MAX_RANK);

const sharedRow = z.strictObject({
  ips: clusterIps,
  ports: portList,
  exported: z.boolean(),
  ready: z.boolean(),
  since: unixSeconds,
  externalIPs: z.array(storedAddress).max(MAX_OUTSIDE_ADDRESSES),
  balancer: z.array(addressOrHostname).max(MAX_OUTSIDE_ADDRESSES),
  staticIp: z.boolean(),
  policy: z.enum(POLICIES),
  priority: rank,
  weight: rank,
  drained: z.literal(true).optional(),
});

/**
 * Maps `<service>.<namespace>` to what other clusters need of the service: its summary and exported endpoints. The
 * index takes only the summary.
 */
export const SHARED: FleetFamily<SharedRow | EndpointsRow, SharedFleetRow> = {
  name: 'shared',
  key: serviceKey,
  rows: rowsOfOneService(z.union([endpointsRow, sharedRow])),
  merge({ cluster, pushed, indexed, now }) {
    const before = indexed.filter(isSummary).find((service) => service.cluster === cluster);
    const podPorts = podPortsOf(pushed.filter(isEndpoints));
    return pushed.filter(isSummary).map((row) => ({ cluster, ...row, podPorts, ...staticIpMemory(row, before, now) }));
  },
  conflicts: (key, rows, now) => serviceConflicts(key, rows.filter(isSummary), now),
};

/** Gives the services that a key of the index holds. */
export function servicesIn(rows: readonly SharedFleetRow[]): SharedService[] {
  const copied = Map.groupBy(rows.filter(isEndpoints), ({ cluster }) => cluster);
  return rows.filter(isSummary).map((service) => {
    const endpoints = copied.get(service.cluster);
    return endpoints ? { ...service, podPorts: podPortsOf(endpoints) } : service;
  });
}

function staticIpMemory({ staticIp, balancer }: SharedRow, before: StaticIpMemory = {}, now: number): StaticIpMemory {
  if (!staticIp) return {};
  const { last } = before;
  if (balancer.length === 0) return last ? { last, heldUntil: before.heldUntil ?? now + STATIC_IP_RETAINED_MS } : {};
  const hasMoved = last?.some((address) => !balancer.includes(address));
  const moved = last && hasMoved ? { from: last, at: now } : before.moved;
  return { last: balancer, ...(moved && { moved }) };
}
