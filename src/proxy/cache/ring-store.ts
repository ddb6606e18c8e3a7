import { randomInt } from 'node:crypto';

/** These are the places of an item's fields. Its key follows them, and then its value. */
const ITEM = { next: 0, valueBytes: 4, keyBytes: 8, key: 10 };
const NONE = -1;
const BYTES_PER_BUCKET = 128;
const FNV_PRIME = 0x01000193;

/**
 * A map from bytes to bytes in one buffer of a fixed size, which makes room by dropping its oldest items. A Map of
 * objects would take several times the memory, and the garbage collector would have to walk it.
 */
export class RingStore {
  readonly #ring: Buffer;
  /** Each bucket has the place of its first item, and each item that of the next. */
  readonly #buckets: Int32Array;
  /** Clients choose the keys, so they must not be able to tell which ones share a bucket. */
  readonly #seed = randomInt(2 ** 31);
  #writeAt = 0;
  /** What is left of the previous lap of the ring lies between these two places. */
  #oldestAt = 0;
  #lapEnd = 0;
  size = 0;

  constructor(bytes: number) {
    this.#ring = Buffer.alloc(bytes);
    this.#buckets = new Int32Array(Math.ceil(bytes / BYTES_PER_BUCKET)).fill(NONE);
  }

  /** Gives a view of the value, which may be changed in place. It is good only until the next `set`. */
  get(key: Uint8Array): Buffer | undefined {
    const at = this.#find(key);
    return at === NONE ? undefined : this.#ring.subarray(at + ITEM.key + key.length, this.#endOf(at));
  }

  set(key: Uint8Array, value: Uint8Array): void {
    // A refreshed answer mostly has the same size, and then it need not push anything out.
    const earlier = this.get(key);
    if (earlier?.length === value.length) {
      earlier.set(value);
      return;
    }
    this.delete(key);
    const at = this.#allocate(ITEM.key + key.length + value.length);
    const bucket = this.#bucketOf(key);
    this.#ring.writeInt32LE(this.#firstIn(bucket), at + ITEM.next);
    this.#ring.writeUInt32LE(value.length, at + ITEM.valueBytes);
    this.#ring.writeUInt16LE(key.length, at + ITEM.keyBytes);
    this.#ring.set(key, at + ITEM.key);
    this.#ring.set(value, at + ITEM.key + key.length);
    this.#buckets[bucket] = at;
    this.size++;
  }

  delete(key: Uint8Array): void {
    const at = this.#find(key);
    if (at !== NONE) this.#unlink(at);
  }

  #allocate(bytes: number): number {
    if (this.#writeAt + bytes > this.#ring.length) {
      this.#dropUpTo(this.#lapEnd);
      this.#lapEnd = this.#writeAt;
      this.#oldestAt = 0;
      this.#writeAt = 0;
    }
    const at = this.#writeAt;
    this.#writeAt += bytes;
    this.#dropUpTo(Math.min(this.#writeAt, this.#lapEnd));
    return at;
  }

  #dropUpTo(end: number): void {
    for (; this.#oldestAt < end; this.#oldestAt = this.#endOf(this.#oldestAt)) this.#unlink(this.#oldestAt);
  }

  /** Takes an item out of its bucket, unless that has been done before. */
  #unlink(item: number): void {
    const keyAt = item + ITEM.key;
    const bucket = this.#bucketOf(this.#ring.subarray(keyAt, keyAt + this.#keyBytesOf(item)));
    let previous = NONE;
    for (let at = this.#firstIn(bucket); at !== item; at = this.#nextOf(at)) {
      if (at === NONE) return;
      previous = at;
    }
    if (previous === NONE) this.#buckets[bucket] = this.#nextOf(item);
    else this.#ring.writeInt32LE(this.#nextOf(item), previous + ITEM.next);
    this.size--;
  }

  #find(key: Uint8Array): number {
    let at = this.#firstIn(this.#bucketOf(key));
    while (at !== NONE && !this.#hasKey(at, key)) at = this.#nextOf(at);
    return at;
  }

  #hasKey(item: number, key: Uint8Array): boolean {
    if (this.#keyBytesOf(item) !== key.length) return false;
    const ring = this.#ring;
    const keyAt = item + ITEM.key;
    for (let index = 0; index < key.length; index++) {
      if (ring[keyAt + index] !== key[index]) return false;
    }
    return true;
  }

  /** The hash is FNV-1a. Its upper bits choose the bucket, because they depend on all of the seed. */
  #bucketOf(key: Uint8Array): number {
    let hash = this.#seed;
    for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ (key[index] as number), FNV_PRIME);
    return Math.floor(((hash >>> 0) / 2 ** 32) * this.#buckets.length);
  }

  #firstIn(bucket: number): number {
    return this.#buckets[bucket] as number;
  }

  #nextOf(item: number): number {
    return this.#ring.readInt32LE(item + ITEM.next);
  }

  #keyBytesOf(item: number): number {
    return this.#ring.readUInt16LE(item + ITEM.keyBytes);
  }

  #endOf(item: number): number {
    return item + ITEM.key + this.#keyBytesOf(item) + this.#ring.readUInt32LE(item + ITEM.valueBytes);
  }
}
