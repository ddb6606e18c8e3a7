import { Ede, Rcode } from '../dns/codes.ts';
import type { ExtendedError } from '../dns/reply.ts';
import type { Port } from '../snapshot/rows.ts';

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
