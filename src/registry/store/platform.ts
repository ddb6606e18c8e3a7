import type { Credential } from '../../api/registry.ts';
import type { Clock } from '../../base/time.ts';
import type { CatalogVersion } from '../../snapshot/catalog.ts';

export type SqlValue = string | number | Uint8Array | null;

/** What the Registry remembers of a replica. A socket carries this, so it outlives the Registry's memory. */
export interface Subscriber {
  credential: Credential;
  /** The credential is good until this time, although the Registry may not be able to tell that it has expired. */
  validUntil: number | null;
  /** This is when the replica last made a call. */
  calledAt: number;
  /** These two are what the replica last said of itself. */
  name?: string | undefined;
  holds?: CatalogVersion | undefined;
  behindSince?: number | undefined;
}

/** The Registry's end of one replica's WebSocket. None of its methods throws once the socket has closed. */
export interface FeedSocket {
  subscriber(): Subscriber;
  remember(subscriber: Subscriber): void;
  /** When the platform last answered one of its pings, or 0. */
  pingedAt(): number;
  send(text: string): void;
  close(reason: string): void;
}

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
  sockets: {
    all(): FeedSocket[];
    /** Sets the text with which the platform answers each ping by itself. */
    answerPingsWith(text: string): void;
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
