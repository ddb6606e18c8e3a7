import { LRUCache } from 'lru-cache';
import { type Clock, DAY_MS } from '../../base/time.ts';
import { Ede, Rcode, Type } from '../../dns/codes.ts';
import type { Query } from '../../dns/query.ts';
import { lifetimeOf, type Reply } from '../../dns/reply.ts';
import type { Answer, Resolver } from '../resolver.ts';
import { RingStore } from './ring-store.ts';
import { keyOf, StoredAnswer } from './stored-answer.ts';

const MAX_DRAWS = 200;
const MAX_BYTES = 4 * 2 ** 20;
const BYTES_PER_STRING = 32;
/** An older draw may have addresses that its cluster no longer has. */
const MAX_SPAN_MS = 5 * 60_000;

const unpacked = (draw: string): StoredAnswer => new StoredAnswer(Buffer.from(draw, 'latin1'));

/** Keeps the latest answers for each weighted name, so that stale answers split as the Worker's did. */
export class Draws {
  /** Draws are kept as strings, because a small Buffer holds on to the whole pool that it was cut from. */
  readonly #samples = new LRUCache<string, { drawnFrom: number | undefined; draws: string[] }>({ maxSize: MAX_BYTES });
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Draws among other clusters or weights are dropped, since they may name a cluster that has been drained. */
  add(id: string, answer: StoredAnswer, drawnFrom: number | undefined): void {
    const earlier = this.#samples.get(id);
    const sample = [
      ...(earlier && earlier.drawnFrom === drawnFrom ? earlier.draws : []),
      answer.bytes.toString('latin1'),
    ].slice(-MAX_DRAWS);
    const isRecent = (draw: StoredAnswer): boolean =>
      answer.storedAt - draw.storedAt <= MAX_SPAN_MS && draw.generation >= answer.generation;
    const recent = sample.slice(sample.findIndex((draw) => isRecent(unpacked(draw))));
    this.#samples.set(
      id,
      { drawnFrom, draws: recent },
      { size: recent.reduce((sum, draw) => sum + draw.length + BYTES_PER_STRING, 0) },
    );
  }

  pick(id: string): StoredAnswer | undefined {
    const sample = this.#samples.get(id)?.draws ?? [];
    const draw = sample[Math.floor(this.#clock.random() * sample.length)];
    return draw === undefined ? undefined : unpacked(draw);
  }

  forget(id: string): void {
    this.#samples.delete(id);
  }
}

/** The fleet's answers have room of their own, so that no flood of misses or of outside names can push them out. */
const FLEET_BYTES = 16 * 2 ** 20;
const OTHER_BYTES = 8 * 2 ** 20;
const MAX_LIFETIME_SECONDS = 86_400;
/** RFC 8767 suggests one to three days, and a TTL of 30 seconds. */
const MAX_STALE_MS = DAY_MS;
const MAX_STALE_TTL = 30;
const STALE = { code: Ede.STALE_ANSWER, text: 'the proxy could not refresh this answer' };

export const idOf = (query: Query): string => keyOf(query).toString('latin1');

/** Keeps answers, and knows which of them are fresh and which may be served stale. */
export class AnswerStore {
  readonly #fleets = new RingStore(FLEET_BYTES);
  readonly #others = new RingStore(OTHER_BYTES);
  readonly #draws: Draws;
  readonly #resolver: Resolver;
  readonly #clock: Clock;
  /** Each answer notes the generation in which it was asked for, so an event can outdate them all without a scan. */
  generation = 0;
  #freshFrom = 0;
  #trustedFrom = 0;

  constructor(resolver: Resolver, clock: Clock) {
    this.#resolver = resolver;
    this.#clock = clock;
    this.#draws = new Draws(clock);
  }

  get size(): number {
    return this.#fleets.size + this.#others.size;
  }

  expireAll(): void {
    this.#freshFrom = ++this.generation;
  }

  endWorkersStaleAnswers(): void {
    this.#trustedFrom = ++this.generation;
  }

  /** What this gives is good only until the next `keep`. */
  find(query: Query): StoredAnswer | undefined {
    const key = keyOf(query);
    const bytes = this.#fleets.get(key) ?? this.#others.get(key);
    return bytes && new StoredAnswer(bytes);
  }

  isFresh(stored: StoredAnswer, ageMs: number): boolean {
    // The age is negative if the clock has been set back, and then the true age is unknown.
    return ageMs >= 0 && ageMs < stored.lifetime * 1000 && !stored.isDrawn && stored.generation >= this.#freshFrom;
  }

  /** Gives what may stand in for an answer that cannot be had. A name may have been made since it was denied. */
  staleReply(query: Query): Reply | undefined {
    const latest = this.find(query);
    const stored = latest?.isDrawn ? (this.#draws.pick(idOf(query)) ?? latest) : latest;
    if (!stored || stored.deniesName) return undefined;
    if (this.#clock.now() - stored.storedAt > stored.lifetime * 1000 + MAX_STALE_MS) return undefined;
    if (stored.generation < this.#trustedFrom && this.#resolver.needsWorker(query)) return undefined;
    const reply = stored.toReply(query, (ttl) => (stored.isDrawn ? 0 : Math.max(1, Math.min(ttl, MAX_STALE_TTL))));
    return { ...reply, errors: [STALE, ...reply.errors.filter(({ code }) => code !== STALE.code)] };
  }

  /** Replaces what is known about a question. A SERVFAIL says nothing about it, and so changes nothing. */
  keep(query: Query, { reply, hints, isFromCopy }: Answer, generation: number): void {
    if (reply.rcode === Rcode.SERVFAIL) return;
    const isDrawn = hints.includes('drawn');
    const lifetime = Math.min(lifetimeOf(reply) ?? 0, MAX_LIFETIME_SECONDS);
    const facts = { storedAt: this.#clock.now(), lifetime, generation, isDrawn };
    // A client caches a negative answer for as long as the SOA's TTL, so that must count down from the lifetime.
    const authority = reply.authority.map((record) =>
      record.type === Type.SOA ? { ...record, ttl: lifetime } : record,
    );
    const isWorthKeeping = !isFromCopy && (lifetime > 0 || isDrawn);
    const stored = isWorthKeeping ? StoredAnswer.of(query, { ...reply, authority }, facts) : undefined;

    const isFleets = reply.rcode === Rcode.NOERROR && (reply.authoritative || hints.includes('claimed'));
    const [ring, otherRing] = isFleets ? [this.#fleets, this.#others] : [this.#others, this.#fleets];
    otherRing.delete(keyOf(query));
    if (stored) ring.set(keyOf(query), stored.bytes);
    else ring.delete(keyOf(query));
    if (stored && isDrawn) this.#draws.add(idOf(query), stored, reply.drawnFrom);
    else this.#draws.forget(idOf(query));
  }
}
