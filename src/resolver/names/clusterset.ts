import { unique } from '../../base/lists.ts';
import { type Fields, SHAPES } from '../../fleet/names.ts';
import type { ServiceOffer } from '../../fleet/offers.ts';
import { exportReach, headlessReach, isHeadlessName } from '../../fleet/reach.ts';
import {
  IMPORTED_ENDPOINTS,
  IMPORTS,
  type ImportedEndpointsRow,
  type ServiceRow,
} from '../../snapshot/families/services.ts';
import { PARENTS } from '../../snapshot/families/shared.ts';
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
import { clustersBelow, readServiceOffers, type ServiceCandidate, serviceCandidate } from '../steering/candidates.ts';
import { entryWithPods, PODS_OUT_OF_STEP, readPods, withPods } from '../steering/pods.ts';
import { select } from '../steering/select.ts';
import { outOfReach } from '../steering/shared-entry.ts';

type ClustersetField = 'namespace' | 'service' | 'cluster' | 'endpoint';
type ClustersetFields = Fields<ClustersetField>;

/** Exported services, as KEP-1645 names them. Only a headless service has names for its endpoints. */
export const CLUSTERSET_NAMES: NameRule<ClustersetField> = {
  shapes: SHAPES.export,

  async answer(visit, fields) {
    const { home, context } = visit;
    const { namespace, service } = fields;
    visit.rule = 'clusterset';
    if (namespace === undefined) return PARENT;
    if (service === undefined) return sharedNamespaceEntry(visit, namespace);

    const key = `${service}.${namespace}`;
    const serviceName = `${key}.svc.${visit.zone}`;
    const [offers, [imported], importedEndpoints] = await Promise.all([
      readServiceOffers(visit, key),
      home ? context.rowReader.cluster(home, IMPORTS, key) : [],
      home ? context.rowReader.cluster(home, IMPORTED_ENDPOINTS, key) : [],
    ]);
    if (imported) return importedEntry(visit, imported, serviceName, fields);
    if (importedEndpoints.length > 0) return importedHeadlessEntry(visit, importedEndpoints, serviceName, fields);

    const exported = offers.filter((offer) => offer.service.exported);
    if (exported.length === 0) {
      visit.missing = key;
      return absent(`${key} is not exported by any cluster`);
    }
    return isHeadlessName(exported)
      ? headlessEntry(visit, exported, serviceName, fields)
      : steeredEntry(visit, offers, fields);
  },
};

async function sharedNamespaceEntry(visit: Visit, namespace: string): Promise<Entry> {
  const { home, context } = visit;
  const [exporters, imports] = await Promise.all([
    clustersBelow(visit, `svc/${namespace}`),
    home ? context.rowReader.cluster(home, PARENTS, `import/${namespace}`) : [],
  ]);
  return exporters.length + imports.length > 0 ? PARENT : absent(`nothing is exported from namespace ${namespace}`);
}

function importedEntry(visit: Visit, imported: ServiceRow, serviceName: string, fields: ClustersetFields): Entry {
  visit.rule = "clusterset: the home cluster's ServiceImport";
  if (fields.cluster !== undefined) return NO_SUCH_SHAPE;
  const ttl = visit.context.view.config.sharedTTL;
  const targets = portTargets(imported.ports, serviceName, imported.ips);
  if (fields.port) return portEntry(fields.port, targets, ttl);
  return { kind: 'records', ttl, addresses: imported.ips, ports: () => targets };
}

/** The system that imported these endpoints has already chosen them, and connects the networks. */
function importedHeadlessEntry(
  visit: Visit,
  rows: readonly ImportedEndpointsRow[],
  serviceName: string,
  { cluster, endpoint, port, isTooDeep }: ClustersetFields,
): Entry {
  visit.rule = "clusterset: the home cluster's headless ServiceImport";
  const ttl = visit.context.view.config.sharedTTL;
  const bySource = Map.groupBy(rows, ({ source }) => source);
  const ports = (): PortTarget[] =>
    [...bySource].flatMap(([source, ofSource]) =>
      endpointTargets(sampleOf(visit.context, ofSource, enoughTargets(serviceName)), `${source}.${serviceName}`),
    );
  if (port) return portEntry(port, ports(), ttl);
  if (cluster === undefined) {
    return {
      kind: 'records',
      ttl,
      addresses: endpointAddresses(sampleOf(visit.context, rows, ENOUGH_ADDRESSES)),
      ports,
    };
  }

  if (isTooDeep) return NO_SUCH_SHAPE;
  const ofCluster = bySource.get(cluster);
  if (!ofCluster) return absent(`the ServiceImport has no ready endpoint from ${cluster}`);
  return endpoint === undefined ? PARENT : endpointEntry(ofCluster, endpoint, `${cluster}.${serviceName}`, ttl);
}

/** A service with cluster IPs answers from the clusters that its policy chooses. */
function steeredEntry(visit: Visit, offers: ServiceOffer[], fields: ClustersetFields): Entry | Promise<Entry> {
  const all = offers.map((offer) => serviceCandidate(visit, offer, exportReach));
  const chosen = select(visit, all, {
    health: 'fail open',
    usePolicy: true,
    exclude: ({ offer }) => (offer.service.exported ? undefined : 'the service is not exported there'),
  });
  if (fields.cluster !== undefined) return NO_SUCH_SHAPE;
  const candidates = all.filter(({ offer }) => offer.service.exported);
  return entryWithPods(visit, { candidates, chosen, port: fields.port });
}

/** A headless service answers with the ready pods of every healthy cluster that the caller can reach. */
async function headlessEntry(
  visit: Visit,
  offers: ServiceOffer[],
  serviceName: string,
  fields: ClustersetFields,
): Promise<Entry> {
  visit.rule = 'clusterset: headless';
  const candidates = offers.map((offer) => {
    const candidate = serviceCandidate(visit, offer, headlessReach);
    const parent = `${offer.cluster.id}.${serviceName}`;
    return candidate.pods ? { ...candidate, pods: { ...candidate.pods, parent } } : candidate;
  });
  if (fields.cluster !== undefined) return headlessEndpointEntry(visit, candidates, serviceName, fields);

  const chosen = await withPods(visit, select(visit, candidates, { health: 'fail open' }));
  if (!chosen) return PODS_OUT_OF_STEP;
  const isPublished = offers.some(({ service }) => service.podPorts);
  if (!isPublished) return absent('the service has no ready endpoints in any cluster');
  const ttl = visit.context.view.config.sharedTTL;
  const ports = (): PortTarget[] => chosen.flatMap((candidate) => candidate.portTargets());
  if (!fields.port) {
    if (chosen.length === 0) return outOfReach(visit);
    return { kind: 'records', ttl, addresses: unique(chosen.flatMap(({ addresses }) => addresses)), ports };
  }

  const entry = portEntry(fields.port, ports(), ttl);
  if (entry.kind !== 'absent') return entry;
  // A port that only the clusters left out have is still a name.
  const everyPort = offers.flatMap(({ service }) => portTargets(service.podPorts ?? [], serviceName, []));
  const elsewhere = portEntry(fields.port, everyPort, ttl);
  return elsewhere.kind === 'records' ? outOfReach(visit) : elsewhere;
}

/** An endpoint's name says which cluster it means, so it answers whatever that cluster's health. */
async function headlessEndpointEntry(
  visit: Visit,
  candidates: ServiceCandidate[],
  serviceName: string,
  { cluster, endpoint, isTooDeep }: ClustersetFields,
): Promise<Entry> {
  if (isTooDeep) return NO_SUCH_SHAPE;
  const named = candidates.find(({ offer }) => offer.cluster.id === cluster);
  if (!named?.offer.service.podPorts) return absent(`${cluster} exports no ready endpoint of this service`);
  if (endpoint === undefined) return PARENT;

  const ttl = visit.context.view.config.sharedTTL;
  const entry = endpointEntry(await readPods(visit, named.offer), endpoint, `${cluster}.${serviceName}`, ttl);
  if (entry.kind === 'absent') return entry;
  const addresses = entry.kind === 'records' ? (entry.addresses ?? []) : [];
  const isReachable = select(visit, [named.pods ? { ...named, addresses } : named], { health: 'ignore' }).length > 0;
  return isReachable ? entry : outOfReach(visit);
}
