import { addressFromBytes } from './address.ts';
import { Rcode, Type } from './codes.ts';

export interface ServiceData {
  port: number;
  target: string;
}

export interface AuthorityData {
  serial: number;
  negativeTtl: number;
  /** This is the first name server of a zone that is delegated. */
  primary?: string | undefined;
}

export interface ResourceRecord {
  name: string;
  type: number;
  ttl: number;
  /** An address, name or text as a string; or, for a record from elsewhere, its bytes with no pointers in them. */
  data: string | ServiceData | AuthorityData | Uint8Array;
}

export interface ExtendedError {
  code: number;
  text: string;
}

/** What a question is answered with, apart from all that only echoes the query. */
export interface Reply {
  rcode: number;
  authoritative: boolean;
  /** An upstream validated all of it. */
  authenticated: boolean;
  /** These are kept in order and never cut to a subset: CNAMEs, and an upstream's signed records. */
  answers: ResourceRecord[];
  /** The final RRset, unless it is signed. It follows `answers`, shuffled, and cut short if it does not fit. */
  rrset: ResourceRecord[];
  authority: ResourceRecord[];
  additional: ResourceRecord[];
  errors: ExtendedError[];
  /** These words travel beside the message, and tell a proxy how to use it. */
  hints?: readonly string[];
  /** This is set if the same caller gets this very reply for as long as the catalog stays the same. */
  isSteady?: boolean;
  /** For an answer that was drawn by weight, this number stands for all that it could have been. */
  drawnFrom?: number | undefined;
  /** This is set if a wildcard has answered, and names it. */
  wildcard?: string | undefined;
  /** This JSON travels beside the message too, and says what a proxy must still do to it. */
  tasks?: string;
  /** The answer leads to unhealthy clusters. The mark stays with a cached reply, so that each use is counted. */
  hasFailedOpen?: boolean;
}

export function emptyReply(rcode: number, error?: ExtendedError): Reply {
  return {
    rcode,
    authoritative: false,
    authenticated: false,
    answers: [],
    rrset: [],
    authority: [],
    additional: [],
    errors: error ? [error] : [],
  };
}

/** Gives the addresses in the A and AAAA records among some. */
export function addressesIn(records: ResourceRecord[]): string[] {
  return records
    .filter(({ type }) => type === Type.A || type === Type.AAAA)
    .map(({ data }) => (data instanceof Uint8Array ? addressFromBytes(data) : String(data)));
}

/** An SOA record's last field says how long a negative answer may be cached. */
function negativeTtlOf({ data }: ResourceRecord): number {
  if (data instanceof Uint8Array) return new DataView(data.buffer, data.byteOffset).getUint32(data.length - 4);
  return (data as AuthorityData).negativeTtl;
}

/** How many seconds a reply may be cached, or nothing if it must not be (RFC 2308, and RFC 8484, 5.1). */
export function lifetimeOf(reply: Reply): number | undefined {
  if (reply.rcode !== Rcode.NOERROR && reply.rcode !== Rcode.NXDOMAIN) return undefined;
  const soa = reply.authority.find(({ type }) => type === Type.SOA);
  if (!soa && reply.rcode === Rcode.NXDOMAIN) return undefined;
  let lowest = reply.rrset[0]?.ttl ?? Infinity;
  if (soa) lowest = Math.min(lowest, soa.ttl, negativeTtlOf(soa));
  for (const { ttl } of reply.answers) lowest = Math.min(lowest, ttl);
  return lowest === Infinity ? undefined : lowest;
}

export function withTtls(reply: Reply, ttlOf: (record: ResourceRecord) => number): Reply {
  const retimed = (record: ResourceRecord): ResourceRecord => ({ ...record, ttl: ttlOf(record) });
  return { ...reply, answers: reply.answers.map(retimed), authority: reply.authority.map(retimed) };
}

/** A reply as it stands `seconds` later. An SOA counts down from the time that the negative may be kept. */
export function aged(reply: Reply, seconds: number): Reply {
  const lifetime = lifetimeOf(reply) ?? 0;
  const isNegativeSoa = (record: ResourceRecord): boolean =>
    record.type === Type.SOA && reply.authority.includes(record);
  return withTtls(reply, (record) => Math.max(0, (isNegativeSoa(record) ? lifetime : record.ttl) - seconds));
}
