import { namespace, node, service } from '../../test/support/objects.ts';

/** Kubernetes' stated limits are 10,000 services and 150,000 pods. */
export const SERVICES = 10_000;
export const ENDPOINTS_EACH = 15;
const NAMESPACES = 100;

export const range = (count, from = 0) => Array.from({ length: count - from }, (_, at) => from + at);
const address = (base, at) => `10.${base + (at >> 16)}.${(at >> 8) & 255}.${at & 255}`;

/** The facts of service number `at`. A fifth of them are headless. */
export function serviceFacts(at) {
  const [name, space] = [`service-${at}`, `team-${at % NAMESPACES}`];
  const endpoints = range(ENDPOINTS_EACH).map((index) => address(128, at * ENDPOINTS_EACH + index + 1));
  const ips = at % 5 === 0 ? undefined : [address(97, at + 1)];
  return { path: `${space}/${name}`, host: `${name}.${space}`, ips, endpoints, addresses: ips ?? endpoints };
}

export function serviceObjects(at, options) {
  const { path, ips, endpoints } = serviceFacts(at);
  return service(path, { ips, endpoints, ...options });
}

export const surroundings = () => [
  range(NAMESPACES).map((at) => namespace(`team-${at}`)),
  range(3).map((at) => node(`node-${at}`, 'region', `zone-${at}`)),
];

export function clusterObjects(services, optionsOf = () => ({})) {
  return [surroundings(), range(services).map((at) => serviceObjects(at, optionsOf(at)))];
}

/** Makes a service that all clusters export, each with a load balancer of its own. */
export const sharedFrom = (cluster, at) => ({
  exported: true,
  ips: [address(97, at + 1)],
  balancer: [address(cluster % 90, at + 1)],
});

/** The questions for the names of a cluster's services, each with its right answer. */
export const serviceQuestions = (services) =>
  range(services)
    .map(serviceFacts)
    .map(({ host, addresses }) => ({ name: `${host}.svc.cluster.local`, addresses }));
