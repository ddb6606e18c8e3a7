import { unique } from '../base/lists.ts';
import { isIPv6 } from '../dns/address.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import type { Reply } from '../dns/reply.ts';
import { addressesIn } from '../dns/reply.ts';
import type { Visit } from './context.ts';
import type { Entry, Records } from './entry.ts';
import { isAnswer } from './real-zone.ts';

/** Each hostname costs a subrequest for each upstream tried, and the free plan allows 50. */
const MAX_HOSTNAMES = 16;

/** A name cannot be a CNAME to several load balancers, so their addresses are looked up and merged into it. */
export async function mergeHostnames(
  visit: Visit,
  entry: Records,
  askedType: number,
  resolve: (hostname: string, type: number) => Promise<Reply>,
): Promise<Entry> {
  const type = askedType === Type.ANY ? Type.A : askedType;
  if (type !== Type.A && type !== Type.AAAA) return entry;

  const hostnames = (entry.hostnames ?? []).slice(0, MAX_HOSTNAMES);
  const replies = await Promise.all(hostnames.map((hostname) => resolve(hostname, type)));
  const records = replies.flatMap(({ answers, rrset }) => [...answers, ...rrset]);
  const found = addressesIn(records.filter((record) => record.type === type));
  const addresses = unique([...(entry.addresses ?? []), ...found]);

  const failed = replies.find((reply) => !isAnswer(reply));
  if (failed) {
    const error = {
      code: Ede.NETWORK_ERROR,
      text: `a load balancer's hostname did not resolve: ${failed.errors[0]?.text}`,
    };
    // Some of the addresses are still an answer, but none at all would look like a name without any.
    const hasAskedFamily = addresses.some((address) => isIPv6(address) === (type === Type.AAAA));
    if (!hasAskedFamily) return { kind: 'failure', rcode: Rcode.SERVFAIL, error };
    visit.errors.push(error);
  }
  return { ...entry, addresses, hostnames, ttl: Math.min(entry.ttl, ...records.map(({ ttl }) => ttl)) };
}
