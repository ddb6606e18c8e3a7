import { unique } from '../../base/lists.ts';
import { PARENTS } from '../../snapshot/families/parents.ts';
import { IMPORTS } from '../../snapshot/families/services.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, PARENT, type PortTarget } from '../entry.ts';
import { clustersBelow } from '../parents.ts';
import { endpointEntry, isPortPath, portEntry } from '../ports.ts';
import {
  candidatesOf,
  networkGap,
  type Offered,
  routed,
  unroutable,
  viaClusterIps,
  viaPods,
} from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { outOfReach, sharedEntry } from '../steering/shared-entry.ts';

/** The names below `svc.clusterset.local` and `svc.<fleetDomain>` (KEP-1645). */
export async function clustersetEntry(visit: Visit, [namespace, serviceName, ...below]: string[]): Promise<Entry> {
  const { home, context } = visit;
  visit.rule = 'clusterset';
  if (namespace === undefined) return PARENT;
  if (serviceName === undefined) {
    const [exporters, imports] = await Promise.all([
      clustersBelow(visit, `svc/${namespace}`),
      home ? context.rowReader.cluster(home, PARENTS, `import/${namespace}`) : [],
    ]);
    return exporters.length + imports.length > 0 ? PARENT : absent(`nothing is exported from namespace ${namespace}`);
  }

  const key = `${serviceName}.${namespace}`;
  const name = `${key}.svc.${visit.zone}`;
  const [offered, [imported]] = await Promise.all([
    candidatesOf(visit, key),
    home ? context.rowReader.cluster(home, IMPORTS, key) : [],
  ]);
  if (imported) {
    visit.rule = "clusterset: the home cluster's ServiceImport";
    const ttl = context.view.config.sharedTTL;
    const ports = imported.ports.map((port) => ({ port, target: name, addresses: imported.ips }));
    if (below.length === 0) return { kind: 'records', ttl, addresses: imported.ips, ports: () => ports };
    return isPortPath(below) ? portEntry(below, ports, ttl) : NO_SUCH_SHAPE;
  }

  const exported = offered.filter(({ offer }) => offer.exported);
  const [senior] = exported;
  if (!senior) {
    visit.missing = key;
    return absent(`${key} is not exported by any cluster`);
  }
  if (senior.offer.ips.length === 0) return headlessEntry(visit, exported, name, below);

  const candidates = offered.map((each) =>
    each.cluster === home && each.offer.ips.length > 0 ? viaClusterIps(visit, each) : routed(visit, each),
  );
  const chosen = select(visit, candidates, {
    health: 'fail open',
    policy: true,
    exclude: ({ offer }) => (offer.exported ? undefined : 'not exported'),
  });
  return sharedEntry(visit, { candidates: candidates.filter(({ offer }) => offer.exported), chosen, below });
}

function headlessEntry(visit: Visit, exported: Offered[], name: string, below: string[]): Entry {
  visit.rule = 'clusterset: headless';
  const ttl = visit.context.view.config.sharedTTL;
  const candidates = exported.map((offered) => {
    const gap = networkGap(visit, offered);
    return gap ? unroutable(offered, gap) : viaPods(offered, `${offered.cluster.id}.${name}`);
  });

  if (below.length > 0 && !isPortPath(below)) {
    const [clusterId, hostname, ...deeper] = below;
    const named = candidates.find(({ cluster }) => cluster.id === clusterId);
    if (deeper.length > 0) return NO_SUCH_SHAPE;
    if (!named?.offer.ready) return absent(`${clusterId} exports no ready endpoint of this service`);
    if (hostname === undefined) return PARENT;
    const entry = endpointEntry(named.endpoints, hostname, `${clusterId}.${name}`, ttl);
    return entry.kind === 'absent' || select(visit, [named], { health: 'ignore' }).length > 0
      ? entry
      : outOfReach(visit);
  }

  const chosen = select(visit, candidates, { health: 'fail open' });
  if (!exported.some(({ offer }) => offer.ready)) return absent('the service has no ready endpoints in any cluster');
  const ports = (): PortTarget[] => chosen.flatMap((candidate) => candidate.ports());
  if (below.length === 0) {
    const addresses = unique(chosen.flatMap((candidate) => candidate.addresses));
    return chosen.length > 0 ? { kind: 'records', ttl, addresses, ports } : outOfReach(visit);
  }
  const entry = portEntry(below, ports(), ttl);
  if (entry.kind !== 'absent') return entry;
  // A port that only the clusters left out have is still a name.
  const everyPort = exported.flatMap((offered) => viaPods(offered, name).ports());
  const elsewhere = portEntry(below, everyPort, ttl);
  return elsewhere.kind === 'records' ? outOfReach(visit) : elsewhere;
}
