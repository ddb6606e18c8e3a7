import { Class, Flag, Option, Type } from './codes.ts';
import { readRecordData } from './record-layouts.ts';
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
    id,
    flags,
    rcode: flags & 0xf,
    question,
    answers: [],
    authority: [],
    additional: [],
    errors: [],
  };
  for (const section of ['answers', 'authority', 'additional'] as const) {
    for (let index = 0; index < counts[section]; index++) {
      const name = reader.name();
      const type = reader.u16();
      const recordClass = reader.u16();
      const ttl = reader.u32();
      const data = readRecordData(reader, type);
      if (type === Type.OPT) {
        // An OPT record keeps the upper bits of the rcode in the first byte of its TTL.
        response.rcode |= (ttl >>> 24) << 4;
        response.errors.push(...extendedErrors(data));
      } else if (recordClass === Class.IN) {
        response[section].push({ name, type, ttl: ttl > MAX_TTL ? 0 : ttl, data });
      }
    }
  }
  // Some servers leave bytes after the last record, which every other client passes over too.
  return response;
}

function extendedErrors(options: Uint8Array): ExtendedError[] {
  const errors: ExtendedError[] = [];
  const reader = new WireReader(options);
  while (!reader.done) {
    const option = reader.u16();
    const value = new WireReader(reader.take(reader.u16()));
    if (option !== Option.EXTENDED_ERROR) continue;
    errors.push({ code: value.u16(), text: new TextDecoder().decode(value.rest()) });
  }
  return errors;
}

/** The name that a CNAME record points to. */
export function targetOf({ data }: ResourceRecord): string {
  return data instanceof Uint8Array ? new WireReader(data).name() : String(data);
}
