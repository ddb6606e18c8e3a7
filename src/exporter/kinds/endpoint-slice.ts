import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import { isLabel } from '../../dns/name.ts';
import type { Endpoint, EndpointsRow } from '../../snapshot/rows.ts';
import { addressOf } from '../../snapshot/rows.ts';
import { optionalList, optionalText, portsShape, quoted, readAddresses, readPorts, readShape } from './fields.ts';
import type { Kind, KubeObject, Warn } from './kind.ts';

export interface Slice extends EndpointsRow {
  /** The name of the Service that the slice belongs to. */
  service: string;
  /** The addresses among `endpoints` that cannot take traffic. Most slices have none, and lack this field. */
  unserving?: string[];
}

const condition = z.boolean().nullish();
const endpointShape = z.object({
  addresses: optionalList(z.string()),
  hostname: optionalText,
  conditions: z.object({ ready: condition, serving: condition, terminating: condition }).nullish(),
});
const sliceShape = z.object({ addressType: optionalText, ports: portsShape, endpoints: optionalList(endpointShape) });

/** A slice emits nothing itself. Its Service finds it in the group `<namespace>/<service>`. */
export const ENDPOINT_SLICE: Kind<Slice> = {
  name: 'EndpointSlice',
  group: 'discovery.k8s.io',
  plural: 'endpointslices',
  versions: ['v1'],
  namespaced: true,
  requiredField: 'addressType',
  trim: trimSlice,
  groupsOf: ({ namespace, value }) => [`${namespace}/${value.service}`],
};

function trimSlice(object: KubeObject, warn: Warn): Slice | undefined {
  const service = object.metadata.labels?.['kubernetes.io/service-name'];
  if (typeof service !== 'string') return undefined;
  const slice = readShape(sliceShape, object, warn);
  if (!service || !slice) return undefined;
  if (slice.addressType === 'FQDN') {
    warn('skipped: its addressType is FQDN, and only IPv4 and IPv6 can be served');
    return undefined;
  }
  const endpoints: Endpoint[] = [];
  const unserving: string[] = [];
  for (const endpoint of slice.endpoints ?? []) {
    for (const published of readyEndpoints(endpoint, warn)) {
      endpoints.push(published);
      if (!takesTraffic(endpoint)) unserving.push(addressOf(published));
    }
  }
  return { service, ports: readPorts(slice.ports, warn), endpoints, ...(unserving.length > 0 && { unserving }) };
}

/**
 * With `publishNotReadyAddresses` every endpoint is ready, so the other conditions decide. A terminating pod may still
 * be serving, but it will be gone before an answer that names it has expired.
 */
function takesTraffic({ conditions }: z.output<typeof endpointShape>): boolean {
  return conditions?.serving !== false && conditions?.terminating !== true;
}

function servingAddresses({ endpoints, unserving }: Slice): string[] {
  const leftOut = new Set(unserving);
  return endpoints.map(addressOf).filter((address) => !leftOut.has(address));
}

/** Whether the Service that has these slices can take traffic. */
export function isServing(slices: readonly Slice[]): boolean {
  return slices.some(({ endpoints, unserving = [] }) => endpoints.length > unserving.length);
}

/** Gives a Service's published addresses that cannot take traffic, in order. One slice that says otherwise is enough. */
export function unservingAddresses(slices: readonly Slice[]): string[] {
  const suspects = unique(slices.flatMap(({ unserving = [] }) => unserving));
  if (suspects.length === 0) return [];
  const serving = new Set(slices.flatMap(servingAddresses));
  return suspects.filter((address) => !serving.has(address)).sort();
}

function readyEndpoints(endpoint: z.output<typeof endpointShape>, warn: Warn): Endpoint[] {
  if (endpoint.conditions?.ready === false) return [];
  const { hostname } = endpoint;
  const addresses = readAddresses(endpoint.addresses ?? [], warn);
  if (!hostname) return addresses;
  if (isLabel(hostname)) return addresses.map((address) => [address, hostname]);
  warn(`the hostname ${quoted(hostname)} is not a DNS label, and is ignored`);
  return addresses;
}
