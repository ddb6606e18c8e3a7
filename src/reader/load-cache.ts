import { LRUCache } from 'lru-cache';
import { type Clock, sleep } from '../base/clock.ts';
import { WAIT_STEP_MS } from './stores.ts';

const MAX_HEAP_BYTES = 32 * 1024 * 1024;
/** A headless name reads from every cluster that has it, and all of those reads should be one round trip. */
const MAX_LOADS_IN_FLIGHT = 256;
/** A load that takes longer belongs to a request that was cancelled. */
const LOAD_LEASE_MS = 2500;

export interface Loaded<Value> {
  value: Value;
  heapBytes: number;
}

/** Holds parsed blobs within a heap budget, and lets only one request at a time load each. */
export class LoadCache {
  readonly #clock: Clock;
  readonly #values = new LRUCache<string, object>({ maxSize: MAX_HEAP_BYTES });
  readonly #loadingUntil = new Map<string, number>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  peek<Value extends object>(key: string): Value | undefined {
    return this.#values.get(key) as Value | undefined;
  }

  async get<Value extends object>(key: string, load: () => Promise<Loaded<Value>>): Promise<Value> {
    const giveUpAt = this.#clock.now() + LOAD_LEASE_MS;
    for (let step = WAIT_STEP_MS; ; step = Math.min(step * 1.5, 50)) {
      const cached = this.peek<Value>(key);
      if (cached) return cached;
      if (this.#mayLoad(key)) break;
      if (this.#clock.now() > giveUpAt) throw new Error('too many reads are waiting');
      await sleep(this.#clock, step);
    }
    this.#loadingUntil.set(key, this.#clock.now() + LOAD_LEASE_MS);
    try {
      const { value, heapBytes } = await load();
      this.#values.set(key, value, { size: Math.min(Math.ceil(heapBytes), MAX_HEAP_BYTES) });
      return value;
    } finally {
      this.#loadingUntil.delete(key);
    }
  }

  #mayLoad(key: string): boolean {
    for (const [loading, until] of this.#loadingUntil) {
      if (until <= this.#clock.now()) this.#loadingUntil.delete(loading);
    }
    return !this.#loadingUntil.has(key) && this.#loadingUntil.size < MAX_LOADS_IN_FLIGHT;
  }
}
