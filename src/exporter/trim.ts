import { z } from 'zod';
import { describeIssues } from '../base/schema-issues.ts';
import { canonicalAddress } from '../dns/address.ts';
import { isDomain, isLabel, tidyDomain } from '../dns/name.ts';
import { isAliasTarget, type ServiceRow } from '../snapshot/families/services.ts';
import { MAX_OUTSIDE_ADDRESSES, MAX_PORTS } from '../snapshot/limits.ts';
import type { Place } from '../snapshot/manifest.ts';
import { type Endpoint, type EndpointsRow, type Port, PROTOCOLS } from '../snapshot/rows.ts';
import { type Annotations, readAnnotations } from './annotations.ts';
import { type Kind, type KubeObject, quoted, type Warn } from './kinds.ts';
import { placeOfNode } from './places.ts';

export interface Export {
  since: number;
  annotations: Annotations | undefined;
}

export interface Service extends Export {
  row: ServiceRow;
  externalIPs: string[];
  balancer: string[];
}

export interface Slice extends EndpointsRow {
  service: string;
}

/** All that is kept of each kind of object. */
export interface Trimmed {
  Namespace: true;
  Node: Place;
  Service: Service;
  EndpointSlice: Slice;
  /** Its addresses, joined by spaces: there may be 150,000 of these. */
  Pod: string;
  ServiceExport: Export;
  ServiceImport: ServiceRow;
}

const text = z.string().nullish();
const list = <Item>(item: z.ZodType<Item>) => z.array(item).nullish();
const rawPorts = list(z.object({ name: text, protocol: text, port: z.number().nullish() }));

const serviceShape = z.object({
  spec: z.object({
    type: text,
    externalName: text,
    clusterIP: text,
    clusterIPs: list(z.string()),
    externalIPs: list(z.string()),
    ports: rawPorts,
  }),
  status: z
    .object({ loadBalancer: z.object({ ingress: list(z.object({ ip: text, hostname: text })) }).nullish() })
    .nullish(),
});
const sliceShape = z.object({
  addressType: text,
  ports: rawPorts,
  endpoints: list(
    z.object({
      addresses: list(z.string()),
      hostname: text,
      conditions: z.object({ ready: z.boolean().nullish() }).nullish(),
    }),
  ),
});
const podShape = z.object({
  status: z.object({ phase: text, podIP: text, podIPs: list(z.object({ ip: text })) }).nullish(),
});
const importShape = z.object({ spec: z.object({ ips: list(z.string()), ports: rawPorts }) });

function shaped<Shape>(schema: z.ZodType<Shape>, object: KubeObject, warn: Warn): Shape | undefined {
  const result = schema.safeParse(object);
  if (!result.success) warn(`skipped: ${describeIssues(result.error).split('\n')[0]}`);
  return result.data;
}

function addressesIn(texts: readonly (string | null | undefined)[], warn: Warn): string[] {
  return texts.flatMap((given) => {
    const address = given ? canonicalAddress(given) : undefined;
    if (given && !address) warn(`${quoted(given)} is not an IP address, and is left out`);
    return address ?? [];
  });
}

function capped<Item>(items: Item[], limit: number, what: string, warn: Warn): Item[] {
  if (items.length > limit) warn(`only ${limit} of its ${items.length} ${what} are exported`);
  return items.slice(0, limit);
}

function sortedSet(texts: string[]): string[] {
  return [...new Set(texts)].sort();
}

function portsIn(ports: z.output<typeof rawPorts>, warn: Warn): Port[] {
  const usable = (ports ?? []).flatMap((given): Port[] => {
    // In an EndpointSlice, no number means every port, which SRV cannot say.
    if (given.port === null || given.port === undefined) return [];
    const name = given.name ?? '';
    const protocol = PROTOCOLS.find((each) => each === (given.protocol || 'TCP').toLowerCase());
    const isPort = Number.isInteger(given.port) && given.port >= 1 && given.port <= 65_535;
    if (protocol && isPort && (name === '' || isLabel(name))) return [[name, protocol, given.port]];
    warn(`the port ${quoted(given)} is not valid, and is left out`);
    return [];
  });
  return capped(usable.sort(), MAX_PORTS, 'ports', warn);
}

function trimExport(object: KubeObject, warn: Warn): Export {
  const created = Date.parse(String(object.metadata.creationTimestamp));
  return { since: Math.max(0, Math.floor(created / 1000) || 0), annotations: readAnnotations(object, warn) };
}

function serviceRow({ spec }: z.output<typeof serviceShape>, warn: Warn): ServiceRow | undefined {
  if (spec.type === 'ExternalName') {
    const alias = tidyDomain(spec.externalName ?? '');
    if (isAliasTarget(alias)) return { ips: [], ports: [], alias };
    warn(`skipped: its externalName ${quoted(spec.externalName)} is not a DNS name`);
    return undefined;
  }
  const given = spec.clusterIPs?.length ? spec.clusterIPs : [spec.clusterIP];
  const ips = given[0] === 'None' ? [] : sortedSet(addressesIn(given, warn)).slice(0, 2);
  if (ips.length > 0 || given[0] === 'None') return { ips, ports: portsIn(spec.ports, warn) };
  warn('skipped: it has no clusterIP. Export what the cluster holds, not the manifest that was applied');
  return undefined;
}

function trimService(object: KubeObject, warn: Warn): Service | undefined {
  const service = shaped(serviceShape, object, warn);
  const row = service && serviceRow(service, warn);
  if (!row) return undefined;
  const ingress = (service.status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => {
    if (ip || !hostname) return addressesIn([ip], warn);
    if (isDomain(tidyDomain(hostname))) return tidyDomain(hostname);
    warn(`the load balancer's hostname ${quoted(hostname)} is not valid, and is left out`);
    return [];
  });
  const outside = (all: string[]): string[] => capped(sortedSet(all), MAX_OUTSIDE_ADDRESSES, 'outside addresses', warn);
  const externalIPs = outside(addressesIn(service.spec.externalIPs ?? [], warn));
  return { ...trimExport(object, warn), row, externalIPs, balancer: outside(ingress) };
}

function trimSlice(object: KubeObject, warn: Warn): Slice | undefined {
  const service = object.metadata.labels?.['kubernetes.io/service-name'];
  const slice = typeof service === 'string' ? shaped(sliceShape, object, warn) : undefined;
  if (!service || !slice) return undefined;
  if (slice.addressType === 'FQDN') {
    warn('skipped: its addressType is FQDN, and only IPv4 and IPv6 can be served');
    return undefined;
  }
  const endpoints = (slice.endpoints ?? []).flatMap(({ addresses, hostname, conditions }): Endpoint[] => {
    if (conditions?.ready === false) return [];
    if (hostname && !isLabel(hostname)) warn(`the hostname ${quoted(hostname)} is not a DNS label, and is ignored`);
    return addressesIn(addresses ?? [], warn).map((address) =>
      hostname && isLabel(hostname) ? [address, hostname] : address,
    );
  });
  return { service, ports: portsIn(slice.ports, warn), endpoints };
}

function trimPod(object: KubeObject, warn: Warn): string | undefined {
  const status = shaped(podShape, object, warn)?.status;
  if (!status || !['Pending', 'Running'].includes(status.phase || 'Pending')) return undefined;
  const given = status.podIPs?.length ? status.podIPs.map(({ ip }) => ip) : [status.podIP];
  return addressesIn(given, warn).join(' ') || undefined;
}

function trimImport(object: KubeObject, warn: Warn): ServiceRow | undefined {
  const spec = shaped(importShape, object, warn)?.spec;
  const ips = sortedSet(addressesIn(spec?.ips ?? [], warn)).slice(0, 2);
  return ips.length > 0 ? { ips, ports: portsIn(spec?.ports, warn) } : undefined;
}

/** Cuts an object down to what DNS needs. Gives nothing if it has no bearing on DNS, or cannot be used. */
export const TRIM: { [K in Kind]: (object: KubeObject, warn: Warn) => Trimmed[K] | undefined } = {
  Namespace: () => true,
  Node: placeOfNode,
  Service: trimService,
  EndpointSlice: trimSlice,
  Pod: trimPod,
  ServiceExport: trimExport,
  ServiceImport: trimImport,
};
