import { Class, DNSSEC_OK, Flag, HEADER_BYTES, MAX_MESSAGE_BYTES, Option, Type } from './codes.ts';
import { parentOf } from './name.ts';
import type { Edns, Query } from './query.ts';
import { writeRecordData } from './record-data.ts';
import type { Reply, ResourceRecord } from './reply.ts';
import { WireWriter } from './wire-writer.ts';

/** RFC 8467's block size for responses. */
const PADDING_BLOCK = 468;
/** Six padding blocks: curl gives up at 3,000 bytes and Firefox at 3,200. */
export const MAX_ADDRESS_REPLY_BYTES = 6 * PADDING_BLOCK;
const MAX_PADDED_BYTES = MAX_MESSAGE_BYTES - (MAX_MESSAGE_BYTES % PADDING_BLOCK);
const MAX_ERROR_TEXT = 400;
const OPT_BYTES = 11;
const OPTION_HEADER_BYTES = 4;
const UDP_SIZE = 1232;

const utf8 = new TextEncoder();

export function encodeReply(query: Query, reply: Reply, recursionAvailable: boolean): Uint8Array<ArrayBuffer> {
  const { edns } = query;
  const errors = edns ? reply.errors.map(({ code, text }) => errorOption(code, text)) : [];
  let optBytes = edns ? OPT_BYTES + (edns.padded ? OPTION_HEADER_BYTES : 0) : 0;
  for (const error of errors) optBytes += OPTION_HEADER_BYTES + error.length;
  const room = (edns?.padded ? MAX_PADDED_BYTES : MAX_MESSAGE_BYTES) - optBytes;

  const writer = new RecordWriter(query);
  const ownType = reply.rrset[0]?.type;
  const isAddresses = ownType === Type.A || ownType === Type.AAAA;
  const ordered = writer.inOrder(reply.answers, room);
  const shuffled = writer.shuffled(reply.rrset, isAddresses ? MAX_ADDRESS_REPLY_BYTES - optBytes : room);
  // A subset of the addresses is a whole answer: with TC, clients would discard it.
  let truncated = ordered < reply.answers.length || (!isAddresses && shuffled < reply.rrset.length);
  const authority = truncated ? 0 : writer.inOrder(reply.authority, room);
  truncated ||= authority < reply.authority.length;
  const additional = truncated ? 0 : writer.wholeNames(reply.additional, room);
  if (edns) writeOpt(writer, edns, reply.rcode, errors);

  let flags = Flag.QR | (query.flags & (Flag.OPCODE | Flag.RD | Flag.CD)) | (reply.rcode & 0xf);
  if (reply.authoritative) flags |= Flag.AA;
  if (truncated) flags |= Flag.TC;
  if (recursionAvailable) flags |= Flag.RA;
  if (reply.authenticated && (edns?.dnssecOk || query.flags & Flag.AD)) flags |= Flag.AD;
  writer.patchU16(2, flags);
  writer.patchU16(4, query.questionEnd > HEADER_BYTES ? 1 : 0);
  writer.patchU16(6, ordered + shuffled);
  writer.patchU16(8, authority);
  writer.patchU16(10, additional + (edns ? 1 : 0));
  return writer.finish();
}

function errorOption(code: number, text: string): Uint8Array {
  return Uint8Array.of(code >> 8, code, ...utf8.encode(text.slice(0, MAX_ERROR_TEXT)));
}

function writeOpt(writer: WireWriter, edns: Edns, rcode: number, errors: Uint8Array[]): void {
  writer.u8(0);
  writer.u16(Type.OPT);
  writer.u16(UDP_SIZE);
  writer.u16((rcode >> 4) << 8);
  writer.u16(edns.dnssecOk ? DNSSEC_OK : 0);
  const lengthAt = writer.offset;
  writer.u16(0);
  for (const error of errors) {
    writer.u16(Option.EXTENDED_ERROR);
    writer.u16(error.length);
    writer.bytes(error);
  }
  if (edns.padded) {
    const padding = (PADDING_BLOCK - ((writer.offset + OPTION_HEADER_BYTES) % PADDING_BLOCK)) % PADDING_BLOCK;
    writer.u16(Option.PADDING);
    writer.u16(padding);
    writer.zeros(padding);
  }
  writer.patchLength(lengthAt);
}

/** Writes records after the echoed question. Each method stops at `limit` bytes and says how many it wrote. */
class RecordWriter extends WireWriter {
  readonly #query: Query;
  #questionShared = false;

  constructor(query: Query) {
    super();
    this.#query = query;
    this.bytes(query.bytes, 0, query.questionEnd);
  }

  inOrder(records: ResourceRecord[], limit: number): number {
    let count = 0;
    while (count < records.length && this.#record(records[count] as ResourceRecord, limit)) count++;
    return count;
  }

  /** Shuffles in place as it goes: the order of an RRset means nothing to whoever else holds it. */
  shuffled(records: ResourceRecord[], limit: number): number {
    for (let count = 0; count < records.length; count++) {
      const pick = count + Math.floor(Math.random() * (records.length - count));
      const record = records[pick] as ResourceRecord;
      records[pick] = records[count] as ResourceRecord;
      records[count] = record;
      if (!this.#record(record, limit)) return count;
    }
    return records.length;
  }

  /** Never writes only some of one name's records, which a client would take for all. */
  wholeNames(records: ResourceRecord[], limit: number): number {
    let keptCount = 0;
    let keptOffset = this.offset;
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as ResourceRecord;
      if (!this.#record(record, limit)) break;
      if (records[index + 1]?.name === record.name) continue;
      keptCount = index + 1;
      keptOffset = this.offset;
    }
    this.offset = keptOffset;
    return keptCount;
  }

  override name(name: string, compress = true): void {
    if (!this.#questionShared) this.#shareQuestion();
    super.name(name, compress);
  }

  /** Lets names point into the question, but only at its lower-case tail, so that targets keep their case. */
  #shareQuestion(): void {
    this.#questionShared = true;
    const { bytes, name, questionEnd } = this.#query;
    let lastCapital = questionEnd - 5;
    while (lastCapital >= HEADER_BYTES && !isCapital(bytes[lastCapital] as number)) lastCapital--;
    for (let rest = name, at = HEADER_BYTES; rest !== ''; rest = parentOf(rest), at += (bytes[at] as number) + 1) {
      if (at > lastCapital) this.remember(rest, at);
    }
  }

  #record(record: ResourceRecord, limit: number): boolean {
    const start = this.offset;
    if (record.name === this.#query.name && record.name !== '') this.pointer(HEADER_BYTES);
    else this.name(record.name);
    this.u16(record.type);
    this.u16(Class.IN);
    this.u32(record.ttl);
    const lengthAt = this.offset;
    this.u16(0);
    writeRecordData(this, record);
    this.patchLength(lengthAt);
    if (this.offset <= limit) return true;
    this.offset = start;
    return false;
  }
}

function isCapital(byte: number): boolean {
  return byte >= 0x41 && byte <= 0x5a;
}
