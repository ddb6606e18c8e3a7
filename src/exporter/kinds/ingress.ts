import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import { isWildcard } from '../../dns/hostname.ts';
import { parentOf, tidyDomain } from '../../dns/name.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { emitClaim } from '../hostnames/claim.ts';
import type { BackendReference } from '../hostnames/health.ts';
import {
  addressesOf,
  judgedBackends,
  WEB_PORTS,
  wayInObstacle,
  webProbe,
  weightObstacle,
} from '../hostnames/health.ts';
import {
  claimOf,
  type HostAnnotations,
  readHostAnnotations,
  readHostnames,
  readTargets,
} from '../hostnames/host-annotations.ts';
import { backendShape, backendsOfPath } from '../hostnames/ingress-backends.ts';
import { balancerShape, optionalList, optionalText, readShape } from './fields.ts';
import type { Kind, Warn } from './kind.ts';

export interface Ingress {
  annotations: HostAnnotations;
  /** These are its addresses and load balancer hostnames. */
  inStatus: string[];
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
  trim: trimIngress,

  emitRelated(ingress, output, related) {
    const { annotations, inStatus, hosts } = ingress.value;
    const entrance = { inStatus, targets: annotations.targets, ports: WEB_PORTS };
    const wayIn = wayInObstacle(entrance, related);
    for (const addresses of addressesOf(entrance, related)) {
      for (const host of hosts) {
        const claim = {
          ...claimOf('Ingress', ingress, annotations, webProbe(host.hasTls)),
          ...addresses,
          oneLabel: true as const,
        };
        const backends = judgedBackends(host.backends, related, output.warn);
        emitClaim(output, host.hostname, { ...claim, backends, obstacle: weightObstacle(host.backends) ?? wayIn });
      }
    }
  },
};

function trimIngress(object: KubeObject, warn: Warn, config: ExporterConfig): Ingress | undefined {
  const { ingressClasses } = config;
  const ingress = readShape(ingressShape, object, warn);
  if (!ingress) return undefined;
  const { spec, status } = ingress;
  const className = spec.ingressClassName || object.metadata.annotations?.[CLASS_ANNOTATION];
  if (ingressClasses.length > 0 && !ingressClasses.some((wanted) => wanted === className)) return undefined;
  const annotations = readHostAnnotations(object, warn, config, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;

  const backendsFor = backendFinder(object, spec, warn);
  const hasTls = tlsFinder(spec);
  const hosts = hostnamesOf(spec, annotations, warn).map((hostname) => ({
    hostname,
    backends: backendsFor(hostname),
    hasTls: hasTls(hostname),
  }));
  if (hosts.length === 0) return undefined;
  const inStatus = (status?.loadBalancer?.ingress ?? []).map(({ ip, hostname }) => ip || hostname);
  return { annotations, inStatus: readTargets(inStatus, warn), hosts };
}

function hostnamesOf({ rules, tls }: Spec, { hostnames = [], nameSource }: HostAnnotations, warn: Warn): string[] {
  if (nameSource === 'annotation-only') return hostnames;
  // A wildcard under `tls` says what the certificate covers, and not what the Ingress serves.
  const certified = (tls ?? []).flatMap(({ hosts }) => hosts ?? []).filter((host) => !isWildcard(host?.trim() ?? ''));
  const defined = [...(rules ?? []).map(({ host }) => host), ...certified];
  return readHostnames(nameSource === 'defined-hosts-only' ? defined : [...defined, ...hostnames], warn);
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
