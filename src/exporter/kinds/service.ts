import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { readsSource } from '../../config/exporter.ts';
import { isDomain, tidyDomain } from '../../dns/name.ts';
import type { ServiceRow } from '../../snapshot/families/services.ts';
import { isAliasTarget } from '../../snapshot/families/services.ts';
import { MAX_OUTSIDE_ADDRESSES } from '../../snapshot/limits.ts';
import type { Warning } from '../../snapshot/warnings.ts';
import { emitServiceClaims, readServiceHosts, type ServiceHosts } from '../hostnames/service-claims.ts';
import type { Annotations } from './annotations.ts';
import { readAnnotations } from './annotations.ts';
import { ENDPOINT_SLICE } from './endpoint-slice.ts';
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
import { type Kind, type KubeObject, type ObjectsOf, objectKey, type Warn, warningAbout } from './kind.ts';
import { GKE_SERVICE_EXPORT, SERVICE_EXPORT } from './service-export.ts';
import { emitServiceRows } from './service-rows.ts';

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

export const SERVICE: Kind<Service> = {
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
  // A claim to a hostname finds its way in by the address.
  groupsOf: ({ value }) => unique([...value.balancer, ...value.row.ips]),
  emitRelated(object, output, related) {
    const { key, namespace, name, value: service } = object;
    const slices = related.inGroup(ENDPOINT_SLICE, key);
    const serviceExport = related.get(SERVICE_EXPORT, key) ?? related.get(GKE_SERVICE_EXPORT, key);
    emitServiceRows({ namespace, name, service, slices, serviceExport }, output);
    emitServiceClaims(object, output, related);
  },
  review: (objectsOf, config) => [...exportsWithoutService(objectsOf), ...unmatchedSelector(objectsOf, config)],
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
    key: objectKey(SERVICE, object),
    since: createdAt(object),
    annotations: readAnnotations(object, warn),
    row,
    hasSelector: Object.keys(service.spec.selector ?? {}).length > 0,
    externalIPs,
    balancer,
    hosts: readsSource(config, 'service') ? readServiceHosts(object, addressed, warn, config) : undefined,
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

function exportsWithoutService(objectsOf: ObjectsOf): Warning[] {
  const services = objectsOf(SERVICE);
  return unique([...objectsOf(SERVICE_EXPORT).keys(), ...objectsOf(GKE_SERVICE_EXPORT).keys()])
    .filter((key) => !services.has(key))
    .map((key) => warningAbout(SERVICE_EXPORT, key, 'ignored: there is no Service of that name'));
}

function unmatchedSelector(objectsOf: ObjectsOf, { labelSelector }: ExporterConfig): Warning[] {
  const services = objectsOf(SERVICE);
  if (!labelSelector || services.size === 0) return [];
  if ([...services.values()].some((service) => service !== null)) return [];
  return [{ object: 'labelSelector', namespace: '', message: `it matches none of the ${services.size} services` }];
}
