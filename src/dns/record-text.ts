import { Buffer } from 'node:buffer';
import { addressFromBytes } from './address.ts';
import type { WireRecord } from './parse-response.ts';
import { typeName } from './type-names.ts';
import { MalformedMessage, WireReader } from './wire-reader.ts';

type Field = (reader: WireReader) => string | number;

const rest = (reader: WireReader): Buffer => Buffer.from(reader.take(reader.bytes.length - reader.offset));
const u8: Field = (reader) => reader.u8();
const u16: Field = (reader) => reader.u16();
const u32: Field = (reader) => reader.u32();
const name: Field = (reader) => `${reader.name()}.`;
const hex: Field = (reader) => rest(reader).toString('hex').toUpperCase();
const base64: Field = (reader) => rest(reader).toString('base64');
const ipv4: Field = (reader) => addressFromBytes(reader.take(4));
const ipv6: Field = (reader) => addressFromBytes(reader.take(16));
const word: Field = (reader) => escaped(reader.take(reader.u8()));
const quoted: Field = (reader) => `"${word(reader)}"`;
const quotedRest: Field = (reader) => `"${escaped(rest(reader))}"`;
const type: Field = (reader) => typeName(reader.u16());
const time: Field = (reader) => new Date(reader.u32() * 1000).toISOString().replace(/\D/g, '').slice(0, 14);

function repeated(field: Field, separator: string): Field {
  return (reader) => {
    const values: (string | number)[] = [];
    while (!reader.done) values.push(field(reader));
    return values.join(separator);
  };
}

function escaped(bytes: Uint8Array): string {
  return Buffer.from(bytes)
    .toString('latin1')
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~]/g, (character: string) => `\\${String(character.charCodeAt(0)).padStart(3, '0')}`);
}

/** RFC 9460, 14.3.2, by key. */
const SERVICE_PARAMETERS: [name: string, value: Field][] = [
  ['mandatory', repeated((reader) => parameterOf(reader.u16())[0], ',')],
  ['alpn', repeated(word, ',')],
  ['no-default-alpn', hex],
  ['port', u16],
  ['ipv4hint', repeated(ipv4, ',')],
  ['ech', base64],
  ['ipv6hint', repeated(ipv6, ',')],
];

function parameterOf(key: number): [string, Field] {
  return SERVICE_PARAMETERS[key] ?? [`key${key}`, quotedRest];
}

const serviceParameter: Field = (reader) => {
  const [key, field] = parameterOf(reader.u16());
  const value = new WireReader(reader.take(reader.u16()));
  return value.done ? key : `${key}=${field(value)}`;
};

const FIELDS: Readonly<Record<string, Field[]>> = {
  A: [ipv4],
  AAAA: [ipv6],
  CAA: [u8, word, quotedRest],
  CNAME: [name],
  DNAME: [name],
  DNSKEY: [u16, u8, u8, base64],
  DS: [u16, u8, u8, hex],
  HINFO: [quoted, quoted],
  HTTPS: [u16, name, repeated(serviceParameter, ' ')],
  MX: [u16, name],
  NAPTR: [u16, u16, quoted, quoted, quoted, name],
  NS: [name],
  PTR: [name],
  RRSIG: [type, u8, u8, u32, time, time, u16, name, base64],
  SOA: [name, name, u32, u32, u32, u32, u32],
  SRV: [u16, u16, u16, name],
  SSHFP: [u8, u8, hex],
  SVCB: [u16, name, repeated(serviceParameter, ' ')],
  TLSA: [u8, u8, u8, hex],
  TXT: [repeated(quoted, ' ')],
};

/** A record's data as a zone file writes it; in RFC 3597's generic form where its shape is not known. */
export function recordText(record: WireRecord): string {
  const fields = FIELDS[typeName(record.type)];
  const reader = new WireReader(record.data);
  try {
    const text = fields?.map((field) => field(reader)).join(' ');
    if (text !== undefined && reader.done) return text.trimEnd();
  } catch (error) {
    if (!(error instanceof MalformedMessage)) throw error;
  }
  return `\\# ${record.data.length} ${hex(new WireReader(record.data))}`.trimEnd();
}
