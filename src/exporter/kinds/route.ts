import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { isWildcard } from '../../dns/hostname.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import type { Obstacle } from '../../snapshot/families/hostnames.ts';
import { ANY_HOST, allowsNamespace, intersection, type Listener, WEB_ROUTES } from '../gateway/listeners.ts';
import { findParent, type Parent } from '../gateway/parents.ts';
import {
  agreedParents,
  conditionOf,
  conditionsShape,
  GATEWAY_API_KIND,
  type ParentReference,
  readParentReference,
  referenceShape,
  verdictOf,
} from '../gateway/references.ts';
import { backendsOfRules, onlyRedirects, rulesShape } from '../gateway/rules.ts';
import { emitClaim } from '../hostnames/claim.ts';
import {
  addressesOf,
  type BackendReference,
  isMissing,
  judgedBackends,
  probeAmong,
  wayInObstacle,
  weightObstacle,
} from '../hostnames/health.ts';
import {
  chosenHostnames,
  claimOf,
  type HostAnnotations,
  readHostAnnotations,
  readHostnames,
} from '../hostnames/host-annotations.ts';
import { capped, optionalList, optionalText, readShape } from './fields.ts';
import { GATEWAY } from './gateway.ts';
import { type Kind, type Output, ownNamespaceOf, type Related, type Trimmed, type Warn } from './kind.ts';
import { EXPERIMENTAL_LISTENER_SET, LISTENER_SET } from './listener-set.ts';
import { NAMESPACE } from './namespace.ts';

// Each of a route's hostnames is compared with each listener of each parent, so these limits bound the work.
const MAX_ROUTE_HOSTNAMES = 1024;
/** The Gateway API itself allows 32. */
const MAX_ROUTE_PARENTS = 64;

const routeShape = z.object({
  spec: z.object({
    parentRefs: optionalList(referenceShape),
    hostnames: optionalList(z.string()),
    useDefaultGateways: optionalText,
    rules: rulesShape,
  }),
  status: z
    .object({ parents: optionalList(z.object({ parentRef: referenceShape, conditions: conditionsShape })) })
    .nullish(),
});
type GivenRoute = z.output<typeof routeShape>;

interface Route {
  annotations: HostAnnotations;
  /** This has `ANY_HOST` if the route takes its listeners' hostnames. */
  hostnames: string[];
  parents: ParentReference[];
  usesDefaultGateways: boolean;
  backends: BackendReference[];
  onlyRedirects: boolean;
}

/** The five kinds of route differ only in the listeners that carry them. */
export const ROUTES: readonly Kind<Route>[] = [
  routeKind('HTTPRoute', ['v1', 'v1beta1']),
  routeKind('GRPCRoute', ['v1', 'v1alpha2']),
  routeKind('TLSRoute', ['v1', 'v1alpha3', 'v1alpha2']),
  routeKind('TCPRoute', ['v1', 'v1alpha2']),
  routeKind('UDPRoute', ['v1', 'v1alpha2']),
];

function routeKind(name: string, versions: string[]): Kind<Route> {
  return {
    ...GATEWAY_API_KIND,
    name,
    plural: `${name.toLowerCase()}s`,
    versions,
    // A listener may choose its routes by the labels of their Namespaces.
    source: { name: 'gateway', needs: [GATEWAY, LISTENER_SET, EXPERIMENTAL_LISTENER_SET, NAMESPACE] },
    trim: trimRoute,
    emitRelated: (route, output, related) => emitRoute(name, route, output, related),
  };
}

function trimRoute(object: KubeObject, warn: Warn, config: ExporterConfig): Route | undefined {
  const annotations = readHostAnnotations(object, warn, config, 'gateway-hostname-source');
  if (annotations === 'ignored') return undefined;
  const given = readShape(routeShape, object, warn);
  if (!given) return undefined;
  const namespace = ownNamespaceOf(object);
  return {
    annotations,
    hostnames: capped(hostnamesOf(given, annotations, warn), MAX_ROUTE_HOSTNAMES, 'hostnames', warn),
    parents: capped(parentsOf(given, namespace), MAX_ROUTE_PARENTS, 'parents', warn),
    usesDefaultGateways: given.spec.useDefaultGateways === 'All',
    backends: backendsOfRules(given.spec.rules ?? [], namespace),
    onlyRedirects: onlyRedirects(given.spec.rules ?? []),
  };
}

function hostnamesOf({ spec }: GivenRoute, annotations: HostAnnotations, warn: Warn): string[] {
  return chosenHostnames(annotations, () =>
    spec.hostnames?.length ? readHostnames(spec.hostnames, warn) : [ANY_HOST],
  );
}

function parentsOf({ spec, status }: GivenRoute, namespace: string): ParentReference[] {
  const wanted = (spec.parentRefs ?? []).map((reference) => readParentReference(reference, namespace));
  const accepted = (status?.parents ?? [])
    .filter(({ conditions }) => verdictOf(conditions) === 'accepted')
    .map(({ parentRef, conditions }) => ({
      ...readParentReference(parentRef, namespace),
      ...(conditionOf(conditions, 'ResolvedRefs') === false && { isUnresolved: true as const }),
    }));
  // Only its status says which of the default Gateways have taken a route.
  const unnamed = accepted.filter(
    ({ key }) => spec.useDefaultGateways === 'All' && !wanted.some((own) => own.key === key),
  );
  return [...agreedParents(wanted, accepted), ...unnamed.map((parent) => ({ ...parent, isByDefault: true as const }))];
}

/** The listeners of one parent that carry a route. */
interface Attachment {
  reference: ParentReference;
  parent: Parent;
  listeners: Listener[];
}

/** Each parent makes a claim of its own, so that a Gateway that is down does not take the others with it. */
function emitRoute(kindName: string, route: Trimmed<Route>, output: Output, related: Related): void {
  const { annotations, usesDefaultGateways } = route.value;
  const attachments = attachmentsOf(kindName, route, related, output.warn);
  if (usesDefaultGateways && attachments.length === 0) {
    output.warn(
      'it has useDefaultGateways, but no Gateway with defaultScope: All has accepted it, so it claims nothing',
    );
  }

  for (const alike of Map.groupBy(attachments, ({ reference }) => `${reference.kind} ${reference.key}`).values()) {
    const { parent } = alike[0] as Attachment;
    const isUnresolved = alike.every(({ reference }) => reference.isUnresolved);
    const suspects = isUnresolved ? harmlessSuspects(route, related) : [];
    const backends = judgedBackends(route.value.backends, related, output.warn, soleOf(suspects));
    const obstacle = routeObstacle(route.value, parent, isUnresolved && suspects.length === 0);
    const listeners = alike.flatMap((attachment) => attachment.listeners);

    for (const [hostname, ports] of portsByHostname(route.value, listeners)) {
      const entrance = { inStatus: parent.inStatus, targets: annotations.targets ?? parent.targets, ports };
      const health = { backends, obstacle: obstacle ?? wayInObstacle(entrance, related) };
      const claim = claimOf(
        kindName,
        route,
        annotations,
        WEB_ROUTES.includes(kindName) ? probeAmong(ports) : undefined,
      );
      for (const addresses of addressesOf(entrance, related)) {
        emitClaim(output, hostname, { ...claim, ...addresses, ...health });
      }
    }
  }
}

function routeObstacle({ backends }: Route, { isUnprogrammed }: Parent, isUnresolved: boolean): Obstacle | undefined {
  if (isUnprogrammed) return { kind: 'unprogrammed' };
  return isUnresolved ? { kind: 'unresolved' } : weightObstacle(backends);
}

/** Gives the backends that could explain `ResolvedRefs=False`, and whose failure would leave the root working. */
function harmlessSuspects({ namespace, value }: Trimmed<Route>, related: Related): BackendReference[] {
  const isForeign = ({ service }: BackendReference): boolean => !service?.startsWith(`${namespace}/`);
  return value.backends
    .filter(({ role, isWeightless }) => role === 'side' || isWeightless)
    .filter((backend) => isForeign(backend) || isMissing(backend, related));
}

function soleOf(suspects: BackendReference[]): BackendReference | undefined {
  return unique(suspects.map(({ service }) => service)).length === 1 ? suspects[0] : undefined;
}

function attachmentsOf(kindName: string, route: Trimmed<Route>, related: Related, warn: Output['warn']): Attachment[] {
  // What a listener allows is checked again, because the route's status may be out of date.
  const allowsRoute = ({ routeKinds, routeNamespaces }: Listener): boolean =>
    routeKinds.includes(kindName) && allowsNamespace(routeNamespaces, route.namespace, related);
  return route.value.parents.flatMap((reference) => {
    const parent = findParent(reference, related, warn);
    if (!parent || (reference.isByDefault && !parent.isDefault)) return [];
    const listeners = parent.listeners.filter((listener) => isSelected(listener, reference) && allowsRoute(listener));
    return { reference, parent, listeners };
  });
}

/** Gives the hostnames that a route has through some listeners, each with the ports that it is served on. */
function portsByHostname({ hostnames, onlyRedirects }: Route, listeners: Listener[]): Map<string, string[]> {
  const ports = new Map<string, string[]>();
  for (const listener of listeners) {
    for (const hostname of hostnames.flatMap((own) => intersection(own, listener.hostname) ?? [])) {
      // A route that sends every host to HTTPS does not mean to take the names that its listener could have.
      if (onlyRedirects && isWildcard(hostname) && !hostnames.includes(hostname)) continue;
      ports.set(hostname, unique([...(ports.get(hostname) ?? []), `${listener.transport}/${listener.port}`]));
    }
  }
  return ports;
}

function isSelected(listener: Listener, { section, port }: ParentReference): boolean {
  return (section === undefined || section === listener.name) && (port === undefined || port === listener.port);
}
