import type { QueryCounts } from '../api/registry.ts';
import { rcodeName, Type } from '../dns/codes.ts';

/** Other types are counted together, so that clients cannot make up labels. */
const NAMED_TYPES = new Map<number, string>(Object.entries(Type).map(([name, type]) => [type, name]));

/** Counts this isolate's queries until a call to the Registry takes them along. */
export class QueryCounter {
  #counts = new Map<number, number>();

  add(rcode: number, type: number): void {
    const key = (rcode << 16) | (NAMED_TYPES.has(type) ? type : 0);
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
  }

  /** Hands over the counts so far, and a way to give them back if they do not arrive. */
  take(): { counts: QueryCounts; restore(): void } | undefined {
    const taken = this.#counts;
    if (taken.size === 0) return undefined;
    this.#counts = new Map();
    const label = (key: number): string => `${rcodeName(key >> 16)} ${NAMED_TYPES.get(key & 0xffff) ?? 'other'}`;
    return {
      counts: Object.fromEntries([...taken].map(([key, count]) => [label(key), count])),
      restore: () => {
        for (const [key, count] of taken) this.#counts.set(key, (this.#counts.get(key) ?? 0) + count);
      },
    };
  }
}
