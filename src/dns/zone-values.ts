import { Buffer } from 'node:buffer';
import { canonicalAddress, isIPv6 } from './address.ts';
import { Type } from './codes.ts';
import { isClaimable, isWildcard } from './hostname.ts';
import { tidyDomain } from './name.ts';
import { recordText } from './record-layouts.ts';

// Reads the values of records as people write them in a zone file.

export const VALUE_TYPES = ['A', 'AAAA', 'CNAME', 'TXT', 'SRV', 'MX'] as const;
/** A CAA record decides who may issue the zone's certificates, so only the config can have one. */
export const RECORD_TYPES = [...VALUE_TYPES, 'CAA'] as const;
export type ValueType = (typeof RECORD_TYPES)[number];

/** These types are neither addresses nor aliases, so they are answered just as they were written. */
export type DataType = Exclude<ValueType, 'A' | 'AAAA' | 'CNAME'>;

/** This has room for a DKIM key of 16,384 bits. */
const MAX_TXT_BYTES = 4096;
const MAX_STRING_BYTES = 255;
const MAX_NUMBER = 65_535;

/** Each of these finishes the sentence "the value must be". */
export const VALUE_FORMS: Record<ValueType, string> = {
  A: 'an IPv4 address, such as 192.0.2.1',
  AAAA: 'an IPv6 address, such as 2001:db8::1',
  CNAME: 'a name, such as db.example.net',
  TXT: `plain text or quoted strings, of at most ${MAX_TXT_BYTES} bytes`,
  SRV: 'a priority, weight, port and name, such as "10 5 5432 db.example.net"',
  CAA: 'flags, a tag and a value, such as 0 issue "letsencrypt.org"',
  MX: 'a preference and a name, such as "10 mail.example.net"',
};

export function isDataType(type: string | undefined): type is DataType {
  return type === 'TXT' || type === 'SRV' || type === 'MX' || type === 'CAA';
}

/** The name at the end of a value, if it has no dot at all. */
const RELATIVE_TARGET = /(?<=^|\s)[^\s.]+(?=\s*$)/;

/** As in a zone file, a target with no dot lies in the zone, and `@` is the zone itself. */
export function completedIn(zone: string, type: ValueType, text: string): string {
  if (type !== 'CNAME' && type !== 'MX' && type !== 'SRV') return text;
  return text.replace(RELATIVE_TARGET, (target) => (target === '@' ? `${zone}.` : `${target}.${zone}.`));
}

/**
 * Gives a value in the one spelling that kubedoh stores, which is ASCII, or nothing if it does not suit the type. The
 * target of an MX or SRV record that has no dot is left without one, for `completedIn` to finish.
 */
export function canonicalValue(type: ValueType, text: string): string | undefined {
  if (type === 'CNAME') return targetName(text.trim());
  if (isDataType(type)) {
    const data = dataOfValue(type, text);
    const value = data && recordText({ type: Type[type], data });
    return (type === 'MX' || type === 'SRV') && RELATIVE_TARGET.test(text) ? value?.slice(0, -'.'.length) : value;
  }
  const address = canonicalAddress(text.trim());
  return address && isIPv6(address) === (type === 'AAAA') ? address : undefined;
}

/** Gives a value's bytes on the wire, or nothing if it does not suit the type. */
export function dataOfValue(type: DataType, text: string): Uint8Array | undefined {
  if (type === 'TXT') return textData(text);
  if (type === 'CAA') return authorisationData(text);
  return numbersAndName(text, type === 'SRV' ? 3 : 1);
}

function targetName(text: string): string | undefined {
  const name = tidyDomain(text);
  return isClaimable(name) && !isWildcard(name) && !canonicalAddress(name) ? name : undefined;
}

function numbersAndName(text: string, numberCount: number): Uint8Array | undefined {
  const words = text.trim().split(/\s+/);
  const target = words.pop() ?? '';
  const isNumber = (word: string): boolean => /^\d+$/.test(word) && Number(word) <= MAX_NUMBER;
  if (words.length !== numberCount || !words.every(isNumber)) return undefined;
  // The target `.` says that there is no such service (RFC 2782 and RFC 7505).
  const labels = target === '.' ? [] : targetName(target)?.split('.');
  if (!labels) return undefined;

  const numberBytes = words.map(Number).flatMap((number) => [number >> 8, number & 0xff]);
  const nameBytes = labels.flatMap((label) => [label.length, ...Buffer.from(label)]);
  return Uint8Array.from([...numberBytes, ...nameBytes, 0]);
}

const AUTHORISATION = /^\s*(\d{1,3})\s+([a-z0-9]{1,15})\s+(\S.*?)\s*$/is;

/** A value with no spaces needs no quotes (RFC 8659, 4.1.1). */
function authorisationData(text: string): Uint8Array | undefined {
  const [, flags, tag = '', given = ''] = AUTHORISATION.exec(text) ?? [];
  const [value, ...more] = quotedStrings(/^[^"\s]+$/.test(given) ? `"${given}"` : given) ?? [];
  if (!value || more.length > 0 || Number(flags) > 0xff || value.length > MAX_TXT_BYTES) return undefined;
  return Uint8Array.from([Number(flags), tag.length, ...Buffer.from(tag.toLowerCase()), ...value]);
}

/** A zone file spreads a long value over several lines within parentheses, and a comment may follow them. */
const IN_PARENTHESES = /^\s*\(\s*(".*")\s*\)\s*(;[^\n]*\s*)?$/s;

/** Text that does not start with a quote is one string, spaces and all, as people who paste an SPF rule expect. */
function textData(given: string): Uint8Array | undefined {
  const text = IN_PARENTHESES.exec(given)?.[1] ?? given;
  const strings = text.trimStart().startsWith('"') ? quotedStrings(text) : [Buffer.from(text)];
  if (!strings) return undefined;
  const size = strings.reduce((sum, string) => sum + string.length, 0);
  if (size > MAX_TXT_BYTES || strings.length > MAX_STRING_BYTES) return undefined;
  return Uint8Array.from(strings.flatMap(inWireStrings));
}

/** A string on the wire has a length byte, so a longer text is cut into several, which its reader joins. */
function inWireStrings(bytes: Buffer): number[] {
  const first = bytes.subarray(0, MAX_STRING_BYTES);
  const rest = bytes.subarray(MAX_STRING_BYTES);
  return [first.length, ...first, ...(rest.length > 0 ? inWireStrings(rest) : [])];
}

const QUOTED_STRING = /\s*"((?:[^"\\]|\\.)*)"\s*/gsy;
const ESCAPE = /\\(?:([01]\d\d|2[0-4]\d|25[0-5])|(.))/gs;

function quotedStrings(text: string): Buffer[] | undefined {
  // Escapes stand for bytes, so the text is read with one character for each byte.
  const bytes = Buffer.from(text).toString('latin1');
  if (bytes.replace(QUOTED_STRING, '') !== '') return undefined;
  return [...bytes.matchAll(QUOTED_STRING)].map(([, inside = '']) => {
    return Buffer.from(inside.replace(ESCAPE, unescapedByte), 'latin1');
  });
}

function unescapedByte(_escape: string, decimal: string | undefined, character: string | undefined): string {
  return character ?? String.fromCharCode(Number(decimal));
}
