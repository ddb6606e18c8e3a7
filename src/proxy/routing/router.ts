import { systemClock, withTimeout } from '../../base/clock.ts';
import { Ede, Rcode } from '../../dns/codes.ts';
import type { Question } from '../../dns/query.ts';
import { emptyReply } from '../../dns/reply.ts';
import type { Log } from '../../node/log.ts';
import { type Answer, type ServerAddress, type Source, Unreachable, type WorkerLink } from '../source.ts';
import { Fallback } from './fallback.ts';
import { SplitChain } from './split-chain.ts';
import { ZoneKeeper } from './zone-keeper.ts';
import { isLikelyOurs, type Route, TO_FALLBACK } from './zones.ts';

/** Each poll is a request to the Worker, which its free plan counts. */
const POLL_MS = { withFallback: 20_000, without: 300_000 };
/** The fallback's "no such name" is passed on only under zones this fresh, as the Worker's own is by default. */
const FRESH_FOR_DENIAL_MS = 5000;
/** A query waits no longer than this for the zones. */
const ZONE_WAIT_MS = 500;

export interface SourceOptions {
  link: WorkerLink;
  fallbacks: readonly ServerAddress[];
  log: Log;
}

export function createSource(options: SourceOptions): Source {
  return new Router(options);
}

function refusal(text: string): Answer {
  return { reply: emptyReply(Rcode.REFUSED, { code: Ede.OTHER, text }), hints: [] };
}

/** Decides who is asked for each name. With no fallback, that is always the Worker. */
class Router implements Source {
  readonly #link: WorkerLink;
  readonly #fallback: Fallback | undefined;
  readonly #keeper: ZoneKeeper;

  constructor({ link, fallbacks, log }: SourceOptions) {
    this.#link = link;
    this.#fallback = fallbacks.length > 0 ? new Fallback(fallbacks, log) : undefined;
    this.#keeper = new ZoneKeeper(link, this.#fallback ? POLL_MS.withFallback : POLL_MS.without);
  }

  get isRecursive(): boolean {
    return this.#fallback !== undefined || this.#keeper.forwards;
  }

  async ask(question: Question): Promise<Answer> {
    const fallback = this.#fallback;
    const leadsToWorker = this.#link.hostnames.includes(question.name);
    if (!fallback) {
      if (!leadsToWorker) return this.#link.ask(question);
      return refusal('the proxy cannot ask the Worker where the Worker is: give it a --fallback');
    }
    if (fallback.noticeLoop(question.name)) return refusal('this question came from this proxy, in a loop');
    if (leadsToWorker) return this.#follow(question, fallback);

    if (this.#keeper.isAtFirstAttempt) await this.#refreshZones();
    const { zones } = this.#keeper;
    const answer = await this.#follow(question, fallback);
    // A host zone may have been added since the last poll.
    const isFallbacksDenial = answer.reply.rcode === Rcode.NXDOMAIN && !answer.reply.authoritative;
    if (isFallbacksDenial && this.#link.state === 'up') await this.#refreshZones();
    return this.#keeper.zones === zones ? answer : this.#follow(question, fallback);
  }

  isDown(name: string): boolean {
    return this.#link.state === 'unreachable' && this.asksWorker(name);
  }

  asksWorker(name: string): boolean {
    if (!this.#fallback) return true;
    return this.#keeper.zones !== undefined && this.#routeOf(name).kind !== 'fallback';
  }

  onRoutesChanged(listener: () => void): void {
    if (this.#fallback) this.#keeper.listeners.push(listener);
  }

  close(): void {
    this.#keeper.close();
    this.#link.close();
  }

  #refreshZones(): Promise<void> {
    return withTimeout(systemClock, ZONE_WAIT_MS, this.#keeper.refresh(FRESH_FOR_DENIAL_MS)).catch(() => {});
  }

  #follow(question: Question, fallback: Fallback): Promise<Answer> {
    const doubt = this.#keeper.zones ? undefined : this.#whyNoZones();
    const routeOf = (name: string): Route => this.#routeOf(name);
    return new SplitChain({ link: this.#link, fallback, routeOf, doubt }, question).follow();
  }

  #routeOf(name: string): Route {
    if (this.#link.hostnames.includes(name)) return TO_FALLBACK;
    const { zones } = this.#keeper;
    if (zones) return zones.routeOf(name);
    if (isLikelyOurs(name)) throw new Unreachable(this.#whyNoZones());
    return TO_FALLBACK;
  }

  #whyNoZones(): string {
    return `the proxy has not learnt kubedoh's zones yet (${this.#keeper.failure})`;
  }
}
