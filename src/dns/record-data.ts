import { groupsOf } from './address.ts';
import { Type } from './codes.ts';
import type { AuthorityData, ResourceRecord } from './reply.ts';
import type { WireWriter } from './wire-writer.ts';

const DOT = 0x2e;
const ZERO = 0x30;
/** Refresh, retry and expiry. Nothing transfers our zones, so these only have to look sane. */
const SOA_TIMERS = [7200, 1800, 86_400];

export function nameServerOf(zone: string): string {
  return `ns.dns.${zone}`;
}

export function writeRecordData(writer: WireWriter, { name, type, data }: ResourceRecord): void {
  if (typeof data === 'string') {
    if (type === Type.A) writeIPv4(writer, data);
    else if (type === Type.AAAA) for (const group of groupsOf(data)) writer.u16(group);
    else if (type === Type.TXT) writer.characters(data);
    else writer.name(data);
  } else if (data instanceof Uint8Array) {
    writer.bytes(data);
  } else if ('port' in data) {
    writer.u16(0);
    writer.u16(100);
    writer.u16(data.port);
    // RFC 2782 forbids compressing the target.
    writer.name(data.target, false);
  } else {
    writeAuthority(writer, name, data);
  }
}

function writeIPv4(writer: WireWriter, address: string): void {
  let octet = 0;
  for (let at = 0; at < address.length; at++) {
    const code = address.charCodeAt(at);
    if (code === DOT) writer.u8(octet);
    octet = code === DOT ? 0 : octet * 10 + code - ZERO;
  }
  writer.u8(octet);
}

function writeAuthority(writer: WireWriter, zone: string, { serial, negativeTtl }: AuthorityData): void {
  writer.name(nameServerOf(zone));
  writer.name(`hostmaster.${zone}`);
  for (const field of [serial, ...SOA_TIMERS, negativeTtl]) writer.u32(field);
}
