import { SingleFlight } from '../../base/concurrency.ts';
import { messageOf } from '../../base/errors.ts';
import { type Clock, withTimeout } from '../../base/time.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import { encodeReply } from '../../dns/encode-reply.ts';
import { type Query, questionOf } from '../../dns/query.ts';
import { emptyReply, type Reply } from '../../dns/reply.ts';
import type { Answerer } from '../listen/responder.ts';
import { type Answer, BUSY, type Resolver, TokenRefused } from '../resolver.ts';
import { AnswerStore, idOf } from './answer-store.ts';
import type { StoredAnswer } from './stored-answer.ts';

/** This many queries may wait for the fleet's names, and as many again for outside ones. */
export const MAX_WAITING_QUERIES = 2048;
const MAX_REFRESHES = 128;
/** A client waits this long for a new answer before it is given the expired one. */
const PATIENCE_MS = 1000;
/** A name with this many hits is refreshed once this share of its lifetime has passed. */
const POPULAR_HITS = 2;
const REFRESH_FROM = 0.8;
const REFRESH_PAUSE_MS = 2000;

const failure = (code: number, text: string): Answer => ({
  reply: emptyReply(Rcode.SERVFAIL, { code, text }),
  hints: [],
});
const SHED = failure(Ede.OTHER, BUSY.message);

/** Turns what a resolver has thrown into a SERVFAIL that names the cause. */
export function answerAfter(error: unknown): Answer {
  if (error === BUSY) return SHED;
  return failure(error instanceof TokenRefused ? Ede.PROHIBITED : Ede.NO_REACHABLE_AUTHORITY, messageOf(error));
}

/** A cache behind the proxy would send all of its clients to one cluster, so a draw by weight gets a TTL of 0. */
export function replyForClients({ reply, hints }: Answer): Reply {
  if (!hints.includes('drawn')) return reply;
  const unkept = (records: Reply['answers']): Reply['answers'] => records.map((record) => ({ ...record, ttl: 0 }));
  return { ...reply, answers: unkept(reply.answers), rrset: unkept(reply.rrset), authority: unkept(reply.authority) };
}

/** Answers queries from memory where it can, and from the resolver where it must. */
export class Cache implements Answerer {
  readonly counts = { hit: 0, miss: 0, stale: 0, failed: 0, shed: 0 };
  readonly #waiting = { fleet: 0, outside: 0 };
  #refreshing = 0;
  readonly #flights: SingleFlight<Answer>;
  readonly #store: AnswerStore;
  readonly #resolver: Resolver;
  readonly #clock: Clock;

  constructor(resolver: Resolver, clock: Clock) {
    this.#resolver = resolver;
    this.#clock = clock;
    this.#flights = new SingleFlight(clock, { sharesPromises: true });
    this.#store = new AnswerStore(resolver, clock);
    resolver.onZonesChanged(() => this.expireAll());
  }

  /** From now on, what has been answered so far may only be served stale. */
  expireAll(): void {
    this.#store.expireAll();
    this.#flights.clear();
  }

  get waiting(): number {
    return this.#waiting.fleet + this.#waiting.outside;
  }

  get size(): number {
    return this.#store.size;
  }

  /** Nothing that the Worker has said so far will be served past its TTL. */
  noteTokenRefused(): void {
    this.#store.endWorkersStaleAnswers();
  }

  respond(query: Query, maxBytes: number): Uint8Array | Promise<Uint8Array> {
    const stored = this.#store.find(query);
    const ageMs = stored ? this.#clock.now() - stored.storedAt : 0;
    if (stored && this.#store.isFresh(stored, ageMs)) return this.#hit(query, stored, ageMs, maxBytes);

    const stale = stored && this.#resolver.isDown(query) && this.#store.staleReply(query);
    if (stale) {
      this.counts.stale++;
      this.#refresh(query, stored);
      return this.encode(query, stale, maxBytes);
    }
    const side = this.#resolver.startsInFleet(query.name) ? 'fleet' : 'outside';
    if (this.#waiting[side] >= MAX_WAITING_QUERIES) return this.encode(query, this.#orStale(query, SHED), maxBytes);
    return this.#miss(query, stored, side, maxBytes);
  }

  encode(query: Query, reply: Reply, maxBytes: number): Uint8Array {
    return encodeReply(query, reply, this.#resolver.isRecursive, { messageBytes: maxBytes });
  }

  #hit(query: Query, stored: StoredAnswer, ageMs: number, maxBytes: number): Uint8Array {
    this.counts.hit++;
    const age = Math.floor(ageMs / 1000);
    const aged = (ttl: number): number => Math.max(0, ttl - age);
    const response =
      stored.toMessage(query, age, this.#resolver.isRecursive, maxBytes) ??
      this.encode(query, stored.toReply(query, aged), maxBytes);
    const isPopular = stored.countHit() >= POPULAR_HITS;
    if (isPopular && ageMs >= stored.lifetime * 1000 * REFRESH_FROM) this.#refresh(query, stored);
    return response;
  }

  async #miss(
    query: Query,
    expired: StoredAnswer | undefined,
    side: 'fleet' | 'outside',
    maxBytes: number,
  ): Promise<Uint8Array> {
    this.#waiting[side]++;
    const asked = expired?.isDrawn ? this.#ask(query) : this.#askOrJoin(query);
    void asked.then(() => this.#waiting[side]--);
    if (expired) {
      const isLate = await withTimeout(this.#clock, PATIENCE_MS, asked).then(
        () => false,
        () => true,
      );
      const stale = isLate && this.#store.staleReply(query);
      if (stale) {
        this.counts.stale++;
        return this.encode(query, stale, maxBytes);
      }
    }
    return this.encode(query, this.#orStale(query, await asked), maxBytes);
  }

  #orStale(query: Query, answer: Answer): Reply {
    const { reply } = answer;
    if (reply.rcode !== Rcode.SERVFAIL) {
      this.counts.miss++;
      return replyForClients(answer);
    }
    const stale = this.#store.staleReply(query);
    if (stale) this.counts.stale++;
    else this.counts[reply === SHED.reply ? 'shed' : 'failed']++;
    return stale ?? reply;
  }

  #refresh(query: Query, stored: StoredAnswer): void {
    const now = this.#clock.now();
    if (Math.abs(now - stored.refreshedAt) < REFRESH_PAUSE_MS || this.#refreshing >= MAX_REFRESHES) return;
    stored.refreshedAt = now;
    this.#refreshing++;
    void this.#askOrJoin(query).then(() => this.#refreshing--);
  }

  async #askOrJoin(query: Query): Promise<Answer> {
    // A query that a resolver has marked may be our own, come back through a loop, and would wait for itself.
    if (query.edns?.via) return this.#ask(query);
    let hasLed = false;
    const run = (): Promise<Answer> => {
      hasLed = true;
      return this.#ask(query);
    };
    const answer = await this.#flights.share(idOf(query), { deadline: Infinity, run });
    // Each client of a weighted name gets a draw of its own.
    return answer && (hasLed || !answer.hints.includes('drawn')) ? answer : this.#ask(query);
  }

  /** Asks the resolver and keeps its answer. It never rejects: a failure becomes a SERVFAIL that names the cause. */
  async #ask(query: Query): Promise<Answer> {
    const { generation } = this.#store;
    try {
      const answer = await this.#resolver.ask(questionOf(query));
      this.#store.keep(query, answer, generation);
      return answer;
    } catch (error) {
      if (error instanceof TokenRefused) this.noteTokenRefused();
      return answerAfter(error);
    }
  }
}
