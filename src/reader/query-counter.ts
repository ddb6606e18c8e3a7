import { FAILED_OPEN, type QueryCounts, WAITED } from '../api/registry.ts';
import { rcodeName, Type } from '../dns/codes.ts';
import type { Reply } from '../dns/reply.ts';

/** Other types are counted together, so that clients cannot make up labels. */
const NAMED_TYPES = new Map<number, string>(Object.entries(Type).map(([name, type]) => [type, name]));

/** The other keys pack an rcode and a type, so none is negative. */
const FAILED_OPEN_KEY = -1;
const WAITED_KEY = -2;

function labelOf(key: number): string {
  if (key === FAILED_OPEN_KEY) return FAILED_OPEN;
  if (key === WAITED_KEY) return WAITED;
  return `${rcodeName(key >> 16)} ${NAMED_TYPES.get(key & 0xffff) ?? 'other'}`;
}

/** Counts this isolate's queries until a call to the Registry takes them along. */
export class QueryCounter {
  #counts = new Map<number, number>();

  add({ rcode, hasFailedOpen }: Reply, type: number): void {
    this.#raise((rcode << 16) | (NAMED_TYPES.has(type) ? type : 0), 1);
    if (hasFailedOpen) this.#raise(FAILED_OPEN_KEY, 1);
  }

  /** Notes that a query found no catalog that it could use, and waited for one. */
  addWait(): void {
    this.#raise(WAITED_KEY, 1);
  }

  #raise(key: number, count: number): void {
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + count);
  }

  /** Hands over the counts so far, and a way to give them back if they do not arrive. */
  take(): { counts: QueryCounts; restore(): void } | undefined {
    const taken = this.#counts;
    if (taken.size === 0) return undefined;
    this.#counts = new Map();
    return {
      counts: Object.fromEntries([...taken].map(([key, count]) => [labelOf(key), count])),
      restore: () => {
        for (const [key, count] of taken) this.#raise(key, count);
      },
    };
  }
}
