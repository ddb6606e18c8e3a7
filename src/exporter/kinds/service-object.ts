// Cuts a Service down to its addresses, its ports, and the hostnames that its annotations ask for.

import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import { type ExporterConfig, readsSource } from '../../config/exporter.ts';
import { isDomain, tidyDomain } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import { isAliasTarget, type ServiceRow } from '../../snapshot/families/services.ts';
import { MAX_HEADLESS_HOSTNAMES, MAX_OUTSIDE_ADDRESSES } from '../../snapshot/limits.ts';
import {
  externalDnsKey,
  type HostAnnotations,
  readHostAnnotations,
  readTargets,
} from '../hostnames/host-annotations.ts';
import { type Annotations, readAnnotations } from './annotations.ts';
import {
  balancerShape,
  capped,
  createdAt,
  optionalList,
  optionalText,
  portsShape,
  quoted,
  readAddresses,
  readClusterIps,
  readPorts,
  readShape,
} from './fields.ts';
import { type Kind, objectKey, type Warn } from './kind.ts';

export interface Service {
  /** This is `<namespace>/<name>`. */
  key: string;
  /** When the service was created, in seconds since 1970. */
  since: number;
  annotations: Annotations | undefined;
  row: ServiceRow;
  hasSelector: boolean;
  externalIPs: string[];
  /** The addresses and hostnames of its load balancer. */
  balancer: string[];
  hosts: ServiceHosts | undefined;
  balanced: Balanced | undefined;
}

/** These facts tell whose way in a LoadBalancer Service is. Other Services do without them, to save memory. */
export interface Balanced {
  /** Each is written as in `istio=ingressgateway`. */
  selector: string[];
  isTraefik: boolean;
  /** Maps a port of its pods to the port on which clients reach that. */
  portsByTarget: Record<string, number>;
}

export const TRAEFIK_GROUP = 'named traefik';

export function selectorGroup(pair: string): string {
  return `selects ${pair}`;
}

export function selectorPairs(selector: unknown): string[] {
  return Object.entries(selector ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .sort();
}

const specShape = z.object({
  type: optionalText,
  externalName: optionalText,
  clusterIP: optionalText,
  clusterIPs: optionalList(z.string()),
  externalIPs: optionalList(z.string()),
  ports: portsShape,
  selector: z.unknown().optional(),
});
const serviceShape = z.object({
  spec: specShape,
  status: z.object({ loadBalancer: balancerShape.nullish() }).nullish(),
});

/** This is the kind without its rows. Claims look Services up by it, and `SERVICE` in turn makes claims. */
export const SERVICE_OBJECTS: Kind<Service> = {
  name: 'Service',
  group: '',
  plural: 'services',
  versions: ['v1'],
  namespaced: true,
  nameIsLabel: true,
  obeysLabelSelector: true,
  requiredField: 'spec',
  source: { name: 'service' },
  isWanted: () => true,
  trim: trimService,
  // A claim to a hostname finds its way in by the address, or else by a selector or a label.
  groupsOf: ({ value: { balancer, row, balanced } }) => [
    ...unique([...balancer, ...row.ips]),
    ...(balanced?.selector.map(selectorGroup) ?? []),
    ...(balanced?.isTraefik ? [TRAEFIK_GROUP] : []),
  ],
};

function trimService(object: KubeObject, warn: Warn, config: ExporterConfig): Service | undefined {
  const service = readShape(serviceShape, object, warn);
  if (!service) return undefined;
  const row = summaryRow(service.spec, warn);
  if (!row) return undefined;
  const outside = (all: string[]): string[] =>
    capped(unique(all).sort(), MAX_OUTSIDE_ADDRESSES, 'outside addresses', warn);
  const externalIPs = outside(readAddresses(service.spec.externalIPs ?? [], warn));
  const balancer = outside(readBalancer(service.status?.loadBalancer ?? {}, warn));
  const addressed = { type: service.spec.type, row, externalIPs, balancer };
  return {
    key: objectKey(SERVICE_OBJECTS, object),
    since: createdAt(object),
    annotations: readAnnotations(object, warn),
    row,
    hasSelector: Object.keys(service.spec.selector ?? {}).length > 0,
    externalIPs,
    balancer,
    hosts: readsSource(config, 'service') ? readServiceHosts(object, addressed, warn, config) : undefined,
    balanced: service.spec.type === 'LoadBalancer' ? readBalanced(object, service.spec) : undefined,
  };
}

function readBalanced({ metadata }: KubeObject, { selector, ports }: z.output<typeof specShape>): Balanced {
  const forwarded = (ports ?? []).filter(({ port, targetPort }) => port && typeof targetPort === 'number');
  return {
    selector: selectorPairs(selector),
    isTraefik: metadata.labels?.['app.kubernetes.io/name'] === 'traefik',
    portsByTarget: Object.fromEntries(forwarded.map(({ port, targetPort }) => [targetPort, port])),
  };
}

function summaryRow(spec: z.output<typeof specShape>, warn: Warn): ServiceRow | undefined {
  if (spec.type === 'ExternalName') {
    const alias = tidyDomain(spec.externalName ?? '');
    if (isAliasTarget(alias)) return { ips: [], ports: [], alias };
    warn(`skipped: its externalName ${quoted(spec.externalName)} is not a DNS name`);
    return undefined;
  }
  const given = spec.clusterIPs?.length ? spec.clusterIPs : [spec.clusterIP];
  const isHeadless = given[0] === 'None';
  const ips = isHeadless ? [] : readClusterIps(given, warn);
  if (isHeadless || ips.length > 0) return { ips, ports: readPorts(spec.ports, warn) };
  warn('skipped: it has no clusterIP. Export what the cluster holds, not the manifest that was applied');
  return undefined;
}

/** Where a load balancer has both an address and a hostname, the address is used. */
function readBalancer({ ingress }: z.output<typeof balancerShape>, warn: Warn): string[] {
  return (ingress ?? []).flatMap(({ ip, hostname }) => {
    if (ip || !hostname) return readAddresses([ip], warn);
    if (isDomain(tidyDomain(hostname))) return tidyDomain(hostname);
    warn(`the load balancer's hostname ${quoted(hostname)} is not valid, and is left out`);
    return [];
  });
}

/** Some hostnames, and what they lead to. With the reach `pods`, the values come from the Service's endpoints. */
interface Names extends Pick<HostRow, 'values' | 'written' | 'reach'> {
  hostnames: string[];
}

interface ServiceHosts {
  annotations: HostAnnotations;
  names: Names[];
}

/** These facts of a Service decide where its hostnames lead. */
interface Addressed extends Pick<Service, 'row' | 'externalIPs' | 'balancer'> {
  type: string | null | undefined;
}

/** Gives the hostnames that a Service's annotations ask for. Most Services have none, and get nothing. */
function readServiceHosts(
  object: KubeObject,
  service: Addressed,
  warn: Warn,
  config: ExporterConfig,
): ServiceHosts | undefined {
  if (!object.metadata.annotations) return undefined;
  const annotations = readHostAnnotations(object, warn, config);
  if (annotations === 'ignored' || !(annotations.hostnames || annotations.internalHostnames)) return undefined;
  const names = namesOf(service, annotations, externalDnsKey(object, 'endpoints-type', config), warn);
  return names.length > 0 ? { annotations, names } : undefined;
}

function namesOf(
  service: Addressed,
  annotations: HostAnnotations,
  endpointsType: string | undefined,
  warn: Warn,
): Names[] {
  const { hostnames = [], internalHostnames = [], targets } = annotations;
  const { ips, alias } = service.row;
  const all = unique([...hostnames, ...internalHostnames]).sort();
  const isHeadless = ips.length === 0 && alias === undefined;

  if (targets) return [{ hostnames: all, values: targets, written: true }];
  if (endpointsType)
    warn(`the annotation ${endpointsType} is not supported: give the addresses in a target annotation`);
  if (isHeadless) {
    // Such a Service asks for its nodes' addresses, so its pods' addresses would be a wrong answer.
    if (endpointsType) return [];
    return [{ hostnames: capped(all, MAX_HEADLESS_HOSTNAMES, 'hostnames', warn), values: [], reach: 'pods' }];
  }

  const names: Names[] = [];
  const outside = hostnames.length > 0 && outsideValues(service, warn);
  if (outside) names.push({ hostnames, ...outside });
  if (internalHostnames.length > 0 && ips.length > 0) {
    names.push({ hostnames: internalHostnames, values: ips, reach: 'clusterIps' });
  }
  return names;
}

/** Gives nothing for a type of Service that never has an outside address, and an empty list for one that awaits it. */
function outsideValues(
  { type, row, externalIPs, balancer }: Addressed,
  warn: Warn,
): Omit<Names, 'hostnames'> | undefined {
  if (type === 'NodePort') {
    warn("the hostname of a NodePort Service is not supported: give its nodes' addresses in a target annotation");
  }
  if (type !== 'LoadBalancer' && type !== 'ExternalName') return undefined;
  if (externalIPs.length > 0) return { values: externalIPs, written: true };
  return type === 'ExternalName' ? { values: readTargets([row.alias], warn), written: true } : { values: balancer };
}
