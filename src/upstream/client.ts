import { Buffer } from 'node:buffer';
import type { Clock } from '../base/clock.ts';
import { Ede, Rcode } from '../dns/codes.ts';
import type { Question } from '../dns/query.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { QueryBudget } from './budget.ts';
import { QUERY_DEADLINE_MS } from './budget.ts';
import { UpstreamCache } from './cache.ts';
import { exchange } from './exchange.ts';
import { Flights, type Outcome } from './flights.ts';
import { type Contender, raceUpstreams } from './race.ts';

const MARK_BYTES = 8;
const MAX_HOPS = 8;

export interface Route {
  upstreams: readonly string[];
  /** This deployment's mark, the same in every isolate. */
  mark: Uint8Array;
  budget: QueryBudget;
  /** Lowers the TTLs of a reply that must not be kept, here or by the client, for as long as they say. */
  limited(reply: Reply): Reply;
}

export class UpstreamClient {
  readonly #clock: Clock;
  readonly #cache = new UpstreamCache();
  readonly #flights: Flights;
  #upstreams = '';
  #generation = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#flights = new Flights(clock);
  }

  /** Never rejects: a failure is a SERVFAIL that names its cause. */
  async forward(question: Question, route: Route): Promise<Reply> {
    const key = this.#keyOf(question, route);
    const cached = this.#cache.fresh(key, this.#clock.now(), route.limited);
    return cached ?? route.limited(await this.#fetch(key, question, route));
  }

  async #fetch(key: string, question: Question, route: Route): Promise<Reply> {
    const via = Buffer.from(question.via ?? []);
    if (via.includes(Buffer.from(route.mark)) || via.length >= MAX_HOPS * MARK_BYTES) {
      return this.#failure(key, Ede.OTHER, 'forwarding loop: an upstream sends this query back here');
    }

    // Only questions that came by the same path are shared, or two resolvers in a loop could wait for each other.
    // A question that loops back with its marks removed joins its own flight, so it goes round only once.
    const flightKey = `${via.toString('hex')} ${key}`;
    const marked = { ...question, via: Buffer.concat([via, route.mark]) };
    const reply = await this.#flights.share(flightKey, route.budget.deadline, () => this.#ask(key, marked, route));
    return reply ?? this.#failure(key, Ede.NO_REACHABLE_AUTHORITY, 'the query timed out before an upstream answered');
  }

  async #ask(key: string, question: Question, { upstreams, budget }: Route): Promise<Outcome> {
    const startedLate = budget.deadline - this.#clock.now() < QUERY_DEADLINE_MS / 2;
    const contenders = upstreams.map((url): Contender => {
      return { title: `upstream ${new URL(url).host}`, ask: (signal) => exchange(url, question, signal) };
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
  #keyOf({ name, type, dnssecOk, checkingDisabled }: Question, { upstreams }: Route): string {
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
