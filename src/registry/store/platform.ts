import type { Clock } from '../../base/time.ts';

export type SqlValue = string | number | Uint8Array | null;

/** All that the Registry needs from where it runs. */
export interface Platform {
  clock: Clock;
  sql<Row>(query: string, ...values: SqlValue[]): Row[];
  /** How many rows `sql` has written so far, as Cloudflare counts them for its bill. */
  rowsWritten(): number;
  /** Runs `work` in one transaction, which is rolled back if it throws. */
  transaction<Result>(work: () => Result): Result;
  kv: {
    get(key: string): Promise<string | null>;
    put(key: string, text: string): Promise<void>;
    delete(key: string): Promise<void>;
    list(prefix: string, cursor: string | undefined): Promise<{ keys: string[]; cursor: string | undefined }>;
  };
  /** Gives null if no alarm is set, or while one is running. */
  getAlarm(): Promise<number | null>;
  /** This replaces any alarm that is set. */
  setAlarm(time: number): Promise<void>;
  log(message: string, error: unknown): void;
  /** How long an empty Registry waits before it trusts that KV shows the last catalog written. */
  kvSettleMs: number;
  /** Writes to KV cost nothing on a server of one's own. */
  kvHasNoQuota?: boolean;
  /** If the Registry shares its thread with queries, it lets them in after working for this long. */
  sliceMs?: number | undefined;
}

/** One alarm stays well under the 1,000 KV operations that an invocation may make. */
export const KV_OPERATIONS_PER_STEP = 240;
/** Cloudflare runs this many operations of one invocation at once. */
export const KV_CONCURRENCY = 6;

/** A batch of KV operations is always awaited to its end, and only then does a failure in it count. */
export function throwFirstFailure(results: PromiseSettledResult<unknown>[]): void {
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
