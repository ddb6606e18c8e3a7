import { alias, namespace, node, pod, seededRandom, service } from './objects.ts';

/** A cluster that a real API server accepts, as groups: its namespaces and nodes, then each service and pod. */
export function randomCluster(seed, size = 30) {
  const random = seededRandom(seed);
  const block = (seed % 200) + 1;
  const namespaces = ['red', 'green', 'blue'].map((name) => `${name}-${block}`);
  const podAddress = (family) =>
    family === 6 ? `fd00:${block}::${(1 + random.below(60)).toString(16)}` : `10.244.${block}.${1 + random.below(60)}`;
  const somePorts = (base) =>
    Object.fromEntries(
      ['http', 'dns/UDP', 'signal/SCTP']
        .filter((_, at) => at === 0 || random() < 0.3)
        .map((key, at) => [key, base + at]),
    );

  const services = Array.from({ length: size }, (_, at) => {
    const path = `${random.pick(namespaces)}/svc-${at}`;
    const [v4, v6] = [`10.96.${block}.${at + 1}`, `fd00:10:96::${(block * 256 + at + 1).toString(16)}`];
    const ips = random.pick([[v4], [v4], [v6], [v4, v6], ['None'], ['None']]);
    if (random() < 0.1) return [alias(path, `svc-${random.below(size)}.${random.pick(namespaces)}.svc.cluster.local`)];
    const addresses = new Set(Array.from({ length: random.below(6) }, () => podAddress(random.pick([4, 4, 6]))));
    const endpoints = [...addresses].map(
      (address) => `${random() < 0.25 ? '!' : ''}${random() < 0.3 ? `host-${random.below(3)}@` : ''}${address}`,
    );
    const ports = somePorts(80);
    const targetPorts = Object.fromEntries(Object.entries(ports).map(([key, port]) => [key, port + 8000]));
    const balancer = ips[0] !== 'None' && !('signal/SCTP' in ports) && random() < 0.2 ? [`192.0.2.${at}`] : undefined;
    return service(path, { ips, ports, targetPorts, endpoints, balancer, exported: random() < 0.3 });
  });
  const pods = Array.from({ length: size }, (_, at) => [
    pod(
      `${random.pick(namespaces)}/pod-${at}`,
      [podAddress(random.pick([4, 6]))],
      random.pick(['Running', 'Running', 'Pending', 'Succeeded', 'Failed']),
    ),
  ]);
  const nodes = [0, 1, 2].map((at) => node(`node-${block}-${at}`, 'region', `zone-${random.below(2)}`));
  return [[...namespaces.map((name) => namespace(name)), ...nodes], ...services, ...pods];
}
