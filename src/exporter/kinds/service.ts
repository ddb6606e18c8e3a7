import { inBatches, unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { storedProbe } from '../../config/probe.ts';
import { isClaimable } from '../../dns/hostname.ts';
import { blockOf, REVERSE } from '../../snapshot/families/addresses.ts';
import type { HostRow } from '../../snapshot/families/hostnames.ts';
import { NAMESPACES, SERVICES, UNSERVING } from '../../snapshot/families/services.ts';
import {
  DEFAULT_POLICY,
  DEFAULT_PRIORITY,
  DEFAULT_WEIGHT,
  LABELS,
  PARENTS,
  SHARED,
} from '../../snapshot/families/shared.ts';
import { ENDPOINTS_PER_ROW } from '../../snapshot/limits.ts';
import type { Endpoint } from '../../snapshot/rows.ts';
import { addressOf, type EndpointsRow, hostnameOf } from '../../snapshot/rows.ts';
import type { Warning } from '../../snapshot/warnings.ts';
import { emitClaim } from '../hostnames/claim.ts';
import { judgedBackends, wayInObstacle } from '../hostnames/health.ts';
import { claimOf } from '../hostnames/host-annotations.ts';
import { ENDPOINT_SLICE, isServing, mergeSlices, type Slice, unservingAddresses } from './endpoint-slice.ts';
import type { Kind, ObjectsOf, Output, Related, Trimmed } from './kind.ts';
import { warningAbout } from './kind.ts';
import type { ServiceExport } from './multicluster.ts';
import { GKE_SERVICE_EXPORT, SERVICE_EXPORT } from './multicluster.ts';
import type { Service } from './service-object.ts';
import { SERVICE_OBJECTS } from './service-object.ts';

export const SERVICE: Kind<Service> = {
  ...SERVICE_OBJECTS,
  emitRelated(object, output, related) {
    const { key, namespace, name, value: service } = object;
    const slices = related.inGroup(ENDPOINT_SLICE, key);
    const serviceExport = related.get(SERVICE_EXPORT, key) ?? related.get(GKE_SERVICE_EXPORT, key);
    emitServiceRows({ namespace, name, service, slices, serviceExport }, output);
    emitServiceClaims(object, output, related);
  },
  review: (objectsOf, config) => [...exportsWithoutService(objectsOf), ...unmatchedSelector(objectsOf, config)],
};

/** All the objects that bear on one service's names. */
interface ServiceInputs {
  namespace: string;
  name: string;
  service: Service;
  slices: readonly Slice[];
  serviceExport: ServiceExport | undefined;
}

/** Gives every row that a service puts into the snapshot. */
function emitServiceRows(inputs: ServiceInputs, output: Output): void {
  const { namespace, name, service } = inputs;
  const key = `${name}.${namespace}`;
  output.count('services', 1);
  output.row(NAMESPACES, namespace, name);
  output.row(SERVICES, key, service.row);
  if (service.row.alias !== undefined) {
    if (isExported(inputs)) output.warn('an ExternalName service cannot be exported');
    return;
  }

  for (const ip of service.row.ips) {
    const [block, lastByte] = blockOf(ip);
    output.row(REVERSE, block, [lastByte, key]);
  }
  const endpointRows = mergeSlices(inputs.slices);
  emitEndpointRows(key, endpointRows, output);
  for (const addresses of inBatches(unservingAddresses(inputs.slices), ENDPOINTS_PER_ROW)) {
    output.row(UNSERVING, key, { addresses });
  }
  emitSharedRows(key, inputs, endpointRows, output);
}

function isExported({ service, serviceExport }: ServiceInputs): boolean {
  return serviceExport !== undefined || service.annotations?.exported === true;
}

function emitEndpointRows(key: string, endpointRows: EndpointsRow[], output: Output): void {
  const addresses = new Set<string>();
  for (const row of endpointRows) {
    output.row(SERVICES, key, row);
    for (const endpoint of row.endpoints) {
      const [block, lastByte] = blockOf(addressOf(endpoint));
      output.row(REVERSE, block, [lastByte, key, hostnameOf(endpoint) ?? '']);
      addresses.add(addressOf(endpoint));
    }
  }
  output.count('endpoints', addresses.size);
}

/** Gives the rows that the Registry merges across clusters. */
function emitSharedRows(key: string, inputs: ServiceInputs, endpointRows: EndpointsRow[], output: Output): void {
  const { namespace, service, serviceExport } = inputs;
  const { row, externalIPs, balancer, annotations } = service;
  const exported = isExported(inputs);
  const staticIp = annotations?.staticIp ?? false;
  const facesOutside = externalIPs.length > 0 || balancer.length > 0 || staticIp;
  // A label is claimed while the load balancer is still pending, and kept if it is replaced.
  if (annotations?.label) output.row(LABELS, annotations.label, { service: key, since: service.since });
  if (!exported && !facesOutside) return;

  output.row(SHARED, key, {
    ips: row.ips,
    ports: row.ports,
    exported,
    ready: isServing(inputs.slices),
    since: (serviceExport ?? service).since,
    externalIPs,
    balancer,
    staticIp,
    policy: serviceExport?.annotations?.policy ?? annotations?.policy ?? DEFAULT_POLICY,
    priority: serviceExport?.annotations?.priority ?? annotations?.priority ?? DEFAULT_PRIORITY,
    weight: serviceExport?.annotations?.weight ?? annotations?.weight ?? DEFAULT_WEIGHT,
    probe: facesOutside ? storedProbe(annotations?.probe) : undefined,
    drained: serviceExport?.annotations?.drained ?? annotations?.drained,
  });
  if (exported) {
    output.count('exports', 1);
    for (const endpoints of endpointRows) output.row(SHARED, key, endpoints);
    output.row(PARENTS, `svc/${namespace}`, {});
  }
  if (facesOutside) output.row(PARENTS, `lb/${namespace}`, {});
  if (facesOutside && annotations?.label) output.row(PARENTS, 'app', {});
}

function emitServiceClaims(service: Trimmed<Service>, output: Output, related: Related): void {
  if (!service.value.hosts) return;
  const { annotations, names } = service.value.hosts;
  const { health, targets } = annotations;
  const backends = judgedBackends([{ service: service.key, role: 'self' }], related, output.warn);
  // A target may be the Service's own load balancer, and `ignore` would do nothing if that counted as its way in.
  const obstacle = health === 'ignore' ? undefined : wayInObstacle({ inStatus: [], targets }, related);
  for (const { hostnames, values, written, reach } of names) {
    const claim = { ...claimOf('Service', service, annotations), values, written, reach, backends, obstacle };
    if (reach === 'pods') {
      const endpoints = related.inGroup(ENDPOINT_SLICE, service.key).flatMap((slice) => slice.endpoints);
      emitHeadlessClaims(hostnames, endpoints, claim, output);
    } else {
      for (const hostname of hostnames) emitClaim(output, hostname, claim);
    }
  }
}

/** Each hostname leads to all the endpoints, and `<endpoint hostname>.<hostname>` to those that have that name. */
function emitHeadlessClaims(hostnames: string[], endpoints: Endpoint[], claim: HostRow, output: Output): void {
  for (const hostname of hostnames) emitClaim(output, hostname, { ...claim, values: endpoints.map(addressOf) });

  const byLabel = Map.groupBy(endpoints, (endpoint) => hostnameOf(endpoint) ?? '');
  byLabel.delete('');
  for (const label of [...byLabel.keys()].sort()) {
    const values = (byLabel.get(label) ?? []).map(addressOf);
    const ownNames = hostnames.map((hostname) => `${label}.${hostname}`).filter(isClaimable);
    for (const name of ownNames) emitClaim(output, name, { ...claim, values });
  }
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
