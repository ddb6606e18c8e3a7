import { canonicalAddress } from '../dns/address.ts';
import type { FleetRow } from './families/family.ts';
import { MAX_PORTS } from './limits.ts';
import type { EndpointsRow, Port } from './rows.ts';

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
  /** This is set by the annotation `kubedoh/drain`. */
  drained?: true | undefined;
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

export type Seniority = Pick<SharedService, 'since' | 'cluster'>;

/** Where clusters disagree, the oldest export or service wins, and then the lowest cluster id. */
export function bySeniority(a: Seniority, b: Seniority): number {
  return a.since - b.since || (a.cluster < b.cluster ? -1 : 1);
}

/** Whether a service answers with a static address that its load balancer has lost. */
export function isRetained({ heldUntil }: SharedService, now: number): boolean {
  return heldUntil !== undefined && now < heldUntil;
}

/** A service's outside addresses and hostnames, which include a static address that is retained for it. */
export function outsideOf(service: SharedService, now: number): string[] {
  const balancer = isRetained(service, now) ? (service.last ?? []) : service.balancer;
  return [...service.externalIPs, ...balancer];
}

export function isHostname(outside: string): boolean {
  return canonicalAddress(outside) === undefined;
}

export function podPortsOf(rows: readonly EndpointsRow[]): Port[] | undefined {
  const distinct = new Map(rows.flatMap(({ ports }) => ports).map((port) => [port.join(), port]));
  return rows.length > 0 ? [...distinct.values()].slice(0, MAX_PORTS) : undefined;
}

/** Names the first of a service's ports for which its pods listen on another number, if there is one. */
export function portMismatchOf(servicePorts: Port[], podPorts: Port[] = []): string | undefined {
  const numbers = new Map(servicePorts.map(([name, protocol, number]) => [`${name}/${protocol}`, number]));
  for (const [name, protocol, listening] of podPorts) {
    const dialled = numbers.get(`${name}/${protocol}`) ?? listening;
    if (dialled !== listening) return `pods listen on port ${listening}, and the service on ${dialled}`;
  }
  return undefined;
}
