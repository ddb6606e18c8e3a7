import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { parentOf, tidyDomain } from '../../dns/name.ts';
import { emitClaim } from '../hostnames/claim.ts';
import { faultOf } from '../hostnames/health.ts';
import {
  claimOf,
  type HostAnnotations,
  readHostAnnotations,
  readHostnames,
  readTargets,
} from '../hostnames/host-annotations.ts';
import { balancerShape, optionalList, optionalText, readShape } from './fields.ts';
import type { Kind, KubeObject, Warn } from './kind.ts';

export interface Ingress {
  annotations: HostAnnotations;
  /** These are its addresses and load balancer hostnames. */
  values: string[];
  /** Each hostname comes with the names of the Services that take its traffic. */
  hosts: { hostname: string; services: string[] }[];
}

/** This came before `ingressClassName`, and is still in use. */
const CLASS_ANNOTATION = 'kubernetes.io/ingress.class';

const backendShape = z.object({ service: z.object({ name: optionalText }).nullish() }).nullish();
const ruleShape = z.object({
  host: optionalText,
  http: z.object({ paths: optionalList(z.object({ backend: backendShape })) }).nullish(),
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
  isWanted: ({ sources }) => sources.includes('ingress'),
  trim: trimIngress,

  emitRelated(ingress, output, related) {
    const { annotations, values, hosts } = ingress.value;
    const claim = claimOf('Ingress', ingress, annotations);
    for (const { hostname, services } of hosts) {
      const backends = services.map((name) => `${ingress.namespace}/${name}`);
      const fault = faultOf({ backends, values, health: annotations.health }, related);
      emitClaim(output, hostname, { ...claim, values, fault, oneLabel: true });
    }
  },
};

function trimIngress(object: KubeObject, warn: Warn, { ingressClasses }: ExporterConfig): Ingress | undefined {
  const ingress = readShape(ingressShape, object, warn);
  if (!ingress) return undefined;
  const { spec, status } = ingress;
  const className = spec.ingressClassName || object.metadata.annotations?.[CLASS_ANNOTATION];
  if (ingressClasses.length > 0 && !ingressClasses.some((wanted) => wanted === className)) return undefined;
  const annotations = readHostAnnotations(object, warn, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;

  const servicesFor = serviceFinder(spec);
  const hosts = hostnamesOf(spec, annotations, warn).map((hostname) => ({ hostname, services: servicesFor(hostname) }));
  if (hosts.length === 0) return undefined;
  const inStatus = (status?.loadBalancer?.ingress ?? []).map(({ ip, hostname }) => ip || hostname);
  return { annotations, values: annotations.targets ?? readTargets(inStatus, warn), hosts };
}

function hostnamesOf({ rules, tls }: Spec, { hostnames = [], nameSource }: HostAnnotations, warn: Warn): string[] {
  if (nameSource === 'annotation-only') return hostnames;
  const defined = [...(rules ?? []).map(({ host }) => host), ...(tls ?? []).flatMap(({ hosts }) => hosts ?? [])];
  return readHostnames(nameSource === 'defined-hosts-only' ? defined : [...defined, ...hostnames], warn);
}

/** A request goes by the rules for its host, else for a wildcard over it, else for every host, else to the default. */
function serviceFinder({ rules, defaultBackend }: Spec): (hostname: string) => string[] {
  const withPaths = (rules ?? []).filter(({ http }) => http?.paths?.length);
  const servicesByHost = new Map<string, string[]>();
  for (const [host, own] of Map.groupBy(withPaths, ({ host }) => tidyDomain(host?.trim() ?? ''))) {
    const paths = own.flatMap(({ http }) => http?.paths ?? []);
    servicesByHost.set(host, serviceNames(paths.map(({ backend }) => backend)));
  }
  const fallback = servicesByHost.get('') ?? serviceNames([defaultBackend]);
  return (hostname) => servicesByHost.get(hostname) ?? servicesByHost.get(`*.${parentOf(hostname)}`) ?? fallback;
}

function serviceNames(backends: z.output<typeof backendShape>[]): string[] {
  return unique(backends.flatMap((backend) => backend?.service?.name || [])).sort();
}
