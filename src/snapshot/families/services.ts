import { z } from 'zod';
import { label } from '../../config/fields.ts';
import { parseName } from '../../dns/name.ts';
import { ENDPOINTS_PER_ROW } from '../limits.ts';
import type { Family } from '../rows.ts';
import {
  addressOf,
  clusterIps,
  type EndpointsRow,
  endpointsRow,
  labelOrEmpty,
  type Port,
  portList,
  rowsOfOneService,
  serviceKey,
  storedAddress,
} from '../rows.ts';

/** A service's summary row. A service with no `ips` and no `alias` is headless. */
export interface ServiceRow {
  ips: string[];
  ports: Port[];
  /** The target of an ExternalName service. */
  alias?: string;
  /** The Registry sets this on a service that has been deleted, while the deletion is held. */
  held?: true | undefined;
}

/** ExternalName targets in the wild hold underscores, so this accepts more than hostnames. */
export function isAliasTarget(text: string): boolean {
  return /^[-a-z0-9_.]+$/.test(text) && parseName(text) === text;
}

const serviceRow = z.strictObject({
  ips: clusterIps,
  ports: portList,
  alias: z.string().refine(isAliasTarget, 'must be a DNS name').exactOptional(),
  held: z.literal(true).optional(),
});

/** Maps a namespace to the names of its services. The row '' says that the namespace itself exists. */
export const NAMESPACES: Family<string> = { name: 'namespaces', key: label, rows: z.array(labelOrEmpty) };

/** Maps `<service>.<namespace>` to the service's summary and its ready endpoints. */
export const SERVICES: Family<ServiceRow | EndpointsRow> = {
  name: 'services',
  key: serviceKey,
  rows: rowsOfOneService(z.union([endpointsRow, serviceRow])),
};

/** Maps `<service>.<namespace>` to the addresses and ports of a ServiceImport. */
export const IMPORTS: Family<ServiceRow> = { name: 'imports', key: serviceKey, rows: rowsOfOneService(serviceRow) };

export interface ImportedEndpointsRow extends EndpointsRow {
  /** The cluster that the endpoints are in, as the system that imported them calls it. */
  source: string;
}

/** Maps `<service>.<namespace>` to the ready endpoints of a headless ServiceImport. */
export const IMPORTED_ENDPOINTS: Family<ImportedEndpointsRow> = {
  name: 'importedEndpoints',
  key: serviceKey,
  rows: z.array(endpointsRow.extend({ source: label })),
};

/** Some of a service's endpoints that are published although they cannot take traffic. */
interface UnservingRow {
  addresses: string[];
}

/** Maps `<service>.<namespace>` to the endpoints that are ready only because of `publishNotReadyAddresses`. */
export const UNSERVING: Family<UnservingRow> = {
  name: 'unserving',
  key: serviceKey,
  rows: z.array(z.strictObject({ addresses: z.array(storedAddress).min(1).max(ENDPOINTS_PER_ROW) })),
};

/** Gives those of a service's published endpoints that can take traffic. */
export function servingOnly(published: EndpointsRow[], unserving: readonly UnservingRow[]): EndpointsRow[] {
  if (unserving.length === 0) return published;
  const leftOut = new Set(unserving.flatMap(({ addresses }) => addresses));
  return published.flatMap(({ ports, endpoints }) => {
    const serving = endpoints.filter((endpoint) => !leftOut.has(addressOf(endpoint)));
    return serving.length > 0 ? [{ ports, endpoints: serving }] : [];
  });
}
