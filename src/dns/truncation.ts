import { MAX_MESSAGE_BYTES, PADDING_BLOCK, Type } from './codes.ts';
import type { RecordWriter } from './record-writer.ts';
import type { Reply } from './reply.ts';

/** How large a transport lets a reply be. */
export interface SizeLimits {
  /** A reply that would be larger is cut short, and has the TC flag. */
  messageBytes: number;
  /**
   * If this is given, unsigned addresses stop at this size with no TC flag. Some of the addresses are a whole answer,
   * and a client that has no larger transport to try would discard a truncated one.
   */
  addressReplyBytes?: number;
}

export const DOH_LIMITS: SizeLimits = {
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
