import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { readsSource } from '../../config/exporter.ts';
import { isWildcard } from '../../dns/hostname.ts';
import { parentOf, tidyDomain } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { MAX_BACKENDS } from '../../snapshot/limits.ts';
import type { BackendReference } from '../hostnames/health.ts';
import { WEB_PORTS, webProbe } from '../hostnames/health.ts';
import {
  chosenHostnames,
  claimOf,
  type HostAnnotations,
  readHostAnnotations,
  readHostnames,
  readTargets,
} from '../hostnames/host-annotations.ts';
import { backendShape, backendsOfPath } from '../hostnames/ingress-backends.ts';
import { emitRoutedClaim } from '../hostnames/routed-claim.ts';
import { balancerShape, optionalList, optionalText, readShape } from './fields.ts';
import type { Kind, Warn } from './kind.ts';
import { ownNamespaceOf } from './kind.ts';

export interface Ingress {
  /** These are its addresses and load balancer hostnames. */
  inStatus: string[];
  /** These are the Services that it leads to. An Istio Gateway behind it has them as its way in. */
  services: string[];
  claims: Claims | undefined;
}

interface Claims {
  annotations: HostAnnotations;
  hosts: { hostname: string; backends: BackendReference[]; hasTls: boolean }[];
}

/** This came before `ingressClassName`, and is still in use. */
const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';

const ruleShape = z.object({
  host: optionalText,
  http: z.object({ paths: optionalList(z.object({ path: optionalText, backend: backendShape })) }).nullish(),
});
const specShape = z.object({
  ingressClassName: optionalText,
  defaultBackend: backendShape,
  rules: optionalList(ruleShape),
  tls: optionalList(z.object({ hosts: optionalList(optionalText) })),
});
const ingressShape = z.object({
  spec: specShape,
  status: z.object({ loadBalancer: balancerShape.nullish() }).nullish(),
});

type Spec = z.output<typeof specShape>;

export const INGRESS: Kind<Ingress> = {
  name: 'Ingress',
  group: 'networking.k8s.io',
  plural: 'ingresses',
  versions: ['v1'],
  namespaced: true,
  mayBeForbidden: true,
  requiredField: 'spec',
  source: { name: 'ingress' },
  // An Istio Gateway may take its addresses from an Ingress, even from one that claims nothing.
  isWanted: (config) => readsSource(config, 'ingress') || readsSource(config, 'istio'),
  trim: trimIngress,
  emitRelated(ingress, output, related) {
    if (!ingress.value.claims) return;
    const { annotations, hosts } = ingress.value.claims;
    const entrance = { inStatus: ingress.value.inStatus, targets: annotations.targets, ports: WEB_PORTS };
    for (const { hostname, backends, hasTls } of hosts) {
      const claim = { ...claimOf('Ingress', ingress, annotations, webProbe(hasTls)), oneLabel: true as const };
      emitRoutedClaim({ hostname, claim, entrance, backends }, output, related);
    }
  },
};

function trimIngress(object: KubeObject, warn: Warn, config: ExporterConfig): Ingress | undefined {
  const ingress = readShape(ingressShape, object, warn);
  if (!ingress) return undefined;
  const { spec, status } = ingress;
  const claims = readsSource(config, 'ingress') ? readClaims(object, spec, warn, config) : undefined;
  const inStatus = (status?.loadBalancer?.ingress ?? []).map(({ ip, hostname }) => ip || hostname);
  return { inStatus: readTargets(inStatus, claims ? warn : () => {}), services: servicesOf(object, spec), claims };
}

function servicesOf(object: KubeObject, { defaultBackend, rules }: Spec): string[] {
  const ofRules = (rules ?? []).flatMap(({ http }) => http?.paths ?? []).map(({ backend }) => backend);
  const names = [defaultBackend, ...ofRules].flatMap((backend) => backend?.service?.name ?? []);
  return unique(names)
    .slice(0, MAX_BACKENDS)
    .map((name) => `${ownNamespaceOf(object)}/${name}`);
}

function readClaims(object: KubeObject, spec: Spec, warn: Warn, config: ExporterConfig): Claims | undefined {
  const { ingressClasses } = config;
  const className = spec.ingressClassName || object.metadata.annotations?.[CLASS_ANNOTATION];
  if (ingressClasses.length > 0 && !ingressClasses.some((wanted) => wanted === className)) return undefined;
  const annotations = readHostAnnotations(object, warn, config, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;

  const backendsFor = backendFinder(object, spec, warn);
  const hasTls = tlsFinder(spec);
  const hosts = chosenHostnames(annotations, () => definedHostnames(spec, warn)).map((hostname) => ({
    hostname,
    backends: backendsFor(hostname),
    hasTls: hasTls(hostname),
  }));
  return hosts.length > 0 ? { annotations, hosts } : undefined;
}

function definedHostnames({ rules, tls }: Spec, warn: Warn): string[] {
  // A wildcard under `tls` says what the certificate covers, and not what the Ingress serves.
  const certified = (tls ?? []).flatMap(({ hosts }) => hosts ?? []).filter((host) => !isWildcard(host?.trim() ?? ''));
  return readHostnames([...(rules ?? []).map(({ host }) => host), ...certified], warn);
}

/** An entry under `tls` that lists no hosts covers them all. */
function tlsFinder({ tls }: Spec): (hostname: string) => boolean {
  const listed = (tls ?? []).flatMap(({ hosts }) => (hosts?.length ? hosts : ['']));
  const covered = new Set(listed.map((host) => tidyDomain(host?.trim() ?? '')));
  return (hostname) => ['', hostname, `*.${parentOf(hostname)}`].some((host) => covered.has(host));
}

/** A request goes by the rules for its host, else for a wildcard over it, else for every host, else to the default. */
function backendFinder(object: KubeObject, spec: Spec, warn: Warn): (hostname: string) => BackendReference[] {
  const withPaths = (spec.rules ?? []).filter(({ http }) => http?.paths?.length);
  const byHost = new Map<string, BackendReference[]>();
  for (const [host, own] of Map.groupBy(withPaths, ({ host }) => tidyDomain(host?.trim() ?? ''))) {
    const paths = own.flatMap(({ http }) => http?.paths ?? []);
    byHost.set(
      host,
      paths.flatMap(({ path, backend }) => backendsOfPath(object, path, backend, warn)),
    );
  }
  const fallback = byHost.get('') ?? backendsOfPath(object, '/', spec.defaultBackend, warn);
  return (hostname) => byHost.get(hostname) ?? byHost.get(`*.${parentOf(hostname)}`) ?? fallback;
}
