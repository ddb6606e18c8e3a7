import { unique } from '../base/lists.ts';
import type { Delegation } from '../config/host-fields.ts';
import { glueAmong } from '../config/host-fields.ts';
import { isIPv6 } from '../dns/address.ts';
import { Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, parentOf } from '../dns/name.ts';
import { nameServerOf } from '../dns/record-data.ts';
import { emptyReply, type Reply, type ResourceRecord } from '../dns/reply.ts';
import type { Visit } from './context.ts';
import { portNumber, type Records } from './entry.ts';
import { mayShow } from './outsiders.ts';

/** The one RRset that answers ANY (RFC 8482) is the first of these that the name has. */
const ANY_ORDER = [Type.SOA, Type.A, Type.AAAA, Type.PTR, Type.TXT, Type.SRV, Type.MX, Type.CAA];
const APEX_TTL = 300;

function delegationOf({ zone, context }: Visit): Delegation | undefined {
  const hostZone = context.view.hostZones.zoneOf(zone);
  return hostZone?.domain === zone ? hostZone.delegation : undefined;
}

function soaOf(visit: Visit): ResourceRecord {
  const { zone, context, absentUntil } = visit;
  const { catalog, config } = context.view;
  const ttl = Math.min(config.negativeTTL, Math.floor((absentUntil - context.now) / 1000));
  const primary = delegationOf(visit)?.nameServers[0];
  // A version starts again if the Registry is lost, and those who watch a public zone expect its serial only to rise.
  const serial = (primary ? catalog.madeAt / 1000 : catalog.version) >>> 0;
  return { name: zone, type: Type.SOA, ttl, data: { serial, negativeTtl: ttl, primary } };
}

/** Gives a zone's NS records, and adds their glue to the reply's additional section. */
function nsRecords(visit: Visit, reply: Reply): ResourceRecord[] {
  const { zone, context } = visit;
  const { hostZones } = context.view;
  const servers = delegationOf(visit)?.nameServers ?? [nameServerOf(zone)];
  for (const server of servers.filter((each) => hostZones.zoneOf(each)?.delegation)) {
    const records = hostZones.recordsAt(server);
    const ttl = Math.min(...records.map((record) => record.ttl ?? context.config.sharedTTL));
    const glue = glueAmong(records).filter((address) => !context.caller.outsider || mayShow(address, server, context));
    reply.additional.push(...glue.map((address) => addressRecord(server, ttl, address)));
  }
  return servers.map((data) => ({ name: zone, type: Type.NS, ttl: APEX_TTL, data }));
}

/**
 * Makes the name in a zone's NS and SOA records exist, along with its parent. It has no address, because a client
 * reaches kubedoh by a URL.
 */
export function keepNameServerName(visit: Visit): void {
  const { name, zone, entry } = visit;
  if (entry.kind !== 'absent' || delegationOf(visit)) return;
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
    if (type === Type.NS) return nsRecords(visit, reply);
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
