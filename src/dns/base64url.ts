import { allocateBytes } from './byte-pool.ts';

const ALPHABET = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
const VALUES = Int8Array.from({ length: 128 }, (_, code) => ALPHABET.indexOf(String.fromCharCode(code)));

/** Decodes unpadded base64url from `start` on. Gives nothing for any other character, which `Buffer` would skip. */
export function decodeBase64Url(text: string, start = 0): Uint8Array | undefined {
  const length = text.length - start;
  if (length % 4 === 1) return undefined;
  const bytes = allocateBytes((length * 3) >> 2);
  let written = 0;
  // The lowest `bits` bits of `pending` have been read, and are not yet in a byte.
  let pending = 0;
  let bits = 0;
  for (let at = start; at < text.length; at++) {
    const value = VALUES[text.charCodeAt(at)] ?? -1;
    if (value < 0) return undefined;
    pending = (pending << 6) | value;
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes[written++] = pending >> bits;
  }
  return bytes;
}
