import { ingress } from '../test/support/hostnames.ts';
import { clusterObjects, range, SERVICES, serviceFacts, sharedFrom } from './support/clusters.js';
import { workload } from './support/load.js';
import { printTable } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { startWorkerd } from './support/workerd.js';

const SECONDS = 1;
const ZONE = 'corp.example';

const hostnameOf = (at) => `${serviceFacts(at).host}.${ZONE}`;
const balancerOf = (at) => sharedFrom(1, at).balancer;

function ingressOf(at) {
  const { path } = serviceFacts(at);
  return ingress(path, { [hostnameOf(at)]: [path.split('/')[1]] }, { balancer: balancerOf(at) });
}

/** Warm queries for the hosts of Ingresses, beside those for the services behind them. Each has one address. */
export async function hostnames() {
  const { urls, writer, server } = await startWorkerd(['kubedoh', 'second'], { tls: true });
  const clusterIps = (at) => ({ ips: sharedFrom(1, at).ips });
  await writer.configure({ kvWritesPerDay: 1_000_000, hostZones: [{ domain: ZONE }] });
  await writer.push('big', [clusterObjects(SERVICES, clusterIps), range(SERVICES).map(ingressOf)]);
  await writer.checkpointed();

  const get = { method: 'GET', token: await writer.token('query') };
  const serviceName = (at) => ({ name: `${serviceFacts(at).host}.svc.cluster.local`, addresses: clusterIps(at).ips });
  const hostname = (at) => ({ name: hostnameOf(at), addresses: balancerOf(at) });
  const loads = {
    services: workload(range(SERVICES).map(serviceName), get),
    hostnames: workload(range(SERVICES).map(hostname), get),
  };
  const turns = [
    ['services', 'second'],
    ['hostnames', 'kubedoh'],
  ];
  const rounds = await alternate(turns, SECONDS, loads, urls);
  printTable(
    'Warm queries for hostnames',
    ['', 'A second', 'p50, ms', 'p99, ms', "To services' names"],
    [
      rowOf("Services' names", rounds, 'services second', ['']),
      rowOf('Hostnames', rounds, 'hostnames kubedoh', ['services second']),
    ],
  );
  await server.stop('SIGKILL');
}
