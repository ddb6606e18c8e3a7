import { exporterConfig } from '../../src/config/exporter.ts';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { ClusterModel } from '../../src/exporter/model.ts';

function metadata(path, extra = {}) {
  const [namespace, name] = path.split('/');
  return { name, namespace, creationTimestamp: '2026-01-01T00:00:00Z', ...extra };
}

/** `{http: 80, 'dns/UDP': 53}` as Kubernetes writes it. */
function portList(ports) {
  return Object.entries(ports).map(([key, port]) => ({
    name: key.split('/')[0],
    protocol: key.split('/')[1] ?? 'TCP',
    port,
  }));
}

export const list = (items) => ({ apiVersion: 'v1', kind: 'List', items: items.flat(Infinity) });

export const namespace = (name, uid) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, uid } });

export function node(name, region, zone) {
  const labels = { 'topology.kubernetes.io/region': region, 'topology.kubernetes.io/zone': zone };
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, labels } };
}

export function pod(path, ips, phase = 'Running') {
  const spec = { containers: [{ name: 'main', image: 'app' }] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: metadata(path),
    spec,
    status: { phase, podIPs: ips.map((ip) => ({ ip })) },
  };
}

export function alias(path, externalName) {
  return { apiVersion: 'v1', kind: 'Service', metadata: metadata(path), spec: { type: 'ExternalName', externalName } };
}

/** Each endpoint is `address`, `hostname@address`, or either after `!` if it is not ready. */
export function slices(path, endpoints, ports = { http: 8080 }) {
  const parsed = endpoints.map((text) => {
    const [address, hostname] = text.replace('!', '').split('@').reverse();
    return { addresses: [address], hostname, conditions: { ready: !text.startsWith('!') } };
  });
  const labels = { 'kubernetes.io/service-name': path.split('/')[1] };
  return [...Map.groupBy(parsed, ({ addresses }) => (addresses[0].includes(':') ? 'IPv6' : 'IPv4'))].map(
    ([addressType, members]) => ({
      apiVersion: 'discovery.k8s.io/v1',
      kind: 'EndpointSlice',
      metadata: metadata(`${path}-${addressType.toLowerCase()}`, { labels }),
      addressType,
      endpoints: members,
      ports: portList(ports),
    }),
  );
}

/** A Service, then its EndpointSlices. With no `ips` it is headless. */
export function service(path, options = {}) {
  const {
    ips = ['None'],
    ports = { http: 80 },
    endpoints = [],
    targetPorts,
    balancer,
    externalIPs,
    labels,
    created,
  } = options;
  const annotations = { ...(options.exported && { 'kubedoh/export': 'true' }), ...options.annotations };
  const ingress = balancer?.map((each) => (/^[\d.]+$|:/.test(each) ? { ip: each } : { hostname: each }));
  const object = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: metadata(path, {
      annotations,
      labels,
      ...(created && { creationTimestamp: `${created}-01-01T00:00:00Z` }),
    }),
    spec: {
      type: balancer ? 'LoadBalancer' : 'ClusterIP',
      clusterIP: ips[0],
      clusterIPs: ips,
      ...(ips.length > 1 && { ipFamilyPolicy: 'RequireDualStack' }),
      ports: portList(ports),
      externalIPs,
      selector: options.selector,
    },
    ...(balancer && { status: { loadBalancer: { ingress } } }),
  };
  return [object, ...slices(path, endpoints, targetPorts)];
}

export function serviceExport(path, year = 2026) {
  const created = { creationTimestamp: `${year}-01-01T00:00:00Z` };
  return { apiVersion: 'multicluster.x-k8s.io/v1alpha1', kind: 'ServiceExport', metadata: metadata(path, created) };
}

export function serviceImport(path, ips) {
  const spec = { type: 'ClusterSetIP', ips, ports: portList({ http: 80 }) };
  return { apiVersion: 'multicluster.x-k8s.io/v1alpha1', kind: 'ServiceImport', metadata: metadata(path), spec };
}

export function manyServices(count, prefix = 'svc') {
  return Array.from({ length: count }, (_, at) =>
    service(`bulk/${prefix}-${at}`, { ips: [`10.97.${at >> 8}.${at & 255}`] }),
  );
}

export function modelOf(objects, settings = {}) {
  const model = new ClusterModel(
    exporterConfig.parse({ apiVersion: 'kubedoh/v1alpha1', kind: 'ExporterConfiguration', ...settings }),
  );
  for (const object of [objects].flat(Infinity)) {
    const kind = kindOf(object);
    if (kind) model.objects.set(kind, object);
  }
  return model;
}

export function snapshotOf(objects, settings = {}) {
  return modelOf(objects, settings).onlySnapshot({ domains: settings.domains ?? ['cluster.local'], source: 'test' });
}

/** A seeded source of numbers in [0, 1) (mulberry32), with helpers. */
export function seededRandom(seed) {
  let state = seed;
  const random = () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  random.below = (limit) => Math.floor(random() * limit);
  random.pick = (items) => items[random.below(items.length)];
  return random;
}
