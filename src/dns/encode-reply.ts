import { printableLine } from '../base/quoting.ts';
import {
  DNSSEC_OK,
  Flag,
  HEADER_BYTES,
  MAX_MESSAGE_BYTES,
  OPTION_HEADER_BYTES,
  Option,
  PADDING_BLOCK,
  Type,
} from './codes.ts';
import type { Edns, Query } from './query.ts';
import { RecordWriter } from './record-writer.ts';
import type { Reply } from './reply.ts';
import type { WireWriter } from './wire-writer.ts';

/** How large a transport lets a reply be. */
interface SizeLimits {
  /** A reply that would be larger is cut short, and has the TC flag. */
  messageBytes: number;
  /**
   * If this is given, unsigned addresses stop at this size with no TC flag. Some of the addresses are a whole answer,
   * and a client that has no larger transport to try would discard a truncated one.
   */
  addressReplyBytes?: number;
}

const DOH_LIMITS: SizeLimits = {
  messageBytes: MAX_MESSAGE_BYTES,
  // curl gives up at 3,000 bytes, and Firefox at 3,200.
  addressReplyBytes: 6 * PADDING_BLOCK,
};

/** How many records of each section were written. */
export interface Written {
  answers: number;
  authority: number;
  additional: number;
  truncated: boolean;
}

/** Writes as much of a reply as fits, and leaves room for the OPT record that follows it. */
export function writeWhatFits(
  writer: RecordWriter,
  reply: Reply,
  limits: SizeLimits,
  opt: { bytes: number; padded: boolean },
): Written {
  const { messageBytes, addressReplyBytes } = limits;
  const lostToPadding = opt.padded ? messageBytes % PADDING_BLOCK : 0;
  const room = messageBytes - lostToPadding - opt.bytes;

  const rrsetType = reply.rrset[0]?.type;
  const subsetWillDo = addressReplyBytes !== undefined && (rrsetType === Type.A || rrsetType === Type.AAAA);
  const rrsetRoom = subsetWillDo ? Math.min(room, addressReplyBytes - opt.bytes) : room;

  const ordered = writer.inOrder(reply.answers, room);
  const shuffled = writer.shuffled(reply.rrset, rrsetRoom);
  const answers = ordered + shuffled;
  const lostAnswers = ordered < reply.answers.length || (shuffled < reply.rrset.length && !subsetWillDo);
  if (lostAnswers) return { answers, authority: 0, additional: 0, truncated: true };

  const authority = writer.inOrder(reply.authority, room);
  if (authority < reply.authority.length) return { answers, authority, additional: 0, truncated: true };

  // A client can do without additional records, so leaving some out is no truncation (RFC 2181, 9).
  return { answers, authority, additional: writer.wholeNames(reply.additional, room), truncated: false };
}

const MAX_ERROR_TEXT = 400;
const EMPTY_OPT_BYTES = 11;
/** A datagram of this size crosses any IPv6 path without being fragmented. */
export const UDP_SIZE = 1232;

/** These are the places of the header's fields. */
const HEADER = { flags: 2, questions: 4, answers: 6, authority: 8, additional: 10 };

const utf8 = new TextEncoder();

/** Writes the response to `query`. Whatever does not fit `limits` is left out, as `writeWhatFits` decides. */
export function encodeReply(
  query: Query,
  reply: Reply,
  recursionAvailable: boolean,
  limits: SizeLimits = DOH_LIMITS,
): Uint8Array<ArrayBuffer> {
  const { edns } = query;
  const errors = edns ? reply.errors.map(({ code, text }) => errorOption(code, text)) : [];
  const opt = { bytes: edns ? optBytes(edns, errors) : 0, padded: edns?.padded ?? false };

  const writer = new RecordWriter(query);
  const written = writeWhatFits(writer, reply, limits, opt);
  if (edns) writeOpt(writer, edns, reply.rcode, errors);

  writer.patchU16(HEADER.flags, flagsOf(query, reply, written.truncated, recursionAvailable));
  writer.patchU16(HEADER.questions, query.questionEnd > HEADER_BYTES ? 1 : 0);
  writer.patchU16(HEADER.answers, written.answers);
  writer.patchU16(HEADER.authority, written.authority);
  writer.patchU16(HEADER.additional, written.additional + (edns ? 1 : 0));
  return writer.finish();
}

function flagsOf(query: Query, reply: Reply, truncated: boolean, recursionAvailable: boolean): number {
  const echoed = query.flags & (Flag.OPCODE | Flag.RD | Flag.CD);
  const understandsAd = query.edns?.dnssecOk || (query.flags & Flag.AD) !== 0;
  let flags = Flag.QR | echoed | (reply.rcode & 0xf);
  if (reply.authoritative) flags |= Flag.AA;
  if (truncated) flags |= Flag.TC;
  if (recursionAvailable) flags |= Flag.RA;
  if (reply.authenticated && understandsAd) flags |= Flag.AD;
  return flags;
}

/** Gives the size of the OPT record before any padding is put in it. */
function optBytes(edns: Edns, errors: Uint8Array[]): number {
  let bytes = EMPTY_OPT_BYTES;
  if (edns.padded) bytes += OPTION_HEADER_BYTES;
  for (const error of errors) bytes += OPTION_HEADER_BYTES + error.length;
  return bytes;
}

function errorOption(code: number, text: string): Uint8Array {
  return Uint8Array.of(code >> 8, code, ...utf8.encode(printableLine(text).slice(0, MAX_ERROR_TEXT)));
}

function writeOpt(writer: WireWriter, edns: Edns, rcode: number, errors: Uint8Array[]): void {
  // The record's owner is the root, which is one zero byte.
  writer.u8(0);
  writer.u16(Type.OPT);
  writer.u16(UDP_SIZE);
  // In place of a TTL come the upper bits of the rcode, the version of EDNS, and the flags.
  writer.u8(rcode >> 4);
  writer.u8(0);
  writer.u16(edns.dnssecOk ? DNSSEC_OK : 0);
  const lengthAt = writer.reserveLength();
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
