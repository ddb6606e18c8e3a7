// What an isolate gathers about its own use, until a call to the Registry takes it along.

import type { QueryCounts, TokenUses } from '../api/reports.ts';
import { FAILED_OPEN, TOKEN_USE_STEP_MS, WAITED } from '../api/reports.ts';
import { rcodeName, Type } from '../dns/codes.ts';
import type { Reply } from '../dns/reply.ts';
import type { Grant } from '../registry/roles.ts';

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

/** Notes which tokens this isolate has accepted, until a call to the Registry takes them along. */
export class TokenUseLog {
  readonly #notedAt = new Map<string, number>();
  #unreported: TokenUses | undefined;

  add({ id }: Grant, now: number): void {
    if (id === undefined || now < (this.#notedAt.get(id) ?? -Infinity) + TOKEN_USE_STEP_MS) return;
    this.#notedAt.set(id, now);
    this.#unreported ??= {};
    this.#unreported[id] = now;
  }

  take(): TokenUses | undefined {
    const taken = this.#unreported;
    this.#unreported = undefined;
    return taken;
  }

  /** Takes back what did not reach the Registry. */
  restore(uses: TokenUses | undefined): void {
    if (uses) this.#unreported = { ...uses, ...this.#unreported };
  }
}
