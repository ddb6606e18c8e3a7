import { z } from 'zod';
import { isLabel } from '../../dns/name.ts';
import type { Endpoint, EndpointsRow } from '../../snapshot/rows.ts';
import { optionalList, optionalText, portsShape, quoted, readAddresses, readPorts, readShape } from './fields.ts';
import type { Kind, KubeObject, Warn } from './kind.ts';

export interface Slice extends EndpointsRow {
  /** The name of the Service that the slice belongs to. */
  service: string;
}

const endpointShape = z.object({
  addresses: optionalList(z.string()),
  hostname: optionalText,
  conditions: z.object({ ready: z.boolean().nullish() }).nullish(),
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
  const endpoints = (slice.endpoints ?? []).flatMap((endpoint) => readyEndpoints(endpoint, warn));
  return { service, ports: readPorts(slice.ports, warn), endpoints };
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
