import { dashed, groupsOf, isIPv6 } from '../dns/address.ts';

export const PROTOCOLS = ['tcp', 'udp', 'sctp'] as const;
export const POLICIES = ['nearest', 'failover', 'weighted', 'all'] as const;
export type Policy = (typeof POLICIES)[number];

/** An unnamed port's name is ''. */
export type Port = [name: string, protocol: (typeof PROTOCOLS)[number], port: number];
export type Endpoint = string | [address: string, hostname: string];

/** Ready endpoints that have the same ports. */
export interface EndpointsRow {
  ports: Port[];
  endpoints: Endpoint[];
}

/** A service with no `ips` and no `alias` is headless. */
export interface ServiceRow {
  ips: string[];
  ports: Port[];
  alias?: string;
}

/** What a cluster tells the fleet about a service that it exports, or that can be reached from outside. */
export interface SharedRow {
  ips: string[];
  ports: Port[];
  exported: boolean;
  ready: boolean;
  /** When the export, or else the service, was created: seconds since 1970. */
  since: number;
  externalIPs: string[];
  /** Addresses and hostnames from the load balancer's status. */
  balancer: string[];
  staticIp: boolean;
  policy: Policy;
  priority: number;
  weight: number;
}

export interface LabelRow {
  service: string;
  since: number;
}

/** Each family maps a key to rows. A service's key is `<service>.<namespace>`. */
export interface Families {
  /** By namespace: the names of its services, and '' for the namespace itself. */
  namespaces: string;
  services: ServiceRow | EndpointsRow;
  /** By address block. A cluster IP has no third item; an endpoint has its hostname there, or ''. */
  reverse: [lastByte: number, service: string, hostname?: string];
  /** By address block. */
  pods: [lastByte: number, namespace: string];
  imports: ServiceRow;
  shared: SharedRow | EndpointsRow;
  /** By `dns-label-name`. */
  labels: LabelRow;
  /** Marks the shared names that have names below them: `app`, and `svc/`, `lb/` or `import/<namespace>`. */
  parents: Record<never, never>;
}
export type Family = keyof Families;

/** What the Registry remembers of a `static-ip` service. */
export interface StaticIpMemory {
  last?: string[];
  /** While the load balancer's status is empty, `last` answers until this time. */
  heldUntil?: number;
  moved?: { from: string[]; at: number };
}

/** The fleet index: every cluster's rows of three families, with what the Registry adds to them. */
export interface FleetFamilies {
  shared: { cluster: string } & ((SharedRow & StaticIpMemory) | EndpointsRow);
  /** The namespace with the lowest `claim` owns the label. */
  labels: { cluster: string; claim: number } & LabelRow;
  parents: { cluster: string };
}
export type FleetFamily = keyof FleetFamilies;
export type SharedService = { cluster: string } & SharedRow & StaticIpMemory;
export const FLEET_FAMILIES: readonly FleetFamily[] = ['shared', 'labels', 'parents'];

export function isEndpoints<Row extends object>(row: Row): row is Extract<Row, EndpointsRow> {
  return 'endpoints' in row;
}

export function isSummary<Row extends object>(row: Row): row is Exclude<Row, EndpointsRow> {
  return !('endpoints' in row);
}

export function addressOf(endpoint: Endpoint): string {
  return typeof endpoint === 'string' ? endpoint : endpoint[0];
}

export function labelOf(endpoint: Endpoint): string {
  return typeof endpoint === 'string' ? dashed(endpoint) : endpoint[1];
}

export function namespaceOf(serviceKey: string): string {
  return serviceKey.slice(serviceKey.indexOf('.') + 1);
}

/** Splits off an address's last byte. Neighbours share a key, which keeps the address families small. */
export function blockOf(address: string): [block: string, lastByte: number] {
  if (!isIPv6(address)) {
    const dot = address.lastIndexOf('.');
    return [address.slice(0, dot), Number(address.slice(dot + 1))];
  }
  const digits = groupsOf(address).reduce((text, group) => text + group.toString(16).padStart(4, '0'), '');
  return [digits.slice(0, 30), Number.parseInt(digits.slice(30), 16)];
}
