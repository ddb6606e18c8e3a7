import { z } from 'zod';
import type { Labels } from '../../config/exporter.ts';
import { isWildcard } from '../../dns/hostname.ts';
import { readHostnames } from '../hostnames/host-annotations.ts';
import { capped, optionalList, optionalText } from '../kinds/fields.ts';
import type { Related, Warn } from '../kinds/kind.ts';
import { NAMESPACE } from '../kinds/namespace.ts';
import { conditionsShape, GATEWAY_GROUP, verdictOf } from './references.ts';

const expressionShape = z.object({
  key: z.string(),
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: optionalList(z.string()),
});
type Expression = z.output<typeof expressionShape>;

const selectorShape = z.object({
  matchLabels: z.record(z.string(), z.string()).nullish(),
  matchExpressions: optionalList(expressionShape),
});
type Selector = z.output<typeof selectorShape>;

export const allowedNamespacesShape = z.object({ from: optionalText, selector: selectorShape.nullish() }).nullish();

/** The namespaces whose routes may attach to a listener, or whose ListenerSets may attach to a Gateway. */
export type AllowedNamespaces = 'all' | 'none' | { only: string } | { selector: Selector };

export function readAllowedNamespaces(
  given: z.output<typeof allowedNamespacesShape>,
  byDefault: 'Same' | 'None',
  ownNamespace: string,
): AllowedNamespaces {
  const from = given?.from || byDefault;
  if (from === 'All') return 'all';
  if (from === 'Same') return { only: ownNamespace };
  return from === 'Selector' && given?.selector ? { selector: given.selector } : 'none';
}

/** This is asked only about an object that a controller has accepted. Where labels are unknown, its word stands. */
export function allowsNamespace(allowed: AllowedNamespaces, namespace: string, related: Related): boolean {
  if (typeof allowed === 'string') return allowed === 'all';
  if ('only' in allowed) return allowed.only === namespace;
  const labels = related.get(NAMESPACE, namespace)?.labels;
  return labels === undefined || matches(allowed.selector, labels);
}

function matches({ matchLabels, matchExpressions }: Selector, labels: Labels): boolean {
  const hasLabels = Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === value);
  return hasLabels && (matchExpressions ?? []).every((expression) => holds(expression, labels));
}

function holds({ key, operator, values }: Expression, labels: Labels): boolean {
  if (operator === 'Exists') return Object.hasOwn(labels, key);
  if (operator === 'DoesNotExist') return !Object.hasOwn(labels, key);
  const isListed = (values ?? []).some((value) => labels[key] === value);
  return operator === 'In' ? isListed : !isListed;
}

/** The Gateway API itself allows 64. */
const MAX_LISTENERS = 256;

/** This stands for the hostname of a listener or a route that has none, and so takes any. */
export const ANY_HOST = '';

export const WEB_ROUTES = ['HTTPRoute', 'GRPCRoute'];

/** These are the kinds of route that a listener of each protocol can carry. */
const ROUTES_BY_PROTOCOL = new Map([
  ['HTTP', WEB_ROUTES],
  ['HTTPS', WEB_ROUTES],
  ['TLS', ['TLSRoute', 'TCPRoute']],
  ['TCP', ['TCPRoute']],
  ['UDP', ['UDPRoute']],
]);

const listenerShape = z.object({
  name: optionalText,
  hostname: optionalText,
  port: z.number().nullish(),
  protocol: z.string(),
  allowedRoutes: z
    .object({
      namespaces: allowedNamespacesShape,
      kinds: optionalList(z.object({ group: optionalText, kind: z.string() })),
    })
    .nullish(),
});
type GivenListener = z.output<typeof listenerShape>;

export const listenersShape = optionalList(listenerShape);
export const listenerStatusesShape = optionalList(z.object({ name: optionalText, conditions: conditionsShape }));

export interface Listener {
  name: string;
  port: number | undefined;
  transport: 'tcp' | 'udp';
  hostname: string;
  routeKinds: string[];
  routeNamespaces: AllowedNamespaces;
  verdict: ReturnType<typeof verdictOf>;
}

export function readListeners(
  given: z.output<typeof listenersShape>,
  statuses: z.output<typeof listenerStatusesShape>,
  ownNamespace: string,
  warn: Warn,
): Listener[] {
  return capped(given ?? [], MAX_LISTENERS, 'listeners', warn).flatMap((listener) => {
    // A listener whose hostname is bad is left out, since with no hostname it would take every route's.
    const [hostname] = listener.hostname ? readHostnames([listener.hostname], warn) : [ANY_HOST];
    if (hostname === undefined) return [];
    return {
      name: listener.name ?? '',
      port: listener.port ?? undefined,
      transport: listener.protocol === 'UDP' ? 'udp' : 'tcp',
      hostname,
      routeKinds: routeKindsOf(listener),
      routeNamespaces: readAllowedNamespaces(listener.allowedRoutes?.namespaces, 'Same', ownNamespace),
      verdict: verdictOf(statuses?.find(({ name }) => name === listener.name)?.conditions),
    };
  });
}

function routeKindsOf({ protocol, allowedRoutes }: GivenListener): string[] {
  const possible = ROUTES_BY_PROTOCOL.get(protocol) ?? [];
  const listed = allowedRoutes?.kinds ?? [];
  if (listed.length === 0) return possible;
  const standard = listed.filter(({ group }) => (group ?? GATEWAY_GROUP) === GATEWAY_GROUP);
  return possible.filter((name) => standard.some(({ kind }) => kind === name));
}

/** Gives the more specific of two hostnames if one covers the other. Two sides with no hostname give no name. */
export function intersection(a: string, b: string): string | undefined {
  if (covers(a, b)) return b === ANY_HOST ? undefined : b;
  return covers(b, a) ? a : undefined;
}

/** A wildcard stands for one or more labels, so it covers longer wildcards too, but not its own parent. */
function covers(pattern: string, hostname: string): boolean {
  if (pattern === ANY_HOST || pattern === hostname) return true;
  return isWildcard(pattern) && hostname.endsWith(pattern.slice('*'.length));
}
