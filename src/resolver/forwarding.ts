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

/** Says why an outside name does not go upstream. */
export function refusalOf({ overlay, context }: Visit): Reply {
  const what = overlay?.claimed ? 'has no record of that type here' : 'is not claimed';
  const whyElse = context.forward ? 'the request asks for no forwarding' : 'no upstream is configured';
  const why = overlay?.zone.unclaimed === 'refuse' ? 'that zone is never forwarded' : whyElse;
  const text = overlay
    ? `the name lies in the host zone ${overlay.zone.domain} but ${what}, and ${why}`
    : `the name is outside the zones of this resolver, and ${why}`;
  return emptyReply(Rcode.REFUSED, { code: Ede.NOT_AUTHORITATIVE, text });
}

/** A name under `.local` means nothing to an upstream and would leak a private name, so it is answered here. */
export function keepLocalNameIn(visit: Visit): void {
  const wouldBeForwarded = visit.entry.kind === 'outside' && visit.context.forward !== undefined;
  // A host zone such as `corp.local` is one that the operator says an upstream has.
  if (!wouldBeForwarded || visit.overlay || !isWithin(visit.name, 'local')) return;
  visit.zone = 'local';
  if (visit.name === 'local') visit.entry = { kind: 'empty', cause: 'it is the zone' };
  else visit.entry = absent('names under .local are never forwarded');
}

function isSignatureOf({ type, data }: ResourceRecord, coveredType: number): boolean {
  if (type !== Type.RRSIG || !(data instanceof Uint8Array)) return false;
  // A signature's first two bytes are the type that it covers.
  const [highByte = 0, lowByte = 0] = data;
  return highByte * 256 + lowByte === coveredType;
}

function isDnameOrItsSignature(record: ResourceRecord): boolean {
  return record.type === Type.DNAME || isSignatureOf(record, Type.DNAME);
}

/**
 * Copies what an upstream says of one name into `reply`, and gives the CNAME's target if the chain goes on.
 * The chain is taken a name at a time, so that an upstream's word on a name of ours is never passed on.
 */
export function takeForwarded(
  reply: Reply,
  forwarded: Reply,
  name: string,
  type: number,
  random: () => number,
): string | undefined {
  const records = forwarded.answers.filter(
    (record) => record.name === name || (isDnameOrItsSignature(record) && isWithin(name, record.name)),
  );
  const unseen = records.filter((record) => !reply.answers.includes(record));
  const alias = aliasAt(forwarded, name);
  if (alias && followsCnames(type)) {
    reply.answers.push(...unseen);
    return targetOf(alias);
  }
  reply.rcode = forwarded.rcode;
  reply.authority = forwarded.authority;
  addFinalRecords(reply, unseen, type, random);
  return undefined;
}

/** Adds the records of a chain's last name, so that those which were asked for come in a new order each time. */
function addFinalRecords(reply: Reply, records: ResourceRecord[], type: number, random: () => number): void {
  const asked = records.filter((record) => record.type === type);
  const signatures = records.filter((record) => isSignatureOf(record, type));
  reply.answers.push(...records.filter((record) => record.type !== type && !isSignatureOf(record, type)));
  if (signatures.length > 0) {
    // A signature holds for any order of its RRset but for no part of it, so these records are never cut to a subset.
    const first = Math.floor(random() * asked.length);
    reply.answers.push(...asked.slice(first), ...asked.slice(0, first), ...signatures);
  } else if (asked.length > 0) {
    // The records of an RRset share its lowest TTL (RFC 2181, 5.2).
    const ttl = Math.min(...asked.map((record) => record.ttl));
    reply.rrset = asked.map((record) => ({ ...record, ttl }));
    // An answer needs no list of name servers, and one would take it past the size limit.
    reply.authority = reply.authority.filter((record) => record.type !== Type.NS);
  }
}

export function aliasAt({ answers }: Reply, name: string): ResourceRecord | undefined {
  return answers.find((record) => record.name === name && record.type === Type.CNAME);
}

/** Whether an upstream's reply went on to `name`, rather than stopping at a bare CNAME to it. */
export function reaches(forwarded: Reply, name: string): boolean {
  const isNegative = forwarded.rcode === Rcode.NXDOMAIN || forwarded.authority.some(({ type }) => type === Type.SOA);
  return isNegative || forwarded.answers.some((record) => record.name === name);
}
