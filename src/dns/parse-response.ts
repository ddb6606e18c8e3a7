import { Class, Flag, Option, Type } from './codes.ts';
import type { ExtendedError, ResourceRecord } from './reply.ts';
import { MalformedMessage, WireReader } from './wire-reader.ts';

export interface WireRecord extends ResourceRecord {
  data: Uint8Array;
}

export interface DnsResponse {
  id: number;
  flags: number;
  rcode: number;
  question: { name: string; type: number; class: number } | undefined;
  answers: WireRecord[];
  authority: WireRecord[];
  additional: WireRecord[];
  errors: ExtendedError[];
}

/** A number is that many bytes. */
type Field = number | 'name' | 'string' | 'strings' | 'rest';

/** The types whose data may hold compressed names (RFC 3597, 4), and the common ones with a shape to check. */
const LAYOUTS: Readonly<Record<number, Field[]>> = {
  [Type.A]: [4],
  [Type.NS]: ['name'],
  3: ['name'], // MD
  4: ['name'], // MF
  [Type.CNAME]: ['name'],
  [Type.SOA]: ['name', 'name', 20],
  7: ['name'], // MB
  8: ['name'], // MG
  9: ['name'], // MR
  [Type.PTR]: ['name'],
  14: ['name', 'name'], // MINFO
  15: [2, 'name'], // MX
  [Type.TXT]: ['strings'],
  17: ['name', 'name'], // RP
  18: [2, 'name'], // AFSDB
  21: [2, 'name'], // RT
  24: [18, 'name', 'rest'], // SIG
  26: [2, 'name', 'name'], // PX
  [Type.AAAA]: [16],
  30: ['name', 'rest'], // NXT
  [Type.SRV]: [6, 'name'],
  35: [4, 'string', 'string', 'string', 'name'], // NAPTR
  36: [2, 'name'], // KX
  [Type.DNAME]: ['name'],
  [Type.RRSIG]: [18, 'name', 'rest'],
  47: ['name', 'rest'], // NSEC
  [Type.SVCB]: [2, 'name', 'rest'],
  [Type.HTTPS]: [2, 'name', 'rest'],
};

/** RFC 2181, 8: a TTL with its top bit set means zero. */
const MAX_TTL = 0x7fff_ffff;

/** Reads a response strictly, so that its records can be written into another message. */
export function parseResponse(bytes: Uint8Array): DnsResponse {
  const reader = new WireReader(bytes);
  const id = reader.u16();
  const flags = reader.u16();
  const questions = reader.u16();
  const counts = { answers: reader.u16(), authority: reader.u16(), additional: reader.u16() };
  if (!(flags & Flag.QR) || questions > 1) throw new MalformedMessage('this is not a response to one question');
  const question = questions ? { name: reader.name(), type: reader.u16(), class: reader.u16() } : undefined;
  const response: DnsResponse = {
    ...{ id, flags, rcode: flags & 0xf, question },
    ...{ answers: [], authority: [], additional: [], errors: [] },
  };
  for (const section of ['answers', 'authority', 'additional'] as const) {
    for (let left = counts[section]; left > 0; left--) {
      const [name, type, recordClass, ttl] = [reader.name(), reader.u16(), reader.u16(), reader.u32()];
      const data = readData(reader, type);
      if (type === Type.OPT) {
        response.rcode |= (ttl >>> 24) << 4;
        response.errors.push(...extendedErrors(data));
      } else if (recordClass === Class.IN) {
        response[section].push({ name, type, ttl: ttl > MAX_TTL ? 0 : ttl, data });
      }
    }
  }
  if (!reader.done) throw new MalformedMessage('bytes follow the last record');
  return response;
}

function readData(reader: WireReader, type: number): Uint8Array {
  const end = reader.u16() + reader.offset;
  const data: number[] = [];
  const copy = (length: number): void => {
    for (const byte of reader.take(length)) data.push(byte);
  };
  const copyString = (): void => copy((reader.bytes[reader.offset] ?? 0) + 1);
  for (const field of LAYOUTS[type] ?? ['rest']) {
    if (field === 'name') reader.name(data);
    else if (field === 'string') copyString();
    else if (field === 'strings') while (reader.offset < end) copyString();
    else copy(field === 'rest' ? end - reader.offset : field);
  }
  if (reader.offset !== end) throw new MalformedMessage(`a record of type ${type} has the wrong length`);
  return Uint8Array.from(data);
}

function extendedErrors(options: Uint8Array): ExtendedError[] {
  const errors: ExtendedError[] = [];
  for (const reader = new WireReader(options); !reader.done; ) {
    const code = reader.u16();
    const value = new WireReader(reader.take(reader.u16()));
    if (code !== Option.EXTENDED_ERROR) continue;
    errors.push({ code: value.u16(), text: new TextDecoder().decode(value.bytes.subarray(2)) });
  }
  return errors;
}

/** The name that a CNAME record points to. */
export function targetOf({ data }: ResourceRecord): string {
  return data instanceof Uint8Array ? new WireReader(data).name() : String(data);
}
