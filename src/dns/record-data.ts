/// <reference path="./dns-packet-types.d.ts" />

import codecs from 'dns-packet/index.js';
import { Type } from './codes.ts';
import type { AuthorityData, ResourceRecord, ServiceData } from './reply.ts';
import type { WireWriter } from './wire-writer.ts';

/** Nothing transfers our zones, so these timers only have to look sane. */
const SOA_TIMERS = { refresh: 7200, retry: 1800, expire: 86_400 };
const SRV_PRIORITY = 0;
const SRV_WEIGHT = 100;

export function nameServerOf(zone: string): string {
  return `ns.dns.${zone}`;
}

/** Writes a record's data, with its length in front. */
export function writeRecordData(writer: WireWriter, record: ResourceRecord): void {
  const { type, data } = record;
  if (typeof data === 'string' && type === Type.A) writer.encoded(codecs.a, data);
  else if (typeof data === 'string' && type === Type.AAAA) writer.encoded(codecs.aaaa, data);
  else if (typeof data === 'string' && type === Type.TXT) writer.encoded(codecs.txt, data);
  else writeDataWithNames(writer, record);
}

/** dns-packet cannot write this data, because it neither compresses a name nor lets a later name point into one. */
function writeDataWithNames(writer: WireWriter, { name, data }: ResourceRecord): void {
  const lengthAt = writer.reserveLength();
  if (typeof data === 'string') writer.name(data);
  else if (data instanceof Uint8Array) writer.bytes(data);
  else if ('port' in data) writeService(writer, data);
  else writeAuthority(writer, name, data);
  writer.patchLength(lengthAt);
}

function writeService(writer: WireWriter, { port, target }: ServiceData): void {
  writer.u16(SRV_PRIORITY);
  writer.u16(SRV_WEIGHT);
  writer.u16(port);
  // RFC 2782 forbids compressing the target.
  writer.name(target, false);
}

function writeAuthority(writer: WireWriter, zone: string, { serial, negativeTtl }: AuthorityData): void {
  writer.name(nameServerOf(zone));
  writer.name(`hostmaster.${zone}`);
  writer.u32(serial);
  writer.u32(SOA_TIMERS.refresh);
  writer.u32(SOA_TIMERS.retry);
  writer.u32(SOA_TIMERS.expire);
  writer.u32(negativeTtl);
}
