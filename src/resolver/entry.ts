import { unique } from '../base/lists.ts';
import { Ede, Rcode } from '../dns/codes.ts';
import type { ExtendedError } from '../dns/reply.ts';
import type { PortName } from '../fleet/names.ts';
import { addressOf, type EndpointsRow, endpointLabel, type Port } from '../snapshot/rows.ts';

/** One SRV record to be: a port, and the name that serves it. */
export interface PortTarget {
  port: Port;
  target: string;
  /** The target's addresses, for the additional section. */
  addresses: string[];
}

export interface Records {
  kind: 'records';
  ttl: number;
  addresses?: string[];
  /** This is set if the addresses are private to the network of the cluster in whose zone the name lies. */
  reach?: 'clusterIps' | 'pods';
  /** Load balancers whose addresses must be looked up and merged with `addresses`. */
  hostnames?: string[];
  /** This is a function because a large service has many ports, and few queries want them. */
  ports?: () => PortTarget[];
  pointers?: string[];
  texts?: string[];
  /** Records of one type, already in their form on the wire. */
  written?: { type: number; data: Uint8Array[] };
}

/**
 * What a name is, which never depends on the type that was asked for. An `empty` name exists but has no records,
 * an `absent` one does not exist, and an `outside` one is not ours to answer. Only at a hostname is the entry
 * narrowed by type afterwards, as `overlay.ts` describes.
 */
export type Entry =
  | Records
  | { kind: 'alias'; target: string; ttl: number }
  | { kind: 'empty'; cause: string }
  | { kind: 'absent'; cause: string }
  | { kind: 'outside'; cause?: string }
  | { kind: 'failure'; rcode: number; error: ExtendedError };

export const OUTSIDE: Entry = { kind: 'outside' };
export const PARENT: Entry = { kind: 'empty', cause: 'the name only has names below it' };
export const NO_SUCH_SHAPE: Entry = { kind: 'absent', cause: 'no name in this zone has that shape' };
export const OUT_OF_SCOPE: Entry = {
  kind: 'failure',
  rcode: Rcode.REFUSED,
  error: { code: Ede.PROHIBITED, text: 'the name lies outside the namespaces that this token is limited to' },
};

export function absent(cause: string): Entry {
  return { kind: 'absent', cause };
}

export function notReady(text: string): Entry {
  return { kind: 'failure', rcode: Rcode.SERVFAIL, error: { code: Ede.NOT_READY, text } };
}

/** Says what a port's name is, given the targets of all the service's ports. A port with no name cannot be asked for. */
export function portEntry(
  { protocolLabel, nameLabel, isTooDeep }: PortName,
  targets: PortTarget[],
  ttl: number,
): Entry {
  if (isTooDeep) return NO_SUCH_SHAPE;
  const matches = targets.filter(({ port: [name, protocol] }) => {
    if (name === '' || protocolLabel !== `_${protocol}`) return false;
    return nameLabel === undefined || nameLabel === `_${name}`;
  });
  if (matches.length === 0) return absent('the service has no port of that name and protocol');
  return nameLabel === undefined ? PARENT : { kind: 'records', ttl, ports: () => matches };
}

export function portNumber({ port: [, , number] }: PortTarget): number {
  return number;
}

/** Points every port at the same target. */
export function portTargets(ports: Port[], target: string, addresses: string[]): PortTarget[] {
  return ports.map((port) => ({ port, target, addresses }));
}

export function endpointAddresses(rows: readonly EndpointsRow[]): string[] {
  return unique(rows.flatMap(({ endpoints }) => endpoints.map(addressOf)));
}

/** Gives one target for each port of each endpoint, named `<endpoint>.<parent>`. */
export function endpointTargets(rows: readonly EndpointsRow[], parent: string): PortTarget[] {
  const addressesByLabel = new Map<string, string[]>();
  return rows.flatMap(({ ports, endpoints }) =>
    endpoints.flatMap((endpoint) => {
      const label = endpointLabel(endpoint);
      // Endpoints with the same label share one list, so each of their targets ends up with all the addresses.
      const addresses = addressesByLabel.get(label) ?? [];
      addressesByLabel.set(label, addresses);
      addresses.push(addressOf(endpoint));
      return portTargets(ports, `${label}.${parent}`, addresses);
    }),
  );
}

/** Says what `<label>.<parent>` is, from the endpoints that have that label. */
export function endpointEntry(rows: readonly EndpointsRow[], label: string, parent: string, ttl: number): Entry {
  const named = rows.map(({ ports, endpoints }) => ({
    ports,
    endpoints: endpoints.filter((endpoint) => endpointLabel(endpoint) === label),
  }));
  const addresses = endpointAddresses(named);
  if (addresses.length === 0) return absent('the service has no ready endpoint of that name');
  return { kind: 'records', ttl, addresses, reach: 'pods', ports: () => endpointTargets(named, parent) };
}
