// The families in which a cluster tells the fleet of its shared services and labels.

import { z } from 'zod';
import { label, rank } from '../../config/fields.ts';
import { probeInRow } from '../../config/probe.ts';
import { isDomain } from '../../dns/name.ts';
import { MAX_OUTSIDE_ADDRESSES, MAX_PORTS } from '../limits.ts';
import type { Claim, Family, FleetRow } from '../rows.ts';
import {
  clusterIps,
  type EndpointsRow,
  endpointsRow,
  isStoredAddress,
  type Port,
  portList,
  rowsOfOneService,
  serviceKey,
  storedAddress,
  unixSeconds,
} from '../rows.ts';

export const POLICIES = ['nearest', 'failover', 'weighted', 'all'] as const;
export type Policy = (typeof POLICIES)[number];

export const DEFAULT_POLICY: Policy = 'nearest';
export const DEFAULT_PRIORITY = 100;
export const DEFAULT_WEIGHT = 1;

/** What a cluster tells the fleet about a service that it exports, or that can be reached from outside. */
export interface SharedRow {
  ips: string[];
  ports: Port[];
  exported: boolean;
  /** Whether the service has a serving endpoint. */
  ready: boolean;
  /** When the export, or else the service, was created, in seconds since 1970. */
  since: number;
  externalIPs: string[];
  /** The addresses and hostnames in the load balancer's status. */
  balancer: string[];
  staticIp: boolean;
  policy: Policy;
  priority: number;
  weight: number;
  /** Replicas test each of its outside addresses in this way. */
  probe?: string | undefined;
  /** This is set by the annotation `kubedoh/drain`. */
  drained?: true | undefined;
  /** The Registry sets this on a service that has been deleted, while the deletion is held. */
  held?: true | undefined;
}

/** What the Registry remembers of a `static-ip` service. KV stores these fields, so their names cannot change. */
export interface StaticIpMemory {
  /** The addresses that the load balancer last had. */
  last?: string[];
  /** While the load balancer's status is empty, `last` is retained until this time. */
  heldUntil?: number;
  moved?: { from: string[]; at: number };
}

/** One cluster's service, as the fleet index holds it. */
export interface SharedService extends SharedRow, StaticIpMemory, FleetRow {
  /** These are the ports that its exported endpoints listen on. With no such endpoint, this is left out. */
  podPorts?: Port[] | undefined;
}

export function podPortsOf(rows: readonly EndpointsRow[]): Port[] | undefined {
  const distinct = new Map(rows.flatMap(({ ports }) => ports).map((port) => [port.join(), port]));
  return rows.length > 0 ? [...distinct.values()].slice(0, MAX_PORTS) : undefined;
}

export const addressOrHostname = z
  .string()
  .refine((text) => isStoredAddress(text) || isDomain(text), 'must be an address or hostname');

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
  probe: probeInRow.optional(),
  drained: z.literal(true).optional(),
  held: z.literal(true).optional(),
});

/**
 * Maps `<service>.<namespace>` to what other clusters need of the service: its summary and exported endpoints. The
 * index takes only the summary.
 */
export const SHARED: Family<SharedRow | EndpointsRow> = {
  name: 'shared',
  key: serviceKey,
  rows: rowsOfOneService(z.union([endpointsRow, sharedRow])),
};

/** One service's claim to a `dns-label-name`. */
export interface LabelRow {
  service: string;
  /** When the service was created, in seconds since 1970. */
  since: number;
}

export type LabelClaim = LabelRow & Claim;

/** Maps a `dns-label-name` to the services that claim it. */
export const LABELS: Family<LabelRow> = {
  name: 'labels',
  key: label,
  rows: z.array(z.strictObject({ service: serviceKey, since: unixSeconds })),
};

/**
 * Marks the shared names that have names below them, so that those answer NODATA and not NXDOMAIN.
 * The keys are `app`, `svc/<namespace>`, `lb/<namespace>` and `import/<namespace>`, and a row holds nothing.
 */
export const PARENTS: Family<Record<never, never>> = {
  name: 'parents',
  key: z.string().regex(/^(app|(svc|lb|import)\/[-a-z0-9]{1,63})$/),
  rows: z.array(z.strictObject({})),
};
