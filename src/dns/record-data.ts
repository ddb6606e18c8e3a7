// The types of records and their data, as text.

import codecs from 'dns-packet/index.js';
import packetTypes from 'dns-packet/types.js';
import { Type } from './codes.ts';
import type { AuthorityData, ResourceRecord, ServiceData } from './reply.ts';
import type { WireWriter } from './wire-writer.ts';

/// <reference path="./dns-packet-types.d.ts" />

/** Types that are newer than dns-packet's table. */
const NEWER: Readonly<Record<string, number>> = {
  SMIMEA: 53,
  OPENPGPKEY: 61,
  CSYNC: 62,
  ZONEMD: 63,
  SVCB: Type.SVCB,
  HTTPS: Type.HTTPS,
  URI: 256,
};

export function typeName(type: number): string {
  const newer = Object.keys(NEWER).find((name) => NEWER[name] === type);
  return newer ?? packetTypes.toString(type).replace('UNKNOWN_', 'TYPE');
}

/** Reads `AAAA`, `28` or `TYPE28`. */
export function parseType(text: string): number | undefined {
  const name = text.toUpperCase();
  const digits = /^(?:TYPE)?(\d{1,5})$/.exec(name)?.[1];
  const type = digits ? Number(digits) : (NEWER[name] ?? packetTypes.toType(name));
  return type > 0 && type <= 0xffff ? type : undefined;
}

/** Nothing transfers our zones, so these timers only have to look sane. */
const SOA_TIMERS = { refresh: 7200, retry: 1800, expire: 86_400 };
/** Registries and zone checkers hold a public zone to RFC 1912. A copy does last for a week. */
const DELEGATED_SOA_TIMERS = { refresh: 14_400, retry: 3600, expire: 604_800 };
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

function writeAuthority(writer: WireWriter, zone: string, { serial, negativeTtl, primary }: AuthorityData): void {
  const { refresh, retry, expire } = primary ? DELEGATED_SOA_TIMERS : SOA_TIMERS;
  writer.name(primary ?? nameServerOf(zone));
  writer.name(`hostmaster.${zone}`);
  writer.u32(serial);
  writer.u32(refresh);
  writer.u32(retry);
  writer.u32(expire);
  writer.u32(negativeTtl);
}
