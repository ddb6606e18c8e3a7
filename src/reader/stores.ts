import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import type { Clock } from '../base/clock.ts';

/** What an isolate reads from. */
export interface Stores {
  clock: Clock;
  /** The location remembers what it reads for `cacheSeconds`, and remembers a miss too. */
  readKv(key: string, cacheSeconds: number): Promise<string | null>;
  /** This is shared by the isolates of one location, where there is one. It may lose anything. */
  nearCache?: NearCache | undefined;
  callRegistry(call: RegistryCall): Promise<RegistryReply>;
  log(message: string, error: unknown): void;
}

export interface NearCache {
  get(key: string): Promise<string | null>;
  put(key: string, text: string): void;
}

/** This is the least time for which KV will remember a read. */
export const SHORTEST_KV_CACHE_SECONDS = 30;

/** Keeps work alive after its request has been answered: the Worker's `ctx`. */
export interface Background {
  waitUntil(work: Promise<unknown>): void;
}

export const KV_TIMEOUT_MS = 1000;

/** A promise that belongs to one request hangs in others, so a request waits for another's work by looking again. */
export const WAIT_STEP_MS = 4;

/** The request that a question came in. */
export interface Asking {
  askedAt: number;
  background: Background;
}
