import { fromDashed } from '../../dns/address.ts';
import { type Fields, SHAPES } from '../../fleet/names.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { blockOf, PODS } from '../../snapshot/families/addresses.ts';
import { NAMESPACES, SERVICES } from '../../snapshot/families/services.ts';
import { isEndpoints, isSummary } from '../../snapshot/rows.ts';
import type { NameRule, Visit } from '../context.ts';
import { ENOUGH_ADDRESSES, enoughTargets, sampleOf } from '../endpoint-sample.ts';
import {
  absent,
  type Entry,
  endpointAddresses,
  endpointEntry,
  endpointTargets,
  NO_SUCH_SHAPE,
  PARENT,
  type PortTarget,
  portEntry,
  portTargets,
} from '../entry.ts';

type ServiceField = 'namespace' | 'service' | 'endpoint';

/** A cluster's own services, as the Kubernetes DNS specification names them. */
export const SERVICE_NAMES: NameRule<ServiceField> = {
  shapes: SHAPES.service,
  answer: serviceEntry,
};

async function namespaceEntry(visit: Visit, cluster: Cluster, namespace: string): Promise<Entry> {
  const rows = await visit.context.rowReader.cluster(cluster, NAMESPACES, namespace);
  if (rows.length > 0) return PARENT;
  visit.missing = namespace;
  return absent(`${cluster.id} has no namespace ${namespace}`);
}

export async function serviceEntry(visit: Visit, fields: Fields<ServiceField>): Promise<Entry> {
  const { namespace, service, endpoint, port, isTooDeep } = fields;
  const cluster = visit.requireCluster();
  if (namespace === undefined) return PARENT;
  visit.rule = 'namespace';
  if (service === undefined) return namespaceEntry(visit, cluster, namespace);

  visit.rule = 'service';
  const key = `${service}.${namespace}`;
  const rows = await visit.context.rowReader.cluster(cluster, SERVICES, key);
  const summary = rows.find(isSummary);
  if (!summary) {
    visit.missing = key;
    return absent(`${cluster.id} has no service ${service} in namespace ${namespace}`);
  }

  const { ttl } = cluster.facts;
  if (summary.alias !== undefined) {
    visit.rule = 'ExternalName service';
    if (port || endpoint !== undefined) return absent('nothing exists below an alias');
    return { kind: 'alias', target: summary.alias, ttl };
  }

  const serviceName = `${key}.svc.${visit.zone}`;
  const endpoints = rows.filter(isEndpoints);
  const isHeadless = summary.ips.length === 0;
  if (isHeadless) {
    visit.rule = 'headless service';
    if (endpoints.length === 0) return absent('the service has no ready endpoints');
  }
  const ports = (): PortTarget[] =>
    isHeadless
      ? endpointTargets(sampleOf(visit.context, endpoints, enoughTargets(serviceName)), serviceName)
      : portTargets(summary.ports, serviceName, summary.ips);

  if (port) {
    visit.rule = 'service port';
    return portEntry(port, ports(), ttl);
  }
  if (endpoint !== undefined) {
    visit.rule = 'endpoint';
    return isTooDeep ? NO_SUCH_SHAPE : endpointEntry(endpoints, endpoint, serviceName, ttl);
  }
  const addresses = isHeadless ? endpointAddresses(sampleOf(visit.context, endpoints, ENOUGH_ADDRESSES)) : summary.ips;
  return { kind: 'records', ttl, addresses, reach: isHeadless ? 'pods' : 'clusterIps', ports };
}

/** A pod is named by its address, written with dashes. The exporter's `pods` setting says how much is checked. */
export const POD_NAMES: NameRule<'namespace' | 'address'> = {
  shapes: ['<address>.<namespace>.pod.<cluster domain>'],

  async answer(visit, { namespace, address: dashedAddress, isTooDeep }) {
    const cluster = visit.requireCluster();
    const { pods, ttl } = cluster.facts;
    visit.rule = `pod (${pods})`;
    if (pods === 'disabled') return absent(`${cluster.id} exports no pod names`);
    if (namespace === undefined) return PARENT;
    if (dashedAddress === undefined) return namespaceEntry(visit, cluster, namespace);

    const address = fromDashed(dashedAddress);
    if (address === undefined || isTooDeep) return NO_SUCH_SHAPE;
    if (pods === 'insecure') {
      const parent = await namespaceEntry(visit, cluster, namespace);
      if (parent.kind === 'absent') return parent;
    } else if (!(await hasPod(visit, cluster, namespace, address))) {
      return absent(`no pod in namespace ${namespace} has the address ${address}`);
    }
    return { kind: 'records', ttl, addresses: [address], reach: 'pods' };
  },
};

async function hasPod({ context }: Visit, cluster: Cluster, namespace: string, address: string): Promise<boolean> {
  const [block, lastByte] = blockOf(address);
  const rows = await context.rowReader.cluster(cluster, PODS, block);
  return rows.some(([podByte, podNamespace]) => podByte === lastByte && podNamespace === namespace);
}
