import { z } from 'zod';
import { isDomain } from '../../dns/name.ts';
import { MAX_OUTSIDE_ADDRESSES, MAX_RANK } from '../limits.ts';
import type { EndpointsRow } from '../rows.ts';
import {
  clusterIps,
  endpointsRow,
  isStoredAddress,
  isSummary,
  portList,
  rowsOfOneService,
  serviceKey,
  storedAddress,
  unixSeconds,
} from '../rows.ts';
import type { SharedRow, SharedService, StaticIpMemory } from '../shared-service.ts';
import { POLICIES } from '../shared-service.ts';
import type { FleetFamily, FleetRow } from './family.ts';
import { serviceConflicts } from './shared-conflicts.ts';

/** A freed address may go to a stranger, so a lost static address answers for no longer than this. */
const STATIC_IP_RETAINED_MS = 3_600_000;

export type IndexedEndpoints = EndpointsRow & FleetRow;
export type SharedFleetRow = SharedService | IndexedEndpoints;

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

/** Maps `<service>.<namespace>` to what other clusters need of the service: its summary and exported endpoints. */
export const SHARED: FleetFamily<SharedRow | EndpointsRow, SharedFleetRow> = {
  name: 'shared',
  key: serviceKey,
  rows: rowsOfOneService(z.union([endpointsRow, sharedRow])),
  merge({ cluster, pushed, indexed, now }) {
    const before = indexed.filter(isSummary).find((service) => service.cluster === cluster);
    return pushed.map((row) => ({ cluster, ...row, ...(isSummary(row) && staticIpMemory(row, before, now)) }));
  },
  conflicts: (key, rows, now) => serviceConflicts(key, rows.filter(isSummary), now),
};

function staticIpMemory({ staticIp, balancer }: SharedRow, before: StaticIpMemory = {}, now: number): StaticIpMemory {
  if (!staticIp) return {};
  const { last } = before;
  if (balancer.length === 0) return last ? { last, heldUntil: before.heldUntil ?? now + STATIC_IP_RETAINED_MS } : {};
  const hasMoved = last?.some((address) => !balancer.includes(address));
  const moved = last && hasMoved ? { from: last, at: now } : before.moved;
  return { last: balancer, ...(moved && { moved }) };
}
