import { z } from 'zod';
import { compareText, inBatches, unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { isLabel } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { ENDPOINTS_PER_ROW } from '../../snapshot/limits.ts';
import type { Endpoint, EndpointsRow } from '../../snapshot/rows.ts';
import { addressOf } from '../../snapshot/rows.ts';
import {
  asLabel,
  optionalList,
  optionalText,
  portsShape,
  quoted,
  readAddresses,
  readPorts,
  readShape,
} from './fields.ts';
import type { Kind, Warn } from './kind.ts';

export interface Slice extends EndpointsRow {
  /** The name of the Service that the slice belongs to. A slice that was mirrored from another cluster has none. */
  service: string | undefined;
  /** The ServiceImport that the slice is for, and the cluster that it came from, as a DNS label. */
  imported?: { service: string; source: string };
  /** The addresses among `endpoints` that cannot take traffic. Most slices have none, and lack this field. */
  unserving?: string[];
}

const KUBERNETES_CONTROLLER = 'endpointslice-controller.k8s.io';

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
  groupsOf({ namespace, value: { service, imported } }) {
    const groups = service ? [`${namespace}/${service}`] : [];
    return imported ? [...groups, importGroup(`${namespace}/${imported.service}`)] : groups;
  },
};

/** Names the group in which the ServiceImport with this key finds its slices. */
export function importGroup(key: string): string {
  return `import ${key}`;
}

/** Says what a slice is for, from the labels that Kubernetes and other multi-cluster systems put on it. */
function purposeOf({ metadata }: KubeObject, ownCluster: string | undefined): Pick<Slice, 'service' | 'imported'> {
  const label = (name: string): string | undefined => {
    const value = metadata.labels?.[name];
    return typeof value === 'string' && value !== '' ? value : undefined;
  };
  const source = label('multicluster.kubernetes.io/source-cluster') ?? ownCluster;
  // Kubernetes copies a Service's labels to the slices that it makes, but their pods are always in this cluster.
  const isOurs = source === ownCluster || label('endpointslice.kubernetes.io/managed-by') === KUBERNETES_CONTROLLER;
  const importedFor = label('multicluster.kubernetes.io/service-name');
  return {
    service: isOurs ? label('kubernetes.io/service-name') : undefined,
    ...(importedFor && { imported: { service: importedFor, source: asLabel(source) ?? 'unknown' } }),
  };
}

function trimSlice(object: KubeObject, warn: Warn, { cluster }: ExporterConfig): Slice | undefined {
  const purpose = purposeOf(object, cluster);
  if (!purpose.service && !purpose.imported) return undefined;
  const slice = readShape(sliceShape, object, warn);
  if (!slice) return undefined;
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
  return { ...purpose, ports: readPorts(slice.ports, warn), endpoints, ...(unserving.length > 0 && { unserving }) };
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

/** Merges slices by their ports, so that how Kubernetes happened to slice a service leaves no trace. */
export function mergeSlices(slices: readonly Slice[]): EndpointsRow[] {
  const slicesByPorts = Map.groupBy(slices, ({ ports }) => ports.join(' '));
  return [...slicesByPorts.values()].flatMap((alike) => {
    const ports = alike[0]?.ports ?? [];
    const sorted = sortedEndpoints(alike.flatMap(({ endpoints }) => endpoints));
    return inBatches(sorted, ENDPOINTS_PER_ROW).map((endpoints) => ({ ports, endpoints }));
  });
}

/** An endpoint that is moving between slices may be in both, and is given once. */
function sortedEndpoints(endpoints: Endpoint[]): Endpoint[] {
  const byText = new Map(endpoints.map((endpoint) => [String(endpoint), endpoint]));
  return [...byText].sort(([a], [b]) => compareText(a, b)).map(([, endpoint]) => endpoint);
}
