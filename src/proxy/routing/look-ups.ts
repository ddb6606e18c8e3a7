import { LRUCache } from 'lru-cache';
import { messageOf } from '../../base/errors.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { Rcode } from '../../dns/codes.ts';
import type { Question } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import { UpstreamCache } from '../../resolver/upstreams/client.ts';
import { QUERY_DEADLINE_MS } from '../../resolver/upstreams/race.ts';
import { BUSY, Unreachable } from '../resolver.ts';

/** An answer that comes within this time is still kept, for the client's retry. */
const LATE_ANSWER_MS = 5000;
/** A failure is remembered for the first time, and for twice as long each time that it comes again (RFC 9520, 3.2). */
const FAILURE_MS = { first: 1000, longest: 8000 };
const MAX_FAILURES = 8192;
/** This many queries may wait, so that a silent server leaves most of the fleet's room to the fleet. */
const MAX_WAITING = 1024;

/** Asks somebody. It gives NOERROR or NXDOMAIN, or rejects, and may go on for as long as the signal lets it. */
export type LookUp = (signal: AbortSignal) => Promise<Reply>;

/** Stands before another resolver. It asks each question once at a time, and remembers answers and failures alike. */
export class LookUps {
  #replies = new UpstreamCache();
  readonly #failures = new LRUCache<string, { error: Unreachable; forMs: number; until: number }>({
    max: MAX_FAILURES,
  });
  readonly #flights = new Map<string, Promise<Reply>>();
  #waiting = 0;

  /** Rejects with `Unreachable`. `whose` names the resolver, in case it is too slow. */
  async ask(question: Question, whose: string, lookUp: LookUp, limited = (reply: Reply) => reply): Promise<Reply> {
    const key = keyOf(question);
    const cached = this.#replies.fresh(key, Date.now(), limited);
    if (cached) return cached;
    const failure = this.#failures.get(key);
    if (failure && performance.now() < failure.until) throw failure.error;
    if (this.#waiting >= MAX_WAITING) throw BUSY;

    const flight = this.#flights.get(key) ?? this.#start(key, lookUp);
    this.#waiting++;
    try {
      return limited(await withTimeout(systemClock, QUERY_DEADLINE_MS, flight));
    } catch (error) {
      throw error instanceof Unreachable ? error : new Unreachable(`${whose} timed out`);
    } finally {
      this.#waiting--;
    }
  }

  /** Gives an expired answer that may stand in for one that cannot be had. A name may have been made since a denial. */
  stale(question: Question, cause: unknown): Reply | undefined {
    const reply = this.#replies.stale(keyOf(question), Date.now(), messageOf(cause));
    return reply?.rcode === Rcode.NOERROR ? reply : undefined;
  }

  /** Another resolver may say other things. */
  forgetAll(): void {
    this.#replies = new UpstreamCache();
    this.#failures.clear();
    this.#flights.clear();
  }

  #start(key: string, lookUp: LookUp): Promise<Reply> {
    const replies = this.#replies;
    const flight = lookUp(AbortSignal.timeout(LATE_ANSWER_MS)).then(
      (reply) => {
        replies.store(key, reply, Date.now());
        this.#failures.delete(key);
        return reply;
      },
      (cause) => {
        if (cause === BUSY) throw cause;
        const error = new Unreachable(messageOf(cause));
        const forMs = Math.min(2 * (this.#failures.get(key)?.forMs ?? FAILURE_MS.first / 2), FAILURE_MS.longest);
        if (replies === this.#replies) this.#failures.set(key, { error, forMs, until: performance.now() + forMs });
        throw error;
      },
    );
    const land = (): boolean => this.#flights.get(key) === flight && this.#flights.delete(key);
    flight.then(land, land);
    this.#flights.set(key, flight);
    return flight;
  }
}

/** A question that a resolver has marked may be our own, come back through a loop, and must not wait for itself. */
function keyOf({ name, type, dnssecOk, checkingDisabled, via }: Question): string {
  return `${type} ${Number(!!dnssecOk)}${Number(!!checkingDisabled)} ${via?.length ?? 0} ${name}`;
}
