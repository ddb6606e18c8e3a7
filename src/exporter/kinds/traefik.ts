// Traefik's IngressRoutes, for HTTP and for TCP, and the TraefikServices that they may send their traffic through.

import { z } from 'zod';
import type { ExporterConfig } from '../../config/exporter.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { MAX_BACKENDS } from '../../snapshot/limits.ts';
import { ANY_HOST } from '../gateway/listeners.ts';
import type { ControllerService } from '../hostnames/controllers.ts';
import { TRAEFIK_SERVICES } from '../hostnames/controllers.ts';
import type { BackendReference } from '../hostnames/health.ts';
import { onSidePath, probeAmong, unfollowed, WEB_PORTS, webProbe } from '../hostnames/health.ts';
import type { HostAnnotations } from '../hostnames/host-annotations.ts';
import { chosenHostnames, claimOf, readHostAnnotations, readHostnames } from '../hostnames/host-annotations.ts';
import { emitRoutedClaim } from '../hostnames/routed-claim.ts';
import { MAX_RULE_TOKENS, readTraefikRule } from '../hostnames/traefik-rule.ts';
import { capped, optionalList, optionalText, quoted, readShape } from './fields.ts';
import type { Kind, Output, Related, Trimmed, Warn } from './kind.ts';
import { addOnTraits, ownNamespaceOf } from './kind.ts';

const MAX_ROUTES = 1024;
const MAX_HOSTNAMES = 1024;
/** A route that only redirects must still name a service, and names this one. */
const NO_SERVICE = 'noop@internal';

const TRAEFIK_KIND = { ...addOnTraits('traefik', 'traefik.io'), versions: ['v1alpha1'] };

const serviceShape = z.object({
  name: optionalText,
  namespace: optionalText,
  kind: optionalText,
  weight: z.number().nullish(),
});
type GivenService = z.output<typeof serviceShape>;
const servicesShape = z.object({ services: optionalList(serviceShape) });
const traefikServiceShape = z.object({
  spec: z.object({
    weighted: servicesShape.nullish(),
    highestRandomWeight: servicesShape.nullish(),
    mirroring: serviceShape.nullish(),
    failover: z.object({ service: serviceShape.nullish(), fallback: serviceShape.nullish() }).nullish(),
  }),
});
const routeShape = servicesShape.extend({ match: z.string() });
const ingressRouteShape = z.object({
  spec: z.object({
    entryPoints: optionalList(z.string()),
    routes: optionalList(routeShape),
    tls: z.object({}).nullish(),
  }),
});

/** This is a backend, or else the key of a TraefikService that has the backends. */
interface Destination extends BackendReference {
  through?: string;
}

interface IngressRoute {
  annotations: HostAnnotations;
  entryPoints: string[];
  hasTls: boolean;
  hosts: { hostname: string; destinations: Destination[] }[];
}

/** A TraefikService emits nothing itself. Mirrors get only copies of requests, so they are not among its backends. */
const TRAEFIK_SERVICE: Kind<Destination[]> = {
  ...TRAEFIK_KIND,
  name: 'TraefikService',
  plural: 'traefikservices',
  trim(object, warn) {
    const spec = readShape(traefikServiceShape, object, warn)?.spec;
    if (!spec) return undefined;
    const { weighted, highestRandomWeight, mirroring, failover } = spec;
    const single = [mirroring, failover?.service, failover?.fallback].flatMap((service) => service ?? []);
    const services = [...(weighted?.services ?? []), ...(highestRandomWeight?.services ?? []), ...single];
    return destinationsOf(services, ownNamespaceOf(object));
  },
};

export const TRAEFIK_KINDS: readonly Kind[] = [
  TRAEFIK_SERVICE,
  routeKind('IngressRoute'),
  routeKind('IngressRouteTCP'),
];

function routeKind(name: string): Kind<IngressRoute> {
  return {
    ...TRAEFIK_KIND,
    name,
    plural: `${name.toLowerCase()}s`,
    source: { name: 'traefik', needs: [TRAEFIK_SERVICE] },
    trim: trimIngressRoute,
    emitRelated: (route, output, related) => emitIngressRoute(name, route, output, related),
  };
}

function destinationsOf(services: GivenService[], ownNamespace: string): Destination[] {
  return services
    .filter(({ name }) => name !== NO_SERVICE)
    .map(({ name, namespace, kind, weight }) => {
      if (weight === 0) return { isWeightless: true };
      // A name with an @ belongs to another of Traefik's providers, such as a file.
      if (!name || name.includes('@')) return {};
      const key = `${namespace || ownNamespace}/${name}`;
      return kind === TRAEFIK_SERVICE.name ? { through: key } : { service: key };
    });
}

function trimIngressRoute(object: KubeObject, warn: Warn, config: ExporterConfig): IngressRoute | undefined {
  const annotations = readHostAnnotations(object, warn, config, 'ingress-hostname-source');
  if (annotations === 'ignored') return undefined;
  const spec = readShape(ingressRouteShape, object, warn)?.spec;
  if (!spec) return undefined;

  const byHost = destinationsByHost(
    capped(spec.routes ?? [], MAX_ROUTES, 'routes', warn),
    ownNamespaceOf(object),
    warn,
  );
  const hostnames = chosenHostnames(annotations, () => readHostnames([...byHost.keys()], warn));
  const hosts = capped(hostnames, MAX_HOSTNAMES, 'hostnames', warn).map((hostname) => ({
    hostname,
    // An annotated name that no rule spells out is served by a pattern, or is an alias of the names that are.
    destinations: byHost.get(hostname) ?? byHost.get(ANY_HOST) ?? [...byHost.values()][0] ?? [],
  }));
  if (hosts.length === 0) return undefined;
  return { annotations, entryPoints: spec.entryPoints ?? [], hasTls: Boolean(spec.tls), hosts };
}

function destinationsByHost(
  routes: z.output<typeof routeShape>[],
  namespace: string,
  warn: Warn,
): Map<string, Destination[]> {
  const byHost = new Map<string, Destination[]>();
  for (const { match, services } of routes) {
    const hosts = readTraefikRule(match);
    if (!hosts) warn(`the rule ${quoted(match)} is malformed, or has over ${MAX_RULE_TOKENS} parts, and is left out`);
    const destinations = destinationsOf(capped(services ?? [], MAX_BACKENDS, 'backends', warn), namespace);
    for (const [host, takesRoot] of hosts ?? []) {
      const added = takesRoot ? destinations : destinations.map(onSidePath);
      byHost.set(host, [...(byHost.get(host) ?? []), ...added]);
    }
  }
  return byHost;
}

function emitIngressRoute(kindName: string, route: Trimmed<IngressRoute>, output: Output, related: Related): void {
  const { annotations, hosts, hasTls } = route.value;
  const balancer = balancerFor(annotations, related, output.warn);
  const knownPorts = portsOf(route.value, balancer);
  const isWeb = kindName === 'IngressRoute';
  const ports = isWeb && knownPorts.length === 0 ? WEB_PORTS : knownPorts;
  const entrance = { inStatus: balancer?.inStatus ?? [], targets: annotations.targets, ports };
  const probe = isWeb ? (probeAmong(knownPorts) ?? webProbe(hasTls)) : undefined;
  const claim = { ...claimOf(kindName, route, annotations, probe), oneLabel: true as const };
  for (const { hostname, destinations } of hosts) {
    const backends = backendsBehind(destinations, related, output.warn);
    emitRoutedClaim({ hostname, claim, entrance, backends }, output, related);
  }
}

/** Nothing says which of several Traefiks serves a route, and a guess would be a wrong answer. */
function balancerFor(
  { targets }: HostAnnotations,
  related: Related,
  warn: Output['warn'],
): ControllerService | undefined {
  const services = related.ask(TRAEFIK_SERVICES, '');
  if (services.length === 1) return services[0];
  const found =
    services.length === 0 ? 'the exporter sees no LoadBalancer Service' : 'there are several LoadBalancer Services';
  if (!targets)
    warn(`${found} with the label app.kubernetes.io/name=traefik, so it has no address: add a target annotation`);
  return undefined;
}

/** Traefik's chart names each port of its Service after an entry point. */
function portsOf({ entryPoints }: IngressRoute, balancer: ControllerService | undefined): string[] {
  const named = (balancer?.ports ?? []).filter(([name, protocol]) => protocol === 'tcp' && entryPoints.includes(name));
  return named.map(([, , port]) => `tcp/${port}`);
}

/** Follows each TraefikService once for the root and once for other paths, so that a loop among them ends. */
function backendsBehind(destinations: Destination[], related: Related, warn: Output['warn']): BackendReference[] {
  const backends: BackendReference[] = [];
  const followed = new Set<string>();
  const pending = [...destinations];
  for (const destination of pending) {
    const { through, role } = destination;
    if (through === undefined) backends.push(destination);
    else if (!followed.has(`${role} ${through}`)) {
      followed.add(`${role} ${through}`);
      const inner = related.get(TRAEFIK_SERVICE, through) ?? [unfollowed(TRAEFIK_SERVICE, through, related, warn)];
      pending.push(...(role === 'side' ? inner.map(onSidePath) : inner));
    }
  }
  return backends;
}
