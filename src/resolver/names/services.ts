import type { Cluster } from '../../snapshot/catalog.ts';
import { NAMESPACES, SERVICES } from '../../snapshot/families/services.ts';
import { isEndpoints, isSummary } from '../../snapshot/rows.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT, type PortTarget } from '../entry.ts';
import { endpointAddresses, endpointEntry, endpointTargets, isPortPath, portEntry } from '../ports.ts';

export async function namespaceEntry(visit: Visit, cluster: Cluster, namespace: string): Promise<Entry> {
  if ((await visit.context.rowReader.cluster(cluster, NAMESPACES, namespace)).length > 0) return PARENT;
  visit.missing = namespace;
  return absent(`${cluster.id} has no namespace ${namespace}`);
}

/** The names below `svc.<zone>`. */
export async function serviceEntry(visit: Visit, cluster: Cluster, path: string[]): Promise<Entry> {
  const [namespace, serviceName, ...below] = path;
  if (namespace === undefined) return PARENT;
  visit.rule = 'namespace';
  if (serviceName === undefined) return namespaceEntry(visit, cluster, namespace);

  visit.rule = 'service';
  const key = `${serviceName}.${namespace}`;
  const rows = await visit.context.rowReader.cluster(cluster, SERVICES, key);
  const service = rows.find(isSummary);
  if (!service) {
    visit.missing = key;
    return absent(`${cluster.id} has no service ${serviceName} in namespace ${namespace}`);
  }

  const { ttl } = cluster.facts;
  if (service.alias !== undefined) {
    visit.rule = 'ExternalName service';
    return below.length > 0 ? absent('nothing exists below an alias') : { kind: 'alias', target: service.alias, ttl };
  }

  const name = `${key}.svc.${visit.zone}`;
  const endpoints = rows.filter(isEndpoints);
  const headless = service.ips.length === 0;
  if (headless) visit.rule = 'headless service';
  if (headless && endpoints.length === 0) return absent('the service has no ready endpoints');
  const ports = (): PortTarget[] =>
    headless
      ? endpointTargets(endpoints, name)
      : service.ports.map((port) => ({ port, target: name, addresses: service.ips }));

  const [label] = below;
  if (label === undefined) {
    return { kind: 'records', ttl, addresses: headless ? endpointAddresses(endpoints) : service.ips, ports };
  }
  visit.rule = isPortPath(below) ? 'service port' : 'endpoint';
  if (isPortPath(below)) return portEntry(below, ports(), ttl);
  return below.length === 1 ? endpointEntry(endpoints, label, name, ttl) : NO_SUCH_SHAPE;
}
