import { inBatches } from '../../base/lists.ts';
import { blockOf, REVERSE } from '../../snapshot/families/addresses.ts';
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
import { addressOf, type EndpointsRow, hostnameOf } from '../../snapshot/rows.ts';
import { isServing, mergeSlices, type Slice, unservingAddresses } from './endpoint-slice.ts';
import type { Output } from './kind.ts';
import type { Service } from './service.ts';
import type { ServiceExport } from './service-export.ts';

/** All the objects that bear on one service's names. */
export interface ServiceInputs {
  namespace: string;
  name: string;
  service: Service;
  slices: readonly Slice[];
  serviceExport: ServiceExport | undefined;
}

/** Gives every row that a service puts into the snapshot. */
export function emitServiceRows(inputs: ServiceInputs, output: Output): void {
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
