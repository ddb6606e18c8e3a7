// An isolate's one way to the Registry. It is the replica's feed, and the client through which changes are made.

import { Problem } from '../api/problem.ts';
import type { CallRegistry, Credential, Position, RegistryCall, RegistryReply, Update } from '../api/registry.ts';
import { type Clock, withTimeout } from '../base/time.ts';
import { POLL_GIVE_UP_MS } from '../replica/polling/catalog-keeper.ts';
import type { Feed } from '../replica/polling/feed.ts';
import type { PollingReplica } from '../replica/polling/replica.ts';
import { QUERY_DEADLINE_MS } from '../resolver/upstreams/race.ts';
import { blobKey, CATALOG_KEY } from '../snapshot/catalog.ts';
import { contentHash } from '../snapshot/manifest.ts';
import { QueryCounter, TokenUseLog } from './usage.ts';

/** Query counts are reported at most this often, because each report costs the Registry a row write. */
const COUNT_REPORT_MS = 30_000;
const NEAR_CACHE_TIMEOUT_MS = 50;
/** A blob takes up to two calls to the near cache. Each counts as one of a request's 50 subrequests on the free plan. */
const MAX_CACHE_TURNS = 10;

/** A cache that the isolates of one location share. It may lose anything. */
export interface NearCache {
  get(key: string): Promise<string | null>;
  put(key: string, text: string): void;
}

interface LinkSetting {
  clock: Clock;
  send(call: RegistryCall): Promise<RegistryReply>;
  nearCache?: NearCache | undefined;
  log(message: string, error: unknown): void;
}

/** Every call takes along what the isolate has to report: its counts, the tokens used, and how long it was cut off. */
export class RegistryLink implements Feed {
  readonly name = 'Registry';
  readonly queries = new QueryCounter();
  readonly tokenUses = new TokenUseLog();
  readonly #setting: LinkSetting;
  /** This says when the Registry first and last failed to answer, since it last did answer. */
  #outage: { since: number; lastAt: number } | undefined;
  #replies = 0;
  #reportCountsAt = 0;
  /** These are the times of the latest blobs that went by way of the near cache. */
  #cacheTurns: number[] = [];
  constructor(setting: LinkSetting) {
    this.#setting = setting;
  }

  changes(since: Position): Promise<Update> {
    const { clock } = this.#setting;
    const startedAt = clock.now();
    const repliesBefore = this.#replies;
    // A Registry that is merely far away is not unreachable, so only a poll that hangs is reported as that.
    const cancel = clock.after(POLL_GIVE_UP_MS, () => {
      if (this.#replies === repliesBefore) this.#noteFailure(startedAt);
    });
    return this.#send({ operation: 'poll', ...since }).finally(cancel);
  }

  /** A blob that KV cannot have yet is shared through the near cache, so that a location asks the Registry for it once. */
  async blob(dataset: string, hash: string, isInKv: boolean): Promise<string | null> {
    const { clock, nearCache } = this.#setting;
    const cache = !isInKv && this.#takeTurnAtCache() ? nearCache : undefined;
    const key = blobKey(dataset, hash);
    const cached = cache && (await withTimeout(clock, NEAR_CACHE_TIMEOUT_MS, cache.get(key)).catch(() => null));
    if (cached && contentHash(cached) === hash) return cached;

    const text = (await this.#send({ operation: 'readBlob', input: { dataset, hash } })).result as string | null;
    if (text) cache?.put(key, text);
    return text;
  }

  /** No query lasts longer than its deadline, so a limit for that time is also one for each query. */
  #takeTurnAtCache(): boolean {
    const now = this.#setting.clock.now();
    this.#cacheTurns = this.#cacheTurns.filter((at) => Math.abs(now - at) < QUERY_DEADLINE_MS);
    if (this.#cacheTurns.length >= MAX_CACHE_TURNS) return false;
    this.#cacheTurns.push(now);
    return true;
  }

  /** Gives a client that calls with `credential`. Each reply brings the replica's catalog up to date. */
  clientFor(replica: PollingReplica, credential?: Credential): CallRegistry {
    return async (operation, ...[input]) => {
      const call = (since: Position): Promise<RegistryReply> => this.#send({ operation, input, credential, ...since });
      const { problem, result } = await replica.catalog.takeUpdateFrom(call);
      if (problem) throw Problem.from(problem);
      return result as never;
    };
  }

  /** Rejects if the Registry is not available. Any other refusal is given back, since it comes with an update. */
  async #send(call: RegistryCall): Promise<RegistryReply> {
    const { clock, send, log } = this.#setting;
    const startedAt = clock.now();
    const isReportDue = call.operation === 'metrics' || startedAt >= this.#reportCountsAt;
    const report = isReportDue ? this.queries.take() : undefined;
    if (report) this.#reportCountsAt = startedAt + COUNT_REPORT_MS;
    const tokenUses = this.tokenUses.take();

    const reply = await send({
      ...call,
      unreachableMs: this.#outage && startedAt - this.#outage.since,
      lastFailureAgoMs: this.#outage && startedAt - this.#outage.lastAt,
      queries: report?.counts,
      tokenUses,
    }).catch((error) => {
      report?.restore();
      this.tokenUses.restore(tokenUses);
      this.#noteFailure(startedAt);
      log('the Registry did not answer', error);
      throw new Problem('unavailable', 'the Registry did not answer: try again shortly');
    });
    this.#outage = undefined;
    if (reply.problem?.code === 'unavailable') throw Problem.from(reply.problem);
    this.#replies++;
    return reply;
  }

  #noteFailure(startedAt: number): void {
    this.#outage = { since: this.#outage?.since ?? startedAt, lastAt: this.#setting.clock.now() };
  }
}

/** This is the least time for which KV will remember a read. It remembers a miss for as long as a value. */
const SHORTEST_KV_CACHE_SECONDS = 30;
/** A blob never changes, so a location may keep it for a day. */
const BLOB_CACHE_SECONDS = 86_400;

/** Gives the feed of the checkpoints that the Registry has written to KV. */
export function kvFeed(read: (key: string, cacheSeconds: number) => Promise<string | null>): Feed {
  return {
    name: 'KV',
    changes: async () => ({ catalog: (await read(CATALOG_KEY, SHORTEST_KV_CACHE_SECONDS)) ?? undefined }),
    async blob(dataset, hash, isExpected) {
      const key = blobKey(dataset, hash);
      const text = isExpected ? await read(key, BLOB_CACHE_SECONDS) : null;
      // Reading again with a short time takes back the long time for which the miss would be remembered.
      return text ?? read(key, SHORTEST_KV_CACHE_SECONDS);
    },
  };
}
