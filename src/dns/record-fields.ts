/// <reference path="./dns-packet-types.d.ts" />

import { Buffer } from 'node:buffer';
import codecs, { type Codec } from 'dns-packet/index.js';
import { isoTime } from '../base/time.ts';
import { addressFromBytes } from './address.ts';
import { typeName } from './record-data.ts';
import { MalformedMessage, WireReader } from './wire-reader.ts';

/** One field of a record's data. `record-layouts.ts` says which fields each type has. */
export interface Field {
  /** How far the field reaches on the wire. A number is that many bytes. */
  extent: number | 'name' | 'string' | 'strings' | 'rest';
  /** Reads the field, and gives it as a zone file writes it. */
  text(reader: WireReader): string | number;
}

type ReadText = Field['text'];

/** Decodes a record's data with dns-packet, which expects its length in front. */
function decoded<Data>(codec: Codec<never, Data>, data: Uint8Array): Data {
  const withLength = Buffer.concat([Uint8Array.of(data.length >> 8, data.length), data]);
  try {
    return codec.decode(withLength);
  } catch {
    throw new MalformedMessage('a record is cut off');
  }
}

export function hexText(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString('hex').toUpperCase();
}

function escapedText(bytes: Uint8Array): string {
  return Buffer.from(bytes)
    .toString('latin1')
    .replace(/["\\]/g, '\\$&')
    .replace(/[^ -~]/g, (character: string) => `\\${String(character.charCodeAt(0)).padStart(3, '0')}`);
}

function quotedText(bytes: Uint8Array): string {
  return `"${escapedText(bytes)}"`;
}

/** Gives a time in seconds as `YYYYMMDDHHmmSS`. */
function timeText(seconds: number): string {
  return isoTime(seconds * 1000)
    .replace(/\D/g, '')
    .slice(0, 14);
}

function delegationSignerText(reader: WireReader): string {
  const { keyTag, algorithm, digestType, digest } = decoded(codecs.ds, reader.rest());
  return `${keyTag} ${algorithm} ${digestType} ${hexText(digest)}`;
}

function certificateAssociationText(reader: WireReader): string {
  const { usage, selector, matchingType, certificate } = decoded(codecs.tlsa, reader.rest());
  return `${usage} ${selector} ${matchingType} ${hexText(certificate)}`;
}

function repeated(readOne: ReadText, separator: string): ReadText {
  return (reader) => {
    const values: (string | number)[] = [];
    while (!reader.done) values.push(readOne(reader));
    return values.join(separator);
  };
}

export const FIELDS = {
  u8: { extent: 1, text: (reader) => reader.u8() },
  u16: { extent: 2, text: (reader) => reader.u16() },
  u32: { extent: 4, text: (reader) => reader.u32() },
  type: { extent: 2, text: (reader) => typeName(reader.u16()) },
  time: { extent: 4, text: (reader) => timeText(reader.u32()) },
  name: { extent: 'name', text: (reader) => `${reader.name()}.` },
  ipv4: { extent: 4, text: (reader) => decoded(codecs.a, reader.take(4)) },
  // dns-packet shortens the first run of zeros, where RFC 5952 asks for the longest.
  ipv6: { extent: 16, text: (reader) => addressFromBytes(reader.take(16)) },
  word: { extent: 'string', text: (reader) => escapedText(reader.take(reader.u8())) },
  quoted: { extent: 'string', text: (reader) => quotedText(reader.take(reader.u8())) },
  strings: { extent: 'strings', text: (reader) => decoded(codecs.txt, reader.rest()).map(quotedText).join(' ') },
  quotedRest: { extent: 'rest', text: (reader) => quotedText(reader.rest()) },
  hex: { extent: 'rest', text: (reader) => hexText(reader.rest()) },
  base64: { extent: 'rest', text: (reader) => Buffer.from(reader.rest()).toString('base64') },
  delegationSigner: { extent: 'rest', text: delegationSignerText },
  certificateAssociation: { extent: 'rest', text: certificateAssociationText },
  serviceParameters: { extent: 'rest', text: repeated(serviceParameterText, ' ') },
} satisfies Record<string, Field>;

interface ServiceParameter {
  name: string;
  value: ReadText;
}

/** The parameters of SVCB and HTTPS records stand here in the order of their keys (RFC 9460, 14.3.2). */
const SERVICE_PARAMETERS: ServiceParameter[] = [
  { name: 'mandatory', value: repeated((reader) => serviceParameterOf(reader.u16()).name, ',') },
  { name: 'alpn', value: repeated(FIELDS.word.text, ',') },
  { name: 'no-default-alpn', value: FIELDS.hex.text },
  { name: 'port', value: FIELDS.u16.text },
  { name: 'ipv4hint', value: repeated(FIELDS.ipv4.text, ',') },
  { name: 'ech', value: FIELDS.base64.text },
  { name: 'ipv6hint', value: repeated(FIELDS.ipv6.text, ',') },
];

function serviceParameterOf(key: number): ServiceParameter {
  return SERVICE_PARAMETERS[key] ?? { name: `key${key}`, value: FIELDS.quotedRest.text };
}

function serviceParameterText(reader: WireReader): string {
  const { name, value } = serviceParameterOf(reader.u16());
  const valueReader = new WireReader(reader.take(reader.u16()));
  return valueReader.done ? name : `${name}=${value(valueReader)}`;
}
