import { Ede, Rcode, Type } from '../dns/codes.ts';
import { isWithin } from '../dns/name.ts';
import { targetOf } from '../dns/parse-response.ts';
import type { Reply, ResourceRecord } from '../dns/reply.ts';
import { emptyReply } from '../dns/reply.ts';
import type { Visit } from './context.ts';
import { absent } from './entry.ts';

// Decides which outside names go upstream, and what is taken from an upstream's reply.

/** A question for a CNAME, or for ANY, is answered by the CNAME itself. */
export function followsCnames(type: number): boolean {
  return type !== Type.CNAME && type !== Type.ANY;
}

export function notOurs(): Reply {
  const text = 'the name is outside the zones of this resolver, and no upstream is configured';
  return emptyReply(Rcode.REFUSED, { code: Ede.NOT_AUTHORITATIVE, text });
}

/** A name under `.local` means nothing to an upstream and would leak a private name, so it is answered here. */
export function keepLocalNameIn(visit: Visit): void {
  const wouldBeForwarded = visit.entry.kind === 'outside' && visit.context.forward !== undefined;
  if (!wouldBeForwarded || !isWithin(visit.name, 'local')) return;
  visit.zone = 'local';
  if (visit.name === 'local') visit.entry = { kind: 'empty', cause: 'it is the zone' };
  else visit.entry = absent('names under .local are never forwarded');
}

function isDnameOrItsSignature({ type, data }: ResourceRecord): boolean {
  if (type !== Type.RRSIG || !(data instanceof Uint8Array)) return type === Type.DNAME;
  // A signature's first two bytes are the type that it covers.
  const [highByte, lowByte] = data;
  return highByte === 0 && lowByte === Type.DNAME;
}

/**
 * Copies what an upstream says of one name into `reply`, and gives the CNAME's target if the chain goes on.
 * The chain is taken a name at a time, so that an upstream's word on a name of ours is never passed on.
 */
export function takeForwarded(reply: Reply, forwarded: Reply, name: string, type: number): string | undefined {
  const records = forwarded.answers.filter(
    (record) => record.name === name || (isDnameOrItsSignature(record) && isWithin(name, record.name)),
  );
  reply.answers.push(...records.filter((record) => !reply.answers.includes(record)));
  const alias = records.find((record) => record.type === Type.CNAME);
  if (alias && followsCnames(type)) return targetOf(alias);
  reply.rcode = forwarded.rcode;
  reply.authority = forwarded.authority;
  return undefined;
}

/** Whether an upstream's reply went on to `name`, rather than stopping at a bare CNAME to it. */
export function reaches(forwarded: Reply, name: string): boolean {
  const isNegative = forwarded.rcode === Rcode.NXDOMAIN || forwarded.authority.some(({ type }) => type === Type.SOA);
  return isNegative || forwarded.answers.some((record) => record.name === name);
}
