import { unique } from '../base/lists.ts';
import { isIPv6 } from '../dns/address.ts';
import { Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, parentOf } from '../dns/name.ts';
import { nameServerOf } from '../dns/record-data.ts';
import { emptyReply, type Reply, type ResourceRecord } from '../dns/reply.ts';
import type { Visit } from './context.ts';
import { portNumber, type Records } from './entry.ts';

/** The one RRset that answers ANY (RFC 8482) is the first of these that the name has. */
const ANY_ORDER = [Type.SOA, Type.A, Type.AAAA, Type.PTR, Type.TXT, Type.SRV, Type.MX];
const APEX_TTL = 300;

function soaOf({ zone, context, absentUntil }: Visit): ResourceRecord {
  const { catalog, config } = context.view;
  const ttl = Math.min(config.negativeTTL, Math.floor((absentUntil - context.now) / 1000));
  const data = { serial: catalog.version >>> 0, negativeTtl: ttl };
  return { name: zone, type: Type.SOA, ttl, data };
}

/**
 * Makes the name in a zone's NS and SOA records exist, along with its parent. It has no address, because a client
 * reaches kubedoh by a URL.
 */
export function keepNameServerName(visit: Visit): void {
  const { name, zone, entry } = visit;
  if (entry.kind !== 'absent') return;
  // A cluster may have a domain such as `dns.cluster.local`, which holds the name server of the zone above.
  const servers = [nameServerOf(zone), nameServerOf(parentOf(zone))];
  if (!servers.includes(name) && name !== parentOf(nameServerOf(zone))) return;
  visit.rule = 'name server';
  visit.entry = { kind: 'empty', cause: "the zone's NS record names it, or a name below it" };
}

function addressRecord(name: string, ttl: number, address: string): ResourceRecord {
  return { name, type: isIPv6(address) ? Type.AAAA : Type.A, ttl, data: address };
}

/** Gives a name's SRV records, and adds their targets' addresses to the reply's additional section. */
function srvRecords(name: string, { ttl, ports }: Records, reply: Reply): ResourceRecord[] {
  const addressesByTarget = new Map<string, string[]>();
  const distinct = new Map<string, ResourceRecord>();
  for (const portTarget of ports?.() ?? []) {
    const { target, addresses } = portTarget;
    if (!fitsOnWire(target)) continue;
    const port = portNumber(portTarget);
    addressesByTarget.set(target, addresses);
    distinct.set(`${port} ${target}`, { name, type: Type.SRV, ttl, data: { port, target } });
  }
  for (const [target, addresses] of addressesByTarget) {
    for (const address of unique(addresses)) reply.additional.push(addressRecord(target, ttl, address));
  }
  return [...distinct.values()];
}

function rrsetOf(visit: Visit, type: number, reply: Reply): ResourceRecord[] {
  const { name, zone, entry } = visit;
  if (entry.kind === 'empty' && name === zone) {
    if (type === Type.SOA) return [soaOf(visit)];
    if (type === Type.NS) return [{ name, type, ttl: APEX_TTL, data: nameServerOf(zone) }];
  }
  if (entry.kind !== 'records') return [];
  if (entry.written?.type === type) return entry.written.data.map((data) => ({ name, type, ttl: entry.ttl, data }));
  if (type === Type.SRV) return srvRecords(name, entry, reply);
  let values: string[] | undefined;
  if (type === Type.A || type === Type.AAAA) {
    values = entry.addresses?.filter((address) => isIPv6(address) === (type === Type.AAAA));
  } else if (type === Type.PTR) {
    values = entry.pointers?.filter(fitsOnWire);
  } else if (type === Type.TXT) {
    values = entry.texts;
  }
  return values?.map((data) => ({ name, type, ttl: entry.ttl, data })) ?? [];
}

/** Lists the types of record that one of our own names has, starting with the one that would answer ANY. */
export function typesAt(visit: Visit): number[] {
  return [...ANY_ORDER, Type.NS].filter((type) => rrsetOf(visit, type, emptyReply(Rcode.NOERROR)).length > 0);
}

/** Finishes a reply at one of our own names. Only here does the type matter. */
export function addRecords(reply: Reply, visit: Visit, type: number): void {
  for (const each of type === Type.ANY ? ANY_ORDER : [type]) {
    const records = rrsetOf(visit, each, reply);
    if (records.length === 0) continue;
    // The `rrset` is shuffled to spread load. A client takes the first PTR record for its own name, so those are not.
    if (each === Type.PTR) reply.answers.push(...records);
    else reply.rrset = records;
    return;
  }
  reply.authority = [soaOf(visit)];
}
