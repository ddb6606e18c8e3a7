import type { ZoneInfo } from '../../api/admin.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { Ede, Rcode, Type } from '../../dns/codes.ts';
import { isWithin } from '../../dns/name.ts';
import type { Question } from '../../dns/query.ts';
import { emptyReply, type Reply } from '../../dns/reply.ts';
import { RESOLVER_ZONE } from '../../fleet/zones.ts';
import { type TtlLimits, touches, withTtlsWithin } from '../../resolver/real-zone.ts';
import { type Answer, type Resolver, Unreachable, type WorkerLink } from '../resolver.ts';
import { ClaimedNames } from './claimed-names.ts';
import type { Fallback } from './fallback.ts';
import { isWhole, SplitResolution } from './split-resolution.ts';
import { type Authority, isLikelyOurs, TO_FALLBACK, ZoneKeeper } from './zones.ts';

/** Each poll is a request to the Worker, which its free plan counts. */
const POLL_MS = { withFallback: 20_000, without: 300_000 };
/** The fallback's "no such name" is passed on only under zones this fresh, as the Worker's own is by default. */
const FRESH_FOR_DENIAL_MS = 5000;
/** A query waits no longer than this for the zones. */
const ZONE_WAIT_MS = 500;

/** Until the zones are known, any name may turn out to be kubedoh's. */
const TTL_WITHOUT_ZONES: TtlLimits = { negativeTTL: 30, sharedTTL: 30 };

interface RouterOptions {
  link: WorkerLink;
  fallback: Fallback | undefined;
}

/** Only the resolver that a client asks can speak for itself under this name, so it is never passed on (RFC 9462, 6.4). */
const ABOUT_THE_RESOLVER: Answer = {
  reply: {
    ...emptyReply(Rcode.NOERROR),
    authority: [{ name: RESOLVER_ZONE, type: Type.SOA, ttl: 300, data: { serial: 1, negativeTtl: 300 } }],
  },
  hints: [],
};

function refusal(text: string): Answer {
  return { reply: emptyReply(Rcode.REFUSED, { code: Ede.OTHER, text }), hints: [] };
}

/** Decides who is asked for each name. With no fallback, that is always the Worker. */
export class Router implements Resolver {
  readonly #link: WorkerLink;
  readonly #fallback: Fallback | undefined;
  readonly #keeper: ZoneKeeper;
  readonly #claimed = new ClaimedNames();
  constructor({ link, fallback }: RouterOptions) {
    this.#link = link;
    this.#fallback = fallback;
    this.#keeper = new ZoneKeeper(link, this.#fallback ? POLL_MS.withFallback : POLL_MS.without);
  }

  get isRecursive(): boolean {
    return this.#fallback !== undefined || this.#keeper.forwards;
  }

  /** `first` is what kubedoh has said of the name, if it has been asked already. Asking again would draw again. */
  async ask(question: Question, first?: Answer): Promise<Answer> {
    if (isWithin(question.name, RESOLVER_ZONE)) return ABOUT_THE_RESOLVER;
    const fallback = this.#fallback;
    const leadsToWorker = this.#link.hostnames.includes(question.name);
    if (!fallback) {
      if (!leadsToWorker) return withoutApexAlias(first ?? (await this.#link.ask(question)));
      return refusal('the proxy cannot ask the Worker where the Worker is: give it a --fallback');
    }
    if (fallback.noticeLoop(question.name)) return refusal('this question came from this proxy, in a loop');
    if (leadsToWorker) return this.#follow(question, fallback);

    if (this.#keeper.isAtFirstAttempt) await this.#refreshZones();
    const { zones } = this.#keeper;
    const answer = await this.#follow(question, fallback, first);
    // A host zone may have been added since the last poll.
    const isFallbacksDenial = answer.reply.rcode === Rcode.NXDOMAIN && !answer.reply.authoritative;
    if (isFallbacksDenial && this.#link.state === 'up') await this.#refreshZones();
    return this.#keeper.zones === zones ? answer : this.#follow(question, fallback);
  }

  isDown(question: Question): boolean {
    return this.#link.state === 'unreachable' && this.needsWorker(question);
  }

  needsWorker({ name, type }: Question): boolean {
    if (!this.#fallback) return true;
    if (!this.#keeper.zones) return false;
    const { kind } = this.#authorityFor(name);
    return kind === 'hosts' ? this.#claimed.isWorkers(name, type) : kind !== 'fallback';
  }

  startsInFleet(name: string): boolean {
    if (this.#link.hostnames.includes(name) || isWithin(name, RESOLVER_ZONE)) return false;
    if (!this.#fallback) return true;
    return this.#keeper.zones ? this.#keeper.zones.authorityFor(name) !== TO_FALLBACK : isLikelyOurs(name);
  }

  /** Whether kubedoh's reply to a question is the client's too. */
  isFinal(reply: Reply, question: Question): boolean {
    return this.#fallback ? isWhole(reply, question) : !reply.tasks;
  }

  /** A replica knows the zones at the moment that they change, and need not wait for a poll. */
  learnZones(info: ZoneInfo): void {
    this.#keeper.take(info);
  }

  onZonesChanged(listener: () => void): void {
    if (this.#fallback) this.#keeper.listeners.push(listener);
  }

  close(): void {
    this.#keeper.close();
    this.#link.close();
  }

  #refreshZones(): Promise<void> {
    return withTimeout(systemClock, ZONE_WAIT_MS, this.#keeper.refresh(FRESH_FOR_DENIAL_MS)).catch(() => {});
  }

  #follow(question: Question, fallback: Fallback, first?: Answer): Promise<Answer> {
    const ask = async (each: Question): Promise<Answer> =>
      first && each.name === question.name && each.type === question.type ? first : this.#link.ask(each);
    const authorityFor = (name: string): Authority => this.#authorityFor(name);
    const limited = (reply: Reply, askedName: string): Reply => this.#limited(reply, askedName);
    return new SplitResolution(
      { link: { ask, state: this.#link.state }, fallback, claimed: this.#claimed, authorityFor, limited },
      question,
    ).answer();
  }

  #limited(reply: Reply, askedName: string): Reply {
    const { zones } = this.#keeper;
    if (!zones) return withTtlsWithin(reply, TTL_WITHOUT_ZONES);
    const isInHostZone = (name: string): boolean => zones.authorityFor(name).kind === 'hosts';
    return touches(reply, askedName, isInHostZone) ? withTtlsWithin(reply, zones.ttlLimits) : reply;
  }

  #authorityFor(name: string): Authority {
    if (this.#link.hostnames.includes(name)) return TO_FALLBACK;
    const { zones } = this.#keeper;
    if (zones) return zones.authorityFor(name);
    if (isLikelyOurs(name))
      throw new Unreachable(`the proxy has not learnt kubedoh's zones yet (${this.#keeper.failure})`);
    return TO_FALLBACK;
  }
}

/** A resolver that cached a CNAME at a zone's apex would then hide the zone's MX, TXT and NS records. */
function withoutApexAlias(answer: Answer): Answer {
  const name = answer.tasks?.flatten;
  if (name === undefined) return answer;
  const text = `${name} cannot be a CNAME, and nothing can resolve its load balancer: give the proxy a --fallback, or set upstreams`;
  return { reply: emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text }), hints: [] };
}
