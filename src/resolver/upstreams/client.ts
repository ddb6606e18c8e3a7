import { Buffer } from 'node:buffer';
import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../../base/concurrency.ts';
import { CLOCK_STEP_MS, type Clock, DAY_MS } from '../../base/time.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import type { Question } from '../../dns/query.ts';
import { aged, emptyReply, lifetimeOf, type Reply, withTtls } from '../../dns/reply.ts';
import type { RequestHeaders } from './exchange.ts';
import { exchange } from './exchange.ts';
import { type Contender, QUERY_DEADLINE_MS, type QueryBudget, raceUpstreams } from './race.ts';

const MAX_HEAP_BYTES = 4 * 1024 * 1024;
const RECORD_OVERHEAD_BYTES = 350;
const MAX_LIFETIME_SECONDS = 86_400;
/** RFC 8767 suggests one to three days, and a TTL of 30 s on what is served stale. */
const STALE_MS = DAY_MS;
const STALE_TTL = 30;

interface Entry {
  reply: Reply;
  storedAt: number;
  expiresAt: number;
}

export class UpstreamCache {
  readonly #entries = new LRUCache<string, Entry>({
    maxSize: MAX_HEAP_BYTES,
    sizeCalculation: ({ reply }, key) =>
      [...reply.answers, ...reply.authority].reduce(
        (sum, { name, data }) => sum + RECORD_OVERHEAD_BYTES + 2 * name.length + (data as Uint8Array).length,
        2 * RECORD_OVERHEAD_BYTES + key.length,
      ),
  });

  store(key: string, reply: Reply, now: number): void {
    const lifetime = Math.min(lifetimeOf(reply) ?? 0, MAX_LIFETIME_SECONDS);
    if (lifetime > 0) this.#entries.set(key, { reply, storedAt: now, expiresAt: now + lifetime * 1000 });
    else this.#entries.delete(key);
  }

  /** `limited` may lower the TTLs. It is applied on each read, so that a new config holds for what is already here. */
  fresh(key: string, now: number, limited: (reply: Reply) => Reply): Reply | undefined {
    const entry = this.#entries.get(key);
    // An entry from the future was stored before the clock was set back, so its age is not known.
    if (!entry || now >= entry.expiresAt || now < entry.storedAt - CLOCK_STEP_MS) return undefined;
    const reply = limited(entry.reply);
    const age = Math.floor((now - entry.storedAt) / 1000);
    return age < (lifetimeOf(reply) ?? 0) ? aged(reply, age) : undefined;
  }

  stale(key: string, now: number, cause: string): Reply | undefined {
    const entry = this.#entries.get(key);
    if (!entry || now >= entry.expiresAt + STALE_MS) return undefined;
    const errors = [{ code: Ede.STALE_ANSWER, text: `served from an expired cache entry: ${cause}` }];
    return { ...withTtls(entry.reply, () => STALE_TTL), errors };
  }
}

const MARK_BYTES = 8;
const MAX_HOPS = 8;

/** How one query is to be forwarded. */
export interface Forwarding {
  upstreams: readonly string[];
  /** This deployment's mark, the same in every isolate. */
  mark: Uint8Array;
  budget: QueryBudget;
  /** Lowers the TTLs of a reply that must not be kept, here or by the client, for as long as they say. */
  limited(reply: Reply): Reply;
}

interface Outcome {
  reply: Reply;
  /** A failure that came only from one query's own lack of budget is not passed on to others. */
  holdsForOthers: boolean;
}

/** Asks the upstreams about outside names: from its cache, or else once for all the queries that want the same. */
export class UpstreamClient {
  readonly #clock: Clock;
  readonly #headers: RequestHeaders;
  readonly #cache = new UpstreamCache();
  readonly #flights: SingleFlight<Outcome>;
  #upstreams = '';
  #generation = 0;

  constructor(clock: Clock, headers: RequestHeaders = {}) {
    this.#clock = clock;
    this.#headers = headers;
    this.#flights = new SingleFlight(clock);
  }

  /** Never rejects: a failure is a SERVFAIL that names its cause. */
  async forward(question: Question, forwarding: Forwarding): Promise<Reply> {
    const key = this.#keyOf(question, forwarding);
    const cached = this.#cache.fresh(key, this.#clock.now(), forwarding.limited);
    return cached ?? forwarding.limited(await this.#fetch(key, question, forwarding));
  }

  async #fetch(key: string, question: Question, forwarding: Forwarding): Promise<Reply> {
    const via = Buffer.from(question.via ?? []);
    if (via.includes(Buffer.from(forwarding.mark)) || via.length >= MAX_HOPS * MARK_BYTES) {
      return this.#failure(key, Ede.OTHER, 'forwarding loop: an upstream sends this query back here');
    }

    // Only questions that came by the same path are shared, or two resolvers in a loop could wait for each other.
    // A question that loops back with its marks removed joins its own flight, so it goes round only once.
    const flightKey = `${via.toString('hex')} ${key}`;
    const marked = { ...question, via: Buffer.concat([via, forwarding.mark]) };
    const outcome = await this.#flights.share(flightKey, {
      deadline: forwarding.budget.deadline,
      run: () => this.#ask(key, marked, forwarding),
      isShareable: ({ holdsForOthers }) => holdsForOthers,
    });
    return (
      outcome?.reply ??
      this.#failure(key, Ede.NO_REACHABLE_AUTHORITY, 'the query timed out before an upstream answered')
    );
  }

  async #ask(key: string, question: Question, { upstreams, budget }: Forwarding): Promise<Outcome> {
    const startedLate = budget.deadline - this.#clock.now() < QUERY_DEADLINE_MS / 2;
    const contenders = upstreams.map((url): Contender => {
      return {
        title: `upstream ${new URL(url).host}`,
        ask: (signal) => exchange(url, question, signal, this.#headers),
      };
    });
    const result = await raceUpstreams(this.#clock, contenders, budget);
    if ('reply' in result) {
      this.#cache.store(key, result.reply, this.#clock.now());
      return { reply: result.reply, holdsForOthers: true };
    }
    const reply = this.#failure(key, Ede.NO_REACHABLE_AUTHORITY, result.failures.join('; '));
    return { reply, holdsForOthers: !startedLate && !result.outOfRequests };
  }

  #failure(key: string, code: number, text: string): Reply {
    return this.#cache.stale(key, this.#clock.now(), text) ?? emptyReply(Rcode.SERVFAIL, { code, text });
  }

  /** New upstreams may say other things, so they start a new generation of keys. */
  #keyOf({ name, type, dnssecOk, checkingDisabled }: Question, { upstreams }: Forwarding): string {
    if (upstreams.join(' ') !== this.#upstreams) this.#generation++;
    this.#upstreams = upstreams.join(' ');
    return `${this.#generation} ${type} ${Number(!!dnssecOk)}${Number(!!checkingDisabled)} ${name}`;
  }
}

export function markOf(epoch: number): Uint8Array {
  const mark = Buffer.alloc(MARK_BYTES);
  mark.writeDoubleBE(epoch);
  return mark;
}
