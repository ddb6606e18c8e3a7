import { blockOf, REVERSE } from '../snapshot/families/addresses.ts';
import type { Family } from '../snapshot/families/family.ts';
import { LABELS } from '../snapshot/families/labels.ts';
import { PARENTS } from '../snapshot/families/parents.ts';
import { NAMESPACES, SERVICES } from '../snapshot/families/services.ts';
import { SHARED } from '../snapshot/families/shared.ts';
import { ENDPOINTS_PER_ROW } from '../snapshot/limits.ts';
import { addressOf, type Endpoint, type EndpointsRow, namespaceOf } from '../snapshot/rows.ts';
import type { Export, Service, Slice } from './trim.ts';

const DEFAULT_PRIORITY = 100;
const DEFAULT_WEIGHT = 1;

/** All the objects that bear on one service's names. */
export interface ServiceInputs {
  service: Service;
  slices: Slice[];
  serviceExport: Export | undefined;
}

export type Emit = <Row>(family: Family<Row>, key: string, row: NoInfer<Row>) => void;

/** Merges slices by their ports, so that how Kubernetes happened to slice a service leaves no trace. */
function endpointRows(slices: Slice[]): EndpointsRow[] {
  const rows: EndpointsRow[] = [];
  for (const same of Map.groupBy(slices, ({ ports }) => ports.join(' ')).values()) {
    const distinct = new Map<string, Endpoint>(
      same.flatMap(({ endpoints }) => endpoints.map((each) => [String(each), each])),
    );
    const endpoints = [...distinct.keys()].sort().map((key) => distinct.get(key) as Endpoint);
    for (let from = 0; from < endpoints.length; from += ENDPOINTS_PER_ROW) {
      rows.push({ ports: same[0]?.ports ?? [], endpoints: endpoints.slice(from, from + ENDPOINTS_PER_ROW) });
    }
  }
  return rows;
}

export function isExported({ service, serviceExport }: ServiceInputs): boolean {
  return serviceExport !== undefined || service.annotations?.exported === true;
}

/** Gives every row that a service puts into the snapshot, and returns how many of each counted thing it has. */
export function emitServiceRows(
  key: string,
  inputs: ServiceInputs,
  emit: Emit,
): { endpoints: number; exports: number } {
  const { row } = inputs.service;
  emit(NAMESPACES, namespaceOf(key), key.slice(0, key.indexOf('.')));
  emit(SERVICES, key, row);
  if (row.alias !== undefined) return { endpoints: 0, exports: 0 };

  for (const ip of row.ips) {
    const [block, lastByte] = blockOf(ip);
    emit(REVERSE, block, [lastByte, key]);
  }
  const endpoints = endpointRows(inputs.slices);
  const addresses = new Set<string>();
  for (const group of endpoints) {
    emit(SERVICES, key, group);
    for (const endpoint of group.endpoints) {
      const [block, lastByte] = blockOf(addressOf(endpoint));
      emit(REVERSE, block, [lastByte, key, typeof endpoint === 'string' ? '' : endpoint[1]]);
      addresses.add(addressOf(endpoint));
    }
  }
  emitSharedRows(key, inputs, endpoints, emit);
  return { endpoints: addresses.size, exports: Number(isExported(inputs)) };
}

function emitSharedRows(key: string, inputs: ServiceInputs, endpoints: EndpointsRow[], emit: Emit): void {
  const { service, serviceExport } = inputs;
  const { row, externalIPs, balancer, annotations } = service;
  const exported = isExported(inputs);
  const staticIp = annotations?.staticIp ?? false;
  const facesOutside = externalIPs.length + balancer.length > 0 || staticIp;
  // A label is claimed while the load balancer is still pending, and kept if it is replaced.
  if (annotations?.label) emit(LABELS, annotations.label, { service: key, since: service.since });
  if (!exported && !facesOutside) return;

  emit(SHARED, key, {
    ips: row.ips,
    ports: row.ports,
    exported,
    ready: endpoints.length > 0,
    since: (serviceExport ?? service).since,
    externalIPs,
    balancer,
    staticIp,
    policy: serviceExport?.annotations?.policy ?? annotations?.policy ?? 'nearest',
    priority: serviceExport?.annotations?.priority ?? annotations?.priority ?? DEFAULT_PRIORITY,
    weight: serviceExport?.annotations?.weight ?? annotations?.weight ?? DEFAULT_WEIGHT,
  });
  if (exported) {
    for (const group of endpoints) emit(SHARED, key, group);
    emit(PARENTS, `svc/${namespaceOf(key)}`, {});
  }
  if (facesOutside) emit(PARENTS, `lb/${namespaceOf(key)}`, {});
  if (facesOutside && annotations?.label) emit(PARENTS, 'app', {});
}
