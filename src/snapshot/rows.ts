// What a family of rows is, and the parts that the rows of several families are made of, each with its schema.

import { z } from 'zod';
import { label } from '../config/fields.ts';
import { canonicalAddress, dashed } from '../dns/address.ts';
import { isDomain } from '../dns/name.ts';
import { ENDPOINTS_PER_ROW, MAX_PORTS } from './limits.ts';

/**
 * One table of a snapshot, which maps each key to a list of rows. Every key and row must be ASCII.
 *
 * @example
 * const QUEUES: Family<{ address: string }> = { name: 'queues', key: label, rows: z.array(queueRow) };
 */
export interface Family<Row = unknown> {
  /** Shards and manifests store this name, so it can never change. */
  name: string;
  key: z.ZodType<string>;
  /** The Worker checks the rows of each key against this when a shard is uploaded. */
  rows: z.ZodType<Row[]>;
}

/** Every row of the fleet index says which cluster it came from. */
export interface FleetRow {
  cluster: string;
}

export const PROTOCOLS = ['tcp', 'udp', 'sctp'] as const;

/** Ports and endpoints are stored as tuples, because a snapshot has so many. An unnamed port's name is ''. */
export type Port = [name: string, protocol: (typeof PROTOCOLS)[number], number: number];
export type Endpoint = string | [address: string, hostname: string];

/** Ready endpoints that have the same ports. A service has one summary row, and any number of these. */
export interface EndpointsRow {
  ports: Port[];
  endpoints: Endpoint[];
}

export function isEndpoints<Row extends object>(row: Row): row is Extract<Row, EndpointsRow> {
  return 'endpoints' in row;
}

export function isSummary<Row extends object>(row: Row): row is Exclude<Row, EndpointsRow> {
  return !isEndpoints(row);
}

export function addressOf(endpoint: Endpoint): string {
  if (typeof endpoint === 'string') return endpoint;
  const [address] = endpoint;
  return address;
}

export function hostnameOf(endpoint: Endpoint): string | undefined {
  if (typeof endpoint === 'string') return undefined;
  const [, hostname] = endpoint;
  return hostname;
}

/** The DNS label of an endpoint, which is its hostname or else its address with dashes. */
export function endpointLabel(endpoint: Endpoint): string {
  return hostnameOf(endpoint) ?? dashed(addressOf(endpoint));
}

/** The namespace in a `<service>.<namespace>` key. */
export function namespaceOf(key: string): string {
  return key.slice(key.indexOf('.') + 1);
}

/** Names a `<service>.<namespace>` as warnings do: `web.shop` gives `Service shop/web`. */
export function serviceTitle(key: string): string {
  const [name, namespace] = key.split('.');
  return `Service ${namespace}/${name}`;
}

export function serviceObject(key: string): { object: string; namespace: string } {
  return { object: serviceTitle(key), namespace: namespaceOf(key) };
}

export function isStoredAddress(text: string): boolean {
  return canonicalAddress(text) === text;
}

export const storedAddress = z.string().refine(isStoredAddress, 'must be an IP address in its shortest form');
export const clusterIps = z.array(storedAddress).max(2);
export const labelOrEmpty = z.union([z.literal(''), label]);
export const unixSeconds = z.int().min(0);

export const serviceKey = z
  .string()
  .refine((key) => isDomain(key) && key.split('.').length === 2, 'must be <service>.<namespace>');

export const portList = z.array(z.tuple([labelOrEmpty, z.enum(PROTOCOLS), z.int().min(1).max(65_535)])).max(MAX_PORTS);

export const endpointsRow = z.strictObject({
  ports: portList,
  endpoints: z
    .array(z.union([storedAddress, z.tuple([storedAddress, label])]))
    .min(1)
    .max(ENDPOINTS_PER_ROW),
});

/** The rows under one service's key, of which at most one may be its summary. */
export function rowsOfOneService<Row extends object>(row: z.ZodType<Row>): z.ZodType<Row[]> {
  return z.array(row).refine((rows) => rows.filter(isSummary).length <= 1, 'describes one service twice');
}

/** What the fleet index adds to a claim to a hostname or a label. */
export interface Claim extends FleetRow {
  /** The namespace's place in the queue for the name. The namespace with the lowest place owns it. */
  claim: number;
  /** This is set on the owner's last claim once that has gone. The row then answers nothing, and only keeps the place. */
  reservedUntil?: number;
}
