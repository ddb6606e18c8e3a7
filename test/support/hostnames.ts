// Builders for the objects that claim hostnames. Services are built by `service` in objects.ts.

import { judgeClaims } from '../../src/fleet/app-health.ts';
import { wordingOf } from '../../src/fleet/reasons.ts';
import { seededRandom, service } from './objects.ts';

/** `{hostname: 'a.example'}` as external-dns's annotations. A key with a slash stays as it is. */
export function hostAnnotations(short = {}) {
  const fullKey = (key) => (key.includes('/') ? key : `external-dns.kubernetes.io/${key}`);
  return Object.fromEntries(Object.entries(short).map(([key, value]) => [fullKey(key), value]));
}

export function hostMetadata(path, { annotations, labels, created = 2026 } = {}) {
  const [namespace, name] = path.split('/');
  const creationTimestamp = `${created}-01-01T00:00:00Z`;
  return { name, namespace, creationTimestamp, labels, annotations: hostAnnotations(annotations) };
}

const backend = (name) => ({ service: { name, port: { number: 80 } } });

/**
 * `rules` maps each host to its backend Services. Each is a name, which serves the root, or `<path> <name>`. The host
 * '' stands for a rule with none.
 */
export function ingress(path, rules = {}, options = {}) {
  const { balancer = ['192.0.2.1'], tls, defaultBackend, className } = options;
  const pathTo = (text) => {
    const [name, path = '/'] = text.split(' ').reverse();
    return { path, pathType: 'Prefix', backend: backend(name) };
  };
  const status = balancer.map((each) => (/^[\d.]+$|:/.test(each) ? { ip: each } : { hostname: each }));
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: hostMetadata(path, options),
    spec: {
      ingressClassName: className,
      defaultBackend: defaultBackend && backend(defaultBackend),
      tls: tls && [{ hosts: tls }],
      rules: Object.entries(rules).map(([host, services]) => ({
        ...(host && { host }),
        ...(services.length > 0 && { http: { paths: services.map(pathTo) } }),
      })),
    },
    status: { loadBalancer: { ingress: status } },
  };
}

/** Each record is `[dnsName, recordType, targets, recordTTL]`. */
export function dnsEndpoint(path, records, options = {}) {
  const endpoints = records.map(([dnsName, recordType, targets, recordTTL]) => ({
    dnsName,
    recordType,
    targets,
    recordTTL,
  }));
  return {
    apiVersion: 'externaldns.k8s.io/v1alpha1',
    kind: 'DNSEndpoint',
    metadata: hostMetadata(path, options),
    spec: { endpoints },
  };
}

/** Gives a snapshot's claims, by hostname. */
export function claimsIn({ shards }) {
  const ofHostnames = shards.map(({ text }) => JSON.parse(text)).filter(({ family }) => family === 'hostnames');
  return Object.fromEntries(ofHostnames.flatMap(({ entries }) => entries));
}

/** Says of each claim to a name in one cluster why it is unhealthy, as the resolver would judge it. */
export function faultsIn(snapshot, name) {
  const winning = claimsIn(snapshot)[name].map((row) => ({ ...row, cluster: 'east' }));
  return judgeClaims({ name, winning, losing: [], hidden: [] }).map(({ fault }) => fault && wordingOf(fault).message);
}

/** Objects that claim a few hostnames between them, with backends and controllers that a real API server accepts. */
export function randomClaimants(seed, space = 'shop') {
  const random = seededRandom(seed);
  const host = () => random.pick(['a.corp.example', 'b.corp.example', 'c.b.corp.example', '*.corp.example']);
  const app = () => `app-${random.below(5)}`;
  const balancer = () => random.pick([[], ['192.0.2.201'], ['192.0.2.202', 'lb.example.net']]);
  const annotations = () =>
    random.pick([{}, { hostname: host() }, { 'internal-hostname': host() }, { 'kubedoh/health': 'all' }]);
  const services = [0, 1, 2, 3].flatMap((at) =>
    service(`${space}/app-${at}`, {
      ...(at > 0 && { ips: [`10.96.250.${at}`] }),
      ...(at > 1 && { balancer: balancer() }),
      endpoints: [`pod-0@10.244.250.${at}`, `${random.pick(['', '!'])}fd00:250::${at + 1}`],
      annotations: hostAnnotations(annotations()),
    }),
  );
  const ingresses = [0, 1, 2, 3, 4, 5].map((at) =>
    ingress(`${space}/in-${at}`, { [host()]: [app(), app()] }, { balancer: balancer(), annotations: annotations() }),
  );
  return [...services, ...ingresses];
}
