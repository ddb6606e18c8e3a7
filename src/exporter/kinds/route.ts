import { z } from 'zod';
import { unique } from '../../base/lists.ts';
import { allowsNamespace } from '../gateway/allowed-namespaces.ts';
import { GATEWAY_API_KIND, ownNamespaceOf } from '../gateway/gateway-kind.ts';
import { ANY_HOST, intersection, type Listener } from '../gateway/listeners.ts';
import { findParent } from '../gateway/parents.ts';
import type { ParentReference } from '../gateway/references.ts';
import {
  agreedParents,
  conditionsShape,
  readParentReference,
  referenceShape,
  verdictOf,
} from '../gateway/references.ts';
import { emitClaim } from '../hostnames/claim.ts';
import { faultOf } from '../hostnames/health.ts';
import { claimOf, type HostAnnotations, readHostAnnotations, readHostnames } from '../hostnames/host-annotations.ts';
import { capped, optionalList, optionalText, readShape } from './fields.ts';
import type { Kind, KubeObject, Output, Related, Trimmed, Warn } from './kind.ts';

// Each of a route's hostnames is compared with each listener of each parent, so these limits bound the work.
const MAX_ROUTE_HOSTNAMES = 1024;
/** The Gateway API itself allows 32. */
const MAX_ROUTE_PARENTS = 64;

const backendShape = z.object({
  group: optionalText,
  kind: optionalText,
  namespace: optionalText,
  name: z.string(),
  weight: z.number().nullish(),
});

const routeShape = z.object({
  spec: z.object({
    parentRefs: optionalList(referenceShape),
    hostnames: optionalList(z.string()),
    rules: optionalList(z.object({ backendRefs: optionalList(backendShape) })),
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
  /** These are Services, each as `<namespace>/<name>`. */
  backends: string[];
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
    trim: trimRoute,
    emitRelated: (route, output, related) => emitRoute(name, route, output, related),
  };
}

function trimRoute(object: KubeObject, warn: Warn): Route | undefined {
  const annotations = readHostAnnotations(object, warn, 'gateway-hostname-source');
  if (annotations === 'ignored') return undefined;
  const given = readShape(routeShape, object, warn);
  if (!given) return undefined;
  const namespace = ownNamespaceOf(object);
  return {
    annotations,
    hostnames: capped(hostnamesOf(given, annotations, warn), MAX_ROUTE_HOSTNAMES, 'hostnames', warn),
    parents: capped(parentsOf(given, namespace), MAX_ROUTE_PARENTS, 'parents', warn),
    backends: backendsOf(given, namespace),
  };
}

function hostnamesOf({ spec }: GivenRoute, { hostnames = [], nameSource }: HostAnnotations, warn: Warn): string[] {
  if (nameSource === 'annotation-only') return hostnames;
  const defined = spec.hostnames?.length ? readHostnames(spec.hostnames, warn) : [ANY_HOST];
  return nameSource === 'defined-hosts-only' ? defined : unique([...defined, ...hostnames]);
}

function parentsOf({ spec, status }: GivenRoute, namespace: string): ParentReference[] {
  const wanted = (spec.parentRefs ?? []).map((reference) => readParentReference(reference, namespace));
  const accepted = (status?.parents ?? [])
    .filter(({ conditions }) => verdictOf(conditions) === 'accepted')
    .map(({ parentRef }) => readParentReference(parentRef, namespace));
  return agreedParents(wanted, accepted);
}

function backendsOf({ spec }: GivenRoute, ownNamespace: string): string[] {
  const backends = (spec.rules ?? []).flatMap(({ backendRefs }) => backendRefs ?? []);
  const services = backends.filter(({ group, kind }) => !group && (kind ?? 'Service') === 'Service');
  const inUse = services.filter(({ weight }) => weight !== 0);
  return unique(inUse.map(({ namespace, name }) => `${namespace || ownNamespace}/${name}`));
}

/** Each set of addresses makes its own claim, so that a Gateway that is down does not take the others with it. */
function emitRoute(kindName: string, route: Trimmed<Route>, output: Output, related: Related): void {
  const { annotations, backends } = route.value;
  const attachments = attachmentsOf(kindName, route, related, output.warn);
  for (const alike of Map.groupBy(attachments, ({ values }) => values.join()).values()) {
    const values = alike[0]?.values ?? [];
    const fault = faultOf({ backends, values, health: annotations.health }, related);
    for (const hostname of unique(alike.flatMap(({ hostnames }) => hostnames))) {
      emitClaim(output, hostname, { ...claimOf(kindName, route, annotations), values, fault });
    }
  }
}

/** The hostnames that a route has through one parent, and the addresses that they lead to. */
interface Attachment {
  hostnames: string[];
  values: string[];
}

function attachmentsOf(kindName: string, route: Trimmed<Route>, related: Related, warn: Warn): Attachment[] {
  const { annotations, hostnames, parents } = route.value;
  // What a listener allows is checked again, because the route's status may be out of date.
  const allowsRoute = ({ routeKinds, routeNamespaces }: Listener): boolean =>
    routeKinds.includes(kindName) && allowsNamespace(routeNamespaces, route.namespace, related);

  return parents.flatMap((reference) => {
    const parent = findParent(reference, related, warn);
    if (!parent) return [];
    const listeners = parent.listeners.filter((listener) => isSelected(listener, reference) && allowsRoute(listener));
    const shared = listeners.flatMap((listener) =>
      hostnames.flatMap((own) => intersection(own, listener.hostname) ?? []),
    );
    return { hostnames: unique(shared), values: annotations.targets ?? parent.addresses };
  });
}

function isSelected(listener: Listener, { section, port }: ParentReference): boolean {
  return (section === undefined || section === listener.name) && (port === undefined || port === listener.port);
}
