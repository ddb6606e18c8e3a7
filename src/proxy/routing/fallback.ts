import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { unique } from '../../base/lists.ts';
import { systemClock } from '../../base/time.ts';
import { Type } from '../../dns/codes.ts';
import { fitsOnWire } from '../../dns/name.ts';
import type { Question } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import { exchangePlain, type ServerAddress } from '../../node/plain-dns.ts';
import type { Log } from '../../node/terminal.ts';
import { type Contender, QUERY_DEADLINE_MS, QueryBudget, raceUpstreams } from '../../resolver/upstreams/race.ts';
import { addressText } from '../listen/addresses.ts';
import { Unreachable } from '../resolver.ts';

/** A server that has been silent for this long may be waiting for us, so it is tested for a loop. */
const SUSPECT_AFTER_MS = 500;
/** A verdict on a server lasts this long. It is then tested again, in case someone has mended it. */
const VERDICT_MS = 30_000;
const MAX_VERDICTS = 4096;
const LOOP = 'sends the question back to this proxy, in a loop';

/** The plain DNS servers that answer the names which are not kubedoh's. */
export class Fallback {
  /** This list changes when the file that it came from does. */
  readonly #servers: readonly ServerAddress[];
  #lastToAnswer: ServerAddress | undefined;
  readonly #log: Log;
  /** A server may loop for some zones only, as systemd-resolved does, so this is keyed by server and zone. */
  readonly #loops = new LRUCache<string, boolean>({ max: MAX_VERDICTS, ttl: VERDICT_MS });
  /** This maps the name of each test that is under way to what is done if it comes back to us. */
  readonly #probes = new Map<string, () => void>();

  constructor(servers: readonly ServerAddress[], log: Log) {
    this.#servers = servers;
    this.#log = log;
  }

  /** Gives NOERROR or NXDOMAIN, or rejects with `Unreachable`. `zone` is the zone of kubedoh's that the name lies in. */
  async ask(question: Question, zone: string): Promise<Reply> {
    const rankOf = (server: ServerAddress): number => (server === this.#lastToAnswer ? 0 : 1);
    const inOrder = this.#servers.toSorted((a, b) => rankOf(a) - rankOf(b));
    const contenders = inOrder.map((server): Contender => {
      return { title: titleOf(server), ask: (signal) => this.#askOne(server, question, zone, signal) };
    });
    const budget = new QueryBudget(systemClock.now() + QUERY_DEADLINE_MS);
    // Each server is asked twice, since a datagram may be lost.
    const result = await raceUpstreams(systemClock, [...contenders, ...contenders], budget);
    if ('failures' in result) throw new Unreachable(unique(result.failures).join('; '));
    return result.reply;
  }

  /** Says whether a question is one of our own tests, which has then proved a loop. */
  noticeLoop(name: string): boolean {
    const onReturn = this.#probes.get(name);
    onReturn?.();
    return onReturn !== undefined;
  }

  async #askOne(server: ServerAddress, question: Question, zone: string, signal: AbortSignal): Promise<Reply> {
    const key = `${titleOf(server)} ${zone}`;
    if (this.#loops.get(key)) throw new Error(LOOP);
    const suspicion = setTimeout(() => this.#probe(server, question.name, key), SUSPECT_AFTER_MS);
    try {
      const reply = await exchangePlain(server, question, signal);
      this.#lastToAnswer = server;
      return reply;
    } catch (error) {
      throw this.#loops.get(key) ? new Error(LOOP) : error;
    } finally {
      clearTimeout(suspicion);
    }
  }

  /** Resolvers on the way drop any mark that a query carries, so the test is a name that nobody else can know. */
  async #probe(server: ServerAddress, slowName: string, key: string): Promise<void> {
    const name = [`loop-${randomBytes(8).toString('hex')}`, slowName].filter(Boolean).join('.');
    if (this.#loops.has(key) || !fitsOnWire(name)) return;
    this.#loops.set(key, false);
    this.#probes.set(name, () => {
      if (!this.#loops.get(key))
        this.#log.warn(`${titleOf(server)} ${LOOP}: give --fallback a server that does not use it`);
      this.#loops.set(key, true);
    });
    await exchangePlain(server, { name, type: Type.A }, AbortSignal.timeout(QUERY_DEADLINE_MS)).catch(() => {});
    this.#probes.delete(name);
  }
}

function titleOf(server: ServerAddress): string {
  return `the fallback ${addressText(server)}`;
}
