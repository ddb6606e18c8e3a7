/// <reference path="./dns-packet-types.d.ts" />
import { Buffer } from 'node:buffer';
import type { Codec } from 'dns-packet/index.js';
import { MAX_MESSAGE_BYTES } from './codes.ts';
import { parentOf, unescaped } from './name.ts';

const POINTER = 0xc000;
const MAX_POINTER_TARGET = 0x3fff;
const DOT = 0x2e;
const BACKSLASH = 0x5c;
const ESCAPE_DIGITS = 3;

/** dns-packet throws at the end of a buffer, so there is room for the one record that turns out not to fit. */
const SPARE_BYTES = 1024;

// Writing never awaits, so one buffer serves every message. Writes past its end are dropped, but `offset` counts them.
const scratch = Buffer.alloc(MAX_MESSAGE_BYTES + SPARE_BYTES);

/** Writes one DNS message. Finish it before starting another. */
export class WireWriter {
  offset = 0;
  /** This says where each name stands, so that a later one can point to it. */
  #written: Map<string, number> | undefined;

  u8(value: number): void {
    scratch[this.offset++] = value;
  }

  u16(value: number): void {
    this.u8(value >> 8);
    this.u8(value);
  }

  u32(value: number): void {
    this.u16(value >>> 16);
    this.u16(value & 0xffff);
  }

  bytes(source: Uint8Array, start = 0, end = source.length): void {
    for (let at = start; at < end; at++) scratch[this.offset++] = source[at] as number;
  }

  zeros(count: number): void {
    scratch.fill(0, this.offset, this.offset + count);
    this.offset += count;
  }

  /** Writes a record's data, and its length, with one of dns-packet's codecs. */
  encoded<Data>(codec: Codec<Data, unknown>, data: Data): void {
    codec.encode(data, scratch, this.offset);
    this.offset += codec.encodingLength(data);
  }

  /** Writes a length byte, then one byte for each character. */
  #label(text: string): void {
    this.u8(text.length);
    for (let at = 0; at < text.length; at++) this.u8(text.charCodeAt(at));
  }

  pointer(target: number): void {
    this.u16(POINTER | target);
  }

  /** Lets later names point to `name`, which stands at `offset`. */
  remember(name: string, offset: number): void {
    this.#written ??= new Map();
    if (offset <= MAX_POINTER_TARGET) this.#written.set(name, offset);
  }

  /** Takes back all that was written from `offset` on. No later name may point there. */
  takeBackTo(offset: number): void {
    this.offset = offset;
    for (const [name, at] of this.#written ?? []) if (at >= offset) this.#written?.delete(name);
  }

  name(name: string, compress = true): void {
    // A name that may not point back, and is too far in to be pointed at, needs no look-up.
    const isOnItsOwn = !compress && this.offset > MAX_POINTER_TARGET;
    let rest = name;
    while (rest !== '' && !isOnItsOwn && !this.#written?.has(rest)) {
      this.remember(rest, this.offset);
      const dot = rest.indexOf('.');
      this.#label(unescaped(dot < 0 ? rest : rest.slice(0, dot)));
      rest = parentOf(rest);
    }
    const earlier = compress ? this.#written?.get(rest) : undefined;
    if (earlier === undefined) this.#spellOut(rest);
    else this.pointer(earlier);
  }

  /** Writes a name in full. A large SRV reply has a thousand, so this makes no string on the way. */
  #spellOut(name: string): void {
    let { offset } = this;
    for (let at = 0; at < name.length; at++) {
      const lengthAt = offset++;
      for (; at < name.length && name.charCodeAt(at) !== DOT; at++) {
        const code = name.charCodeAt(at);
        scratch[offset++] = code === BACKSLASH ? Number(name.slice(at + 1, at + 1 + ESCAPE_DIGITS)) : code;
        if (code === BACKSLASH) at += ESCAPE_DIGITS;
      }
      scratch[lengthAt] = offset - lengthAt - 1;
    }
    this.offset = offset;
    this.u8(0);
  }

  patchU16(at: number, value: number): void {
    scratch[at] = value >> 8;
    scratch[at + 1] = value;
  }

  /** Leaves room for a 16-bit length, and gives the place to hand to `patchLength`. */
  reserveLength(): number {
    const at = this.offset;
    this.u16(0);
    return at;
  }

  /** Fills in the 16-bit length at `at`, for all that has been written after it. */
  patchLength(at: number): void {
    this.patchU16(at, this.offset - at - 2);
  }

  finish(): Uint8Array<ArrayBuffer> {
    const message = Buffer.allocUnsafe(this.offset);
    message.set(new Uint8Array(scratch.buffer, scratch.byteOffset, this.offset));
    return message;
  }
}
