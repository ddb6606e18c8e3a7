import { z } from 'zod';
import { isWildcard } from '../../dns/hostname.ts';
import { readHostnames } from '../hostnames/host-annotations.ts';
import { capped, optionalList, optionalText } from '../kinds/fields.ts';
import type { Warn } from '../kinds/kind.ts';
import { type AllowedNamespaces, allowedNamespacesShape, readAllowedNamespaces } from './allowed-namespaces.ts';
import { conditionsShape, GATEWAY_GROUP, verdictOf } from './references.ts';

/** The Gateway API itself allows 64. */
const MAX_LISTENERS = 256;

/** This stands for the hostname of a listener or a route that has none, and so takes any. */
export const ANY_HOST = '';

/** These are the kinds of route that a listener of each protocol can carry. */
const ROUTES_BY_PROTOCOL = new Map([
  ['HTTP', ['HTTPRoute', 'GRPCRoute']],
  ['HTTPS', ['HTTPRoute', 'GRPCRoute']],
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
