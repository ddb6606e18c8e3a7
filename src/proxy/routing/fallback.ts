import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { hedged } from '../../base/concurrency.ts';
import { messageOf } from '../../base/errors.ts';
import { systemClock } from '../../base/time.ts';
import { Type } from '../../dns/codes.ts';
import { fitsOnWire } from '../../dns/name.ts';
import type { Question } from '../../dns/query.ts';
import type { Reply } from '../../dns/reply.ts';
import { exchangePlain, type ServerAddress } from '../../node/plain-dns.ts';
import type { Log } from '../../node/terminal.ts';
import { UpstreamFailure } from '../../resolver/upstreams/exchange.ts';
import { QUERY_DEADLINE_MS } from '../../resolver/upstreams/race.ts';
import { addressText } from '../listen/addresses.ts';
import { Unreachable } from '../resolver.ts';
import { Turns } from '../turns.ts';
import type { LookUp } from './look-ups.ts';
import { LookUps } from './look-ups.ts';

/** A server that has been silent for this long may be waiting for us, so it is tested for a loop. */
const SUSPECT_AFTER_MS = 500;
/** A verdict on a server lasts this long. It is then tested again, in case someone has mended it. */
const VERDICT_MS = 30_000;
const MAX_VERDICTS = 4096;
const LOOP = 'sends the question back to this proxy, in a loop';

/** Each question that is under way has a socket for each server that has been asked. */
const MAX_QUESTIONS = 512;
/** A server has this long to itself, which is enough to make up for one lost datagram. */
const HEAD_START_MS = 600;
/** A question that has had no reply for this long counts as a silence. */
const SILENCE_MS = 1400;
const SILENCES_UNTIL_FAILING = 3;
/** A failing server is given one question this often, so that its return is noticed. */
const RETRY_FAILING_MS = 1000;
/** A server that has replied this lately is alive, however slow it is with one name. */
const ALIVE_MS = 10_000;

/** How one server has been doing. */
class Conduct {
  heardAt = -Infinity;
  retriedAt = -Infinity;
  /** This counts the questions since it last replied. */
  silences = 0;

  get isFailing(): boolean {
    return this.silences >= SILENCES_UNTIL_FAILING;
  }
}

/** One question to one server. */
interface Asked {
  reply: Promise<Reply>;
  conduct: Conduct;
  /** This settles once the server's silence has lasted long enough to count. */
  silent: Promise<void>;
}

/**
 * The plain DNS servers that answer the names which are not kubedoh's. Only the first may know an office's names, so
 * they are asked in their order, and one is passed over only while it keeps failing.
 */
export class Fallback {
  /** This list changes when the file that it came from does. */
  readonly #servers: readonly ServerAddress[];
  readonly #log: Log;
  readonly #lookUps = new LookUps();
  readonly #turns = new Turns(MAX_QUESTIONS);
  readonly #conduct = new WeakMap<ServerAddress, Conduct>();
  /** A server may loop for some zones only, as systemd-resolved does, so this is keyed by server and zone. */
  readonly #loops = new LRUCache<string, boolean>({ max: MAX_VERDICTS, ttl: VERDICT_MS });
  /** This maps the name of each test that is under way to what is done if it comes back to us. */
  readonly #probes = new Map<string, () => void>();

  constructor(servers: readonly ServerAddress[], log: Log) {
    this.#servers = servers;
    this.#log = log;
  }

  /**
   * Gives NOERROR or NXDOMAIN, or rejects with `Unreachable`. `zone` is the zone of kubedoh's that the name lies in, and
   * `limited` may lower the TTLs.
   */
  ask(question: Question, zone: string, limited?: (reply: Reply) => Reply): Promise<Reply> {
    const lookUp: LookUp = (signal) => this.#turns.take(() => this.#askInOrder(question, zone, signal));
    return this.#lookUps.ask(question, this.#servers.map(titleOf).join(' and '), lookUp, limited);
  }

  stale(question: Question, cause: unknown): Reply | undefined {
    return this.#lookUps.stale(question, cause);
  }

  noteNewServers(): void {
    this.#lookUps.forgetAll();
  }

  /** Says whether a question is one of our own tests, which has then proved a loop. */
  noticeLoop(name: string): boolean {
    const onReturn = this.#probes.get(name);
    onReturn?.();
    return onReturn !== undefined;
  }

  async #askInOrder(question: Question, zone: string, signal: AbortSignal): Promise<Reply> {
    const isFailing = (server: ServerAddress): boolean => this.#conductOf(server).isFailing;
    const working = this.#servers.filter((server) => !isFailing(server));
    const failing = this.#servers.filter(isFailing);
    for (const server of working.length > 0 ? failing : []) {
      const conduct = this.#conductOf(server);
      if (performance.now() - conduct.retriedAt < RETRY_FAILING_MS) continue;
      conduct.retriedAt = performance.now();
      this.#askOne(server, question, zone, signal).reply.catch(() => {});
    }

    const asked: Asked[] = [];
    const attempts = [...working, ...failing].map((server) => async (): Promise<Reply> => {
      const earlier = [...asked];
      const latest = this.#askOne(server, question, zone, signal);
      asked.push(latest);
      const reply = await latest.reply;
      return reply.answers.length > 0 ? reply : ((await firstReplyOf(earlier)) ?? reply);
    });
    const headStartMs = Math.min(HEAD_START_MS, SILENCE_MS / attempts.length);
    return hedged(systemClock, attempts, { headStartMs, deadline: signal }).catch(({ errors }: AggregateError) => {
      throw new Unreachable(errors.map(messageOf).join('; '));
    });
  }

  #askOne(server: ServerAddress, question: Question, zone: string, signal: AbortSignal): Asked {
    const conduct = this.#conductOf(server);
    const key = `${titleOf(server)} ${zone}`;
    const askedAt = performance.now();
    const { promise: silent, resolve: fallSilent } = Promise.withResolvers<void>();
    const suspicion = setTimeout(() => this.#probe(server, question.name, key), SUSPECT_AFTER_MS);
    const silence = setTimeout(() => {
      if (conduct.heardAt < askedAt) conduct.silences++;
      fallSilent();
    }, SILENCE_MS);
    const noteReply = (): void => {
      conduct.heardAt = performance.now();
      conduct.silences = 0;
    };

    const exchange = async (): Promise<Reply> => {
      try {
        if (this.#loops.get(key)) throw new Error(LOOP);
        const reply = await exchangePlain(server, question, signal);
        noteReply();
        return reply;
      } catch (error) {
        if (error instanceof UpstreamFailure && error.rcode !== undefined) noteReply();
        throw new Error(`${titleOf(server)} ${this.#loops.get(key) ? LOOP : messageOf(error)}`);
      } finally {
        clearTimeout(suspicion);
        clearTimeout(silence);
      }
    };
    return { reply: exchange(), conduct, silent };
  }

  #conductOf(server: ServerAddress): Conduct {
    if (!this.#conduct.has(server)) this.#conduct.set(server, new Conduct());
    return this.#conduct.get(server) as Conduct;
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

/** A later server's "nothing here" must wait for the earlier ones, which may know better. It waits out none that is dead. */
async function firstReplyOf(earlier: Asked[]): Promise<Reply | undefined> {
  for (const { reply, conduct, silent } of earlier) {
    const isAlive = performance.now() - conduct.heardAt < ALIVE_MS;
    const given = await Promise.race(isAlive ? [reply] : [reply, silent]).catch(() => undefined);
    if (given) return given;
  }
  return undefined;
}

function titleOf(server: ServerAddress): string {
  return `the fallback ${addressText(server)}`;
}
