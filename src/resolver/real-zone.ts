// A host zone is usually somebody's real zone. This finds out what that zone says of a name, for the Worker, the proxy
// and the exporter, which each have their own way to ask.

import type { Contest } from '../api/stub.ts';
import { unique } from '../base/lists.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { isHostname } from '../dns/address.ts';
import { Rcode, Type } from '../dns/codes.ts';
import { targetOf } from '../dns/parse-response.ts';
import { addressesIn, type Reply, type ResourceRecord } from '../dns/reply.ts';

/** Asks the real zone. A failure may be a rejection, or a reply with another rcode than NOERROR or NXDOMAIN. */
export type AskRealZone = (name: string, type: number) => Promise<Reply>;

/** Each hostname costs two requests, and one query may make only 40. */
const MAX_HOSTNAMES_RESOLVED = 12;

/** Where the real zone sends a client that wants to connect to a name. */
export interface RealRecord {
  /** These are the targets of its CNAMEs, and the addresses at their end. */
  values: string[];
  /** This is set if the CNAMEs end at a name that does not exist. */
  isDangling: boolean;
}

export function isAnswer({ rcode }: Reply): boolean {
  return rcode === Rcode.NOERROR || rcode === Rcode.NXDOMAIN;
}

/** A and AAAA are asked together, so that one decision holds for both. It rejects if a failure may hide a record. */
async function recordOf(ask: AskRealZone, name: string): Promise<RealRecord> {
  const results = await Promise.allSettled([Type.A, Type.AAAA].map((type) => ask(name, type)));
  const replies = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : [])).filter(isAnswer);
  const records = replies.flatMap(({ answers }) => answers);
  const aliases = records.filter(({ type }) => type === Type.CNAME).map(targetOf);
  const values = unique([...aliases, ...addressesIn(records)]);
  if (values.length === 0 && replies.length < results.length) throw new Error(`${name} could not be looked up`);
  return { values, isDangling: replies.every(({ rcode }) => rcode === Rcode.NXDOMAIN) };
}

/**
 * Gives the real zone's record of a name, if it has one of its own that leads to none of the claims. external-dns may
 * have published the claims themselves there, or a wildcard. It rejects if that cannot be found out.
 */
export async function recordElsewhere(
  ask: AskRealZone,
  { name, wildcard, values }: Contest,
): Promise<RealRecord | undefined> {
  const ofWildcard = wildcard === undefined ? undefined : recordOf(ask, wildcard);
  // Nothing waits for the wildcard if the name itself has no record.
  ofWildcard?.catch(() => {});
  const record = await recordOf(ask, name);
  const leadsTo = (others: string[] = []): boolean => others.some((value) => record.values.includes(value));
  if (record.values.length === 0 || leadsTo(values) || leadsTo((await ofWildcard)?.values)) return undefined;

  // An alias record of Route 53's has only the addresses of a load balancer, and not its hostname.
  const hostnames = values.filter(isHostname).slice(0, MAX_HOSTNAMES_RESOLVED);
  const resolved = await Promise.all(hostnames.map((hostname) => recordOf(ask, hostname).catch(() => undefined)));
  return resolved.some((each) => leadsTo(each?.values)) ? undefined : record;
}

/** Whether the real zone's record takes a name from a wildcard claim. If the look-up fails, the claim answers. */
export async function beatsWildcard(ask: AskRealZone, contest: Contest): Promise<boolean> {
  return (await recordElsewhere(ask, contest).catch(() => undefined)) !== undefined;
}

export type TtlLimits = Pick<ResolverConfig, 'negativeTTL' | 'sharedTTL'>;

/** Whether any name in the chain of another resolver's reply passes a test. */
export function touches(reply: Reply, askedName: string, test: (name: string) => boolean): boolean {
  return test(askedName) || reply.answers.some((record) => record.type === Type.CNAME && test(targetOf(record)));
}

/** Any name in a host zone may be claimed at any moment, so the real zone's word on it must not be kept for long. */
export function withTtlsWithin(reply: Reply, { negativeTTL, sharedTTL }: TtlLimits): Reply {
  const within = (records: ResourceRecord[], limit: number): ResourceRecord[] =>
    records.map((record) => ({ ...record, ttl: Math.min(record.ttl, limit) }));
  const isDenial = reply.authority.some(({ type }) => type === Type.SOA);
  return {
    ...reply,
    answers: within(reply.answers, sharedTTL),
    rrset: within(reply.rrset, sharedTTL),
    authority: within(reply.authority, isDenial ? negativeTTL : sharedTTL),
    additional: within(reply.additional, sharedTTL),
  };
}
