const SLAB_BYTES = 64 * 1024;
const MAX_POOLED_BYTES = 4096;

let slab = new ArrayBuffer(SLAB_BYTES);
let used = 0;

/** Zeroed bytes, cut from a larger buffer because one for each message costs more than parsing it. None is reused. */
export function allocateBytes(length: number): Uint8Array<ArrayBuffer> {
  if (length > MAX_POOLED_BYTES) return new Uint8Array(length);
  if (used + length > SLAB_BYTES) {
    slab = new ArrayBuffer(SLAB_BYTES);
    used = 0;
  }
  used += length;
  return new Uint8Array(slab, used - length, length);
}
