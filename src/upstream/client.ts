import { Buffer } from 'node:buffer';
import type { Clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { Ede, Rcode } from '../dns/codes.ts';
import type { Question } from '../dns/query.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { QueryBudget } from './budget.ts';
import { UpstreamCache } from './cache.ts';
import { exchange } from './exchange.ts';

const MARK_BYTES = 8;
const MAX_HOPS = 8;
/** A loop through a resolver that drops our mark shows as one question piling up. */
const MAX_SAME_IN_FLIGHT = 64;

export interface Route {
  upstreams: readonly string[];
  /** This deployment's mark, the same in every isolate. */
  mark: Uint8Array;
  budget: QueryBudget;
}

export class UpstreamClient {
  readonly #clock: Clock;
  readonly #cache = new UpstreamCache();
  readonly #inFlight = new Map<string, { count: number; until: number }>();
  #upstreams = '';
  #generation = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Never rejects: a failure is a SERVFAIL that names its cause. */
  async forward(question: Question, route: Route): Promise<Reply> {
    const key = this.#keyOf(question, route);
    const cached = this.#cache.fresh(key, this.#clock.now());
    if (cached) return cached;

    const via = Buffer.from(question.via ?? []);
    const flight = this.#flightOf(key, route.budget.deadline);
    if (
      via.includes(Buffer.from(route.mark)) ||
      via.length >= MAX_HOPS * MARK_BYTES ||
      flight.count >= MAX_SAME_IN_FLIGHT
    ) {
      if (flight.count === 0) this.#inFlight.delete(key);
      return this.#failure(key, Ede.OTHER, 'forwarding loop: an upstream sends this query back here');
    }
    flight.count++;
    try {
      return await this.#askInOrder(key, { ...question, via: Buffer.concat([via, route.mark]) }, route);
    } finally {
      if (--flight.count === 0) this.#inFlight.delete(key);
    }
  }

  async #askInOrder(key: string, question: Question, { upstreams, budget }: Route): Promise<Reply> {
    const failures: string[] = [];
    for (const [index, upstream] of upstreams.entries()) {
      if (!budget.takeRequest()) break;
      const share = (budget.deadline - this.#clock.now()) / (upstreams.length - index);
      try {
        const reply = await exchange(upstream, question, share);
        this.#cache.store(key, reply, this.#clock.now());
        return reply;
      } catch (error) {
        failures.push(`upstream ${new URL(upstream).host} ${messageOf(error)}`);
      }
    }
    return this.#failure(key, Ede.NO_REACHABLE_AUTHORITY, failures.join('; '));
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

  /** A cancelled request never runs its `finally`, so a count is good only until its deadline. */
  #flightOf(key: string, deadline: number): { count: number } {
    for (const [oldest, { until }] of this.#inFlight) {
      if (until > this.#clock.now()) break;
      this.#inFlight.delete(oldest);
    }
    const flight = this.#inFlight.get(key) ?? { count: 0, until: deadline };
    this.#inFlight.set(key, flight);
    return flight;
  }
}

export function markOf(epoch: number): Uint8Array {
  const mark = Buffer.alloc(MARK_BYTES);
  mark.writeDoubleBE(epoch);
  return mark;
}
