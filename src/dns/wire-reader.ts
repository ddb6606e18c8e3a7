import { BYTE_TEXT, MAX_LABEL_LENGTH } from './name.ts';

const MAX_NAME_BYTES = 255;
/** A name has at most 127 labels, so an honest one needs no more pointers than that. */
const MAX_POINTERS = 127;
const POINTER = 0xc0;

export class MalformedMessage extends Error {}

/** Reads a DNS message from front to back. Every read is bounds-checked. */
export class WireReader {
  readonly bytes: Uint8Array;
  offset: number;

  constructor(bytes: Uint8Array, offset = 0) {
    this.bytes = bytes;
    this.offset = offset;
  }

  get done(): boolean {
    return this.offset === this.bytes.length;
  }

  u8(): number {
    return this.#at(this.offset++);
  }

  u16(): number {
    return (this.u8() << 8) | this.u8();
  }

  u32(): number {
    return this.u16() * 0x10000 + this.u16();
  }

  take(length: number): Uint8Array {
    if (length < 0 || this.offset + length > this.bytes.length) throw new MalformedMessage('the message is cut off');
    this.offset += length;
    return this.bytes.subarray(this.offset - length, this.offset);
  }

  rest(): Uint8Array {
    return this.take(this.bytes.length - this.offset);
  }

  /** Reads a name. `copy` receives its bytes with every pointer expanded. */
  name(copy?: number[]): string {
    let name = '';
    let size = 1;
    let at = this.offset;
    // A pointer must lead to before the labels that it follows, so that pointers cannot form a loop.
    let start = at;
    let pointers = 0;
    for (let length = this.#at(at++); length !== 0; length = this.#at(at++)) {
      if (length >= POINTER) {
        const target = ((length - POINTER) << 8) | this.#at(at++);
        // Whatever follows the name stands after its first pointer.
        if (pointers++ === 0) this.offset = at;
        if (target >= start || pointers > MAX_POINTERS) throw new MalformedMessage('a name has a bad pointer');
        at = start = target;
        continue;
      }
      size += length + 1;
      if (length > MAX_LABEL_LENGTH || size > MAX_NAME_BYTES) throw new MalformedMessage('a name is too long');
      copy?.push(length, ...this.bytes.subarray(at, at + length));
      if (name !== '') name += '.';
      for (const end = at + length; at < end; at++) name += BYTE_TEXT[this.#at(at)];
    }
    if (pointers === 0) this.offset = at;
    copy?.push(0);
    return name;
  }

  #at(index: number): number {
    const byte = this.bytes[index];
    if (byte === undefined) throw new MalformedMessage('the message is cut off');
    return byte;
  }
}
