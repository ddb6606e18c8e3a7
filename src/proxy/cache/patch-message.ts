// These functions work in place on messages that the proxy itself has encoded, so they check nothing.
import { Type } from '../../dns/codes.ts';

export const FLAGS_AT = 2;
export const COUNT_AT = { answers: 6, additional: 10 };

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
export function optAt(message: Buffer, questionEnd: number): number {
  let last = questionEnd;
  for (let at = questionEnd; at < message.length; at = afterRecord(message, afterName(message, at))) last = at;
  return last;
}

export function ageRecords(message: Buffer, questionEnd: number, seconds: number): void {
  for (let at = questionEnd; at < message.length; ) {
    const fieldsAt = afterName(message, at);
    if (message.readUInt16BE(fieldsAt + FIELD.type) === Type.OPT) return;
    const ttl = message.readUInt32BE(fieldsAt + FIELD.ttl);
    message.writeUInt32BE(Math.max(0, ttl - seconds), fieldsAt + FIELD.ttl);
    at = afterRecord(message, fieldsAt);
  }
}

/** Shuffles the data of the last `count` answers. They are addresses of one name, so all else about them is alike. */
export function shuffleAddresses(message: Buffer, questionEnd: number, count: number): void {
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
