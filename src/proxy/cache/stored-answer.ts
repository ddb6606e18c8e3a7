// A cached answer, kept as it goes on the wire. It is patched in place, and since the proxy itself has encoded it,
// nothing is checked.

import { Flag, HEADER_BYTES, MAX_MESSAGE_BYTES, QUESTION_TAIL_BYTES, Rcode, Type } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { isCapital } from '../../dns/name.ts';
import { parseResponse } from '../../dns/parse-response.ts';
import { encodeQuery, parseQuery, type Query } from '../../dns/query.ts';
import type { Reply, ResourceRecord } from '../../dns/reply.ts';

const FLAGS_AT = 2;
const COUNT_AT = { answers: 6, additional: 10 };

/** These are the places of a record's fields, counted from the end of its name. */
const FIELD = { type: 0, ttl: 4, dataBytes: 8, data: 10 };
const POINTER = 0xc0;

function afterName(message: Buffer, nameAt: number): number {
  let at = nameAt;
  for (let length = message[at] as number; length !== 0; length = message[at] as number) {
    if (length >= POINTER) return at + 2;
    at += 1 + length;
  }
  return at + 1;
}

function afterRecord(message: Buffer, fieldsAt: number): number {
  return fieldsAt + FIELD.data + message.readUInt16BE(fieldsAt + FIELD.dataBytes);
}

/** Finds the OPT record, which is the last. */
function optAt(message: Buffer, questionEnd: number): number {
  let last = questionEnd;
  for (let at = questionEnd; at < message.length; at = afterRecord(message, afterName(message, at))) last = at;
  return last;
}

function ageRecords(message: Buffer, questionEnd: number, seconds: number): void {
  for (let at = questionEnd; at < message.length; ) {
    const fieldsAt = afterName(message, at);
    if (message.readUInt16BE(fieldsAt + FIELD.type) === Type.OPT) return;
    const ttl = message.readUInt32BE(fieldsAt + FIELD.ttl);
    message.writeUInt32BE(Math.max(0, ttl - seconds), fieldsAt + FIELD.ttl);
    at = afterRecord(message, fieldsAt);
  }
}

/** Shuffles the data of the last `count` answers. They are addresses of one name, so all else about them is alike. */
function shuffleAddresses(message: Buffer, questionEnd: number, count: number): void {
  const answers = message.readUInt16BE(COUNT_AT.answers);
  const places: number[] = [];
  let at = questionEnd;
  for (let index = 0; index < answers; index++) {
    const fieldsAt = afterName(message, at);
    at = afterRecord(message, fieldsAt);
    if (index < answers - count) continue;
    const dataAt = fieldsAt + FIELD.data;
    places.push(dataAt);
    swap(message, dataAt, places[Math.floor(Math.random() * places.length)] as number, at - dataAt);
  }
}

function swap(message: Buffer, first: number, second: number, length: number): void {
  for (let offset = 0; offset < length; offset++) {
    const byte = message[first + offset] as number;
    message[first + offset] = message[second + offset] as number;
    message[second + offset] = byte;
  }
}

/** These are the places of the fields. The message is a whole response with EDNS, less its question. */
const AT = {
  storedAt: 0,
  refreshedAt: 6,
  lifetime: 12,
  generation: 16,
  rrsetSize: 20,
  optBytes: 22,
  hits: 24,
  isDrawn: 25,
  message: 26,
};
const TIME_BYTES = 6;
const MAX_HITS = 255;

export interface Facts {
  storedAt: number;
  /** This is in seconds. */
  lifetime: number;
  generation: number;
  isDrawn: boolean;
}

/** A cached answer. It is kept as it goes on the wire, so that most hits only copy it and patch a few fields. */
export class StoredAnswer {
  readonly bytes: Buffer;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
  }

  /** Gives nothing for a reply that no DNS message can hold. */
  static of({ name, type, edns }: Query, reply: Reply, facts: Facts): StoredAnswer | undefined {
    const query = parseQuery(encodeQuery({ name, type, dnssecOk: edns?.dnssecOk ?? false }));
    const encoded = encodeReply(query, reply, false, { messageBytes: MAX_MESSAGE_BYTES });
    const message = Buffer.from(encoded.buffer, encoded.byteOffset, encoded.length);
    if (message.readUInt16BE(FLAGS_AT) & Flag.TC) return undefined;

    const fields = Buffer.alloc(AT.message);
    fields.writeUIntLE(facts.storedAt, AT.storedAt, TIME_BYTES);
    fields.writeUInt32LE(facts.lifetime, AT.lifetime);
    fields.writeUInt32LE(facts.generation, AT.generation);
    fields.writeUInt16LE(reply.rrset.length, AT.rrsetSize);
    fields.writeUInt16LE(message.length - optAt(message, query.questionEnd), AT.optBytes);
    fields.writeUInt8(Number(facts.isDrawn), AT.isDrawn);
    const parts = [fields, message.subarray(0, HEADER_BYTES), message.subarray(query.questionEnd)];
    return new StoredAnswer(Buffer.concat(parts));
  }

  get storedAt(): number {
    return this.bytes.readUIntLE(AT.storedAt, TIME_BYTES);
  }

  /** This is when a refresh last began in the background. */
  get refreshedAt(): number {
    return this.bytes.readUIntLE(AT.refreshedAt, TIME_BYTES);
  }

  set refreshedAt(time: number) {
    this.bytes.writeUIntLE(time, AT.refreshedAt, TIME_BYTES);
  }

  get lifetime(): number {
    return this.bytes.readUInt32LE(AT.lifetime);
  }

  get generation(): number {
    return this.bytes.readUInt32LE(AT.generation);
  }

  get isDrawn(): boolean {
    return this.bytes[AT.isDrawn] === 1;
  }

  get deniesName(): boolean {
    return (this.bytes.readUInt16BE(AT.message + FLAGS_AT) & 0xf) === Rcode.NXDOMAIN;
  }

  /** Counts a hit, and says how many there have been. */
  countHit(): number {
    const hits = Math.min(MAX_HITS, (this.bytes[AT.hits] as number) + 1);
    this.bytes[AT.hits] = hits;
    return hits;
  }

  /** Reads the answer back, with each TTL passed through `ttlOf`. */
  toReply(query: Query, ttlOf: (stored: number) => number): Reply {
    const message = this.#messageFor(query, true);
    // Other names point into the question, and must not take on its capitals.
    lowerCaseName(message, HEADER_BYTES, query.questionEnd - QUESTION_TAIL_BYTES);
    const { rcode, flags, answers, authority, additional, errors } = parseResponse(message);
    const aged = (records: ResourceRecord[]) => records.map((record) => ({ ...record, ttl: ttlOf(record.ttl) }));
    const rrsetFrom = answers.length - this.bytes.readUInt16LE(AT.rrsetSize);
    return {
      rcode,
      authoritative: (flags & Flag.AA) !== 0,
      authenticated: (flags & Flag.AD) !== 0,
      answers: aged(answers.slice(0, rrsetFrom)),
      rrset: aged(answers.slice(rrsetFrom)),
      authority: aged(authority),
      additional: aged(additional),
      errors,
    };
  }

  /** Gives what encoding `toReply` would give, at a fraction of the cost, or nothing if patching is not enough. */
  toMessage(query: Query, ageSeconds: number, isRecursive: boolean, maxBytes: number): Buffer | undefined {
    const rrsetSize = this.bytes.readUInt16LE(AT.rrsetSize);
    const isAddresses = query.type === Type.A || query.type === Type.AAAA;
    if ((rrsetSize > 1 && !isAddresses) || hasCapitals(query)) return undefined;
    const message = this.#messageFor(query, query.edns !== undefined);
    if (message.length > maxBytes) return undefined;

    let flags = message.readUInt16BE(FLAGS_AT) & ~(Flag.RD | Flag.CD);
    flags |= query.flags & (Flag.RD | Flag.CD);
    if (isRecursive) flags |= Flag.RA;
    if (!query.edns?.dnssecOk && !(query.flags & Flag.AD)) flags &= ~Flag.AD;
    message.writeUInt16BE(flags, FLAGS_AT);
    if (ageSeconds > 0) ageRecords(message, query.questionEnd, ageSeconds);
    if (rrsetSize > 1) shuffleAddresses(message, query.questionEnd, rrsetSize);
    return message;
  }

  /** Puts the query's own ID and question into a copy of the message. */
  #messageFor({ bytes: asked, questionEnd }: Query, withOpt: boolean): Buffer {
    const { bytes } = this;
    const recordsAt = AT.message + HEADER_BYTES;
    const recordBytes = bytes.length - recordsAt - (withOpt ? 0 : bytes.readUInt16LE(AT.optBytes));
    const message = Buffer.allocUnsafe(questionEnd + recordBytes);
    // For so few bytes, loops are faster than calls to `copy`.
    for (let at = 0; at < questionEnd; at++) message[at] = asked[at] as number;
    for (let at = FLAGS_AT; at < HEADER_BYTES; at++) message[at] = bytes[AT.message + at] as number;
    for (let at = 0; at < recordBytes; at++) message[questionEnd + at] = bytes[recordsAt + at] as number;
    if (!withOpt) message.writeUInt16BE(message.readUInt16BE(COUNT_AT.additional) - 1, COUNT_AT.additional);
    return message;
  }
}

function hasCapitals({ bytes, questionEnd }: Query): boolean {
  for (let at = HEADER_BYTES; at < questionEnd - QUESTION_TAIL_BYTES; at++) {
    if (isCapital(bytes[at] as number)) return true;
  }
  return false;
}

/** A label's length is at most 63, so it is never taken for a capital. */
function lowerCaseName(bytes: Uint8Array, from: number, to: number): void {
  for (let at = from; at < to; at++) {
    const byte = bytes[at] as number;
    if (isCapital(byte)) bytes[at] = byte | 0x20;
  }
}

/** Gives all that can change a query's answer: its name in lower case, its type, and the DO and CD flags. */
export function keyOf({ bytes, questionEnd, type, flags, edns }: Query): Buffer {
  const nameBytes = questionEnd - QUESTION_TAIL_BYTES - HEADER_BYTES;
  const key = Buffer.allocUnsafe(nameBytes + 3);
  for (let at = 0; at < nameBytes; at++) key[at] = bytes[HEADER_BYTES + at] as number;
  lowerCaseName(key, 0, nameBytes);
  key.writeUInt16BE(type, nameBytes);
  key[nameBytes + 2] = (flags & Flag.CD) | (edns?.dnssecOk ? 1 : 0);
  return key;
}
