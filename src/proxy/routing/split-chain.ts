import type { Hint } from '../../api/stub.ts';
import { Ede, Rcode, Type } from '../../dns/codes.ts';
import { targetOf } from '../../dns/parse-response.ts';
import type { Question } from '../../dns/query.ts';
import { emptyReply, type Reply } from '../../dns/reply.ts';
import { aliasAt, followsCnames, reaches, takeForwarded } from '../../resolver/forwarding.ts';
import { keepNameExisting, takeInPlaceOf } from '../../resolver/overlay.ts';
import { type Answer, Unreachable, type WorkerLink } from '../source.ts';
import type { Fallback } from './fallback.ts';
import type { Route } from './zones.ts';

/** The Worker follows up to 10 CNAMEs of its own in one step, and the fallback's take one step each. */
const MAX_STEPS = 16;

export interface Resolvers {
  link: Pick<WorkerLink, 'ask'>;
  fallback: Fallback;
  /** This throws `Unreachable` for a name that nobody may be asked for yet. */
  routeOf(name: string): Route;
  /** This is set while any name might turn out to be kubedoh's, and says why. */
  doubt: string | undefined;
}

/** A name that the Worker has left to the fallback, and what it said of that name. */
interface Left {
  name: string;
  hints: readonly Hint[];
  /** This is set if the Worker may have the name after all, and says why that is not known. */
  doubt?: string | undefined;
}

/** One question, followed from CNAME to CNAME between the Worker and the fallback. */
export class SplitChain {
  readonly #resolvers: Resolvers;
  readonly #question: Question;
  readonly #reply = emptyReply(Rcode.NOERROR);
  #steps: number;
  #isDrawn = false;
  /** What the fallback said of the name before this one, which may cover this one too. */
  #forwarded: Reply | undefined;

  constructor(resolvers: Resolvers, question: Question, stepsTaken = 0) {
    this.#resolvers = resolvers;
    this.#question = question;
    this.#steps = stepsTaken;
    // This stays true only if the fallback vouches for every name of the chain.
    this.#reply.authenticated = true;
  }

  async follow(): Promise<Answer> {
    const reply = await this.#resolve(this.#question.name);
    return { reply, hints: this.#isDrawn ? ['drawn'] : [] };
  }

  async #resolve(name: string): Promise<Reply> {
    if (++this.#steps > MAX_STEPS) {
      return emptyReply(Rcode.SERVFAIL, {
        code: Ede.OTHER,
        text: `the CNAMEs at ${name} form a loop, or are too many`,
      });
    }
    const { kind } = this.#resolvers.routeOf(name);
    if (kind === 'fallback') return this.#askFallback({ name, hints: [], doubt: this.#resolvers.doubt });
    if (kind === 'reverse') return this.#askBoth(name);

    const { reply, hints } = await this.#askWorker(name);
    const leftName = isLeftToOthers(reply) ? name : endOfBareCname(reply, this.#question.type);
    if (leftName === undefined || this.#resolvers.routeOf(leftName).kind === 'worker') return this.#endWith(reply);
    this.#reply.answers.push(...reply.answers);
    this.#reply.errors.push(...reply.errors.filter(({ code }) => code !== Ede.NOT_AUTHORITATIVE));
    if (reply.answers.length > 0) this.#reply.authenticated = false;
    return this.#askFallback({ name: leftName, hints, doubt: doubtIn(reply) });
  }

  async #askWorker(name: string): Promise<Answer> {
    const answer = await this.#resolvers.link.ask({ ...this.#question, name });
    this.#isDrawn ||= answer.hints.includes('drawn');
    return answer;
  }

  /** A private address may be a pod's or the office printer's. */
  async #askBoth(name: string): Promise<Reply> {
    const reply = await this.#askWorker(name).then(
      (answer) => answer.reply,
      (error: Error) => emptyReply(Rcode.SERVFAIL, { code: Ede.NETWORK_ERROR, text: error.message }),
    );
    if (reply.answers.length + reply.rrset.length > 0) return this.#endWith(reply);
    const exists = reply.rcode === Rcode.NOERROR;
    return this.#askFallback({ name, hints: exists ? ['exists'] : [], doubt: doubtIn(reply) });
  }

  async #askFallback({ name, hints, doubt }: Left): Promise<Reply> {
    const { fallback, routeOf } = this.#resolvers;
    const { type } = this.#question;
    const reply = this.#reply;
    if (!this.#forwarded || !reaches(this.#forwarded, name)) {
      this.#forwarded = await fallback.ask({ ...this.#question, name }, routeOf(name).zone);
      reply.errors.push(...this.#forwarded.errors);
    }
    const forwarded = this.#forwarded;
    reply.authenticated &&= forwarded.authenticated;

    const alias = hints.includes('claimed') && aliasAt(forwarded, name);
    if (alias) {
      const aside = new SplitChain(this.#resolvers, { ...this.#question, name: targetOf(alias) }, this.#steps);
      return takeInPlaceOf(reply, alias, (await aside.follow()).reply, type);
    }
    const target = takeForwarded(reply, forwarded, name, type, Math.random);
    if (target !== undefined) return this.#resolve(target);
    if (hints.includes('exists')) keepNameExisting(reply, forwarded, name);
    if (reply.rcode === Rcode.NXDOMAIN && doubt !== undefined) {
      throw new Unreachable(`the fallback has no such name, but kubedoh may: ${doubt}`);
    }
    return reply;
  }

  /** Ends the chain with a reply of the Worker's. */
  #endWith(last: Reply): Reply {
    const { answers, errors } = this.#reply;
    const isAnswer = last.rcode === Rcode.NOERROR || last.rcode === Rcode.NXDOMAIN;
    if (answers.length === 0 || !isAnswer) return last;
    return {
      ...last,
      authoritative: false,
      authenticated: false,
      answers: [...answers, ...last.answers],
      errors: [...errors, ...last.errors],
    };
  }
}

function isLeftToOthers({ rcode, errors }: Reply): boolean {
  return rcode === Rcode.REFUSED && errors.some(({ code }) => code === Ede.NOT_AUTHORITATIVE);
}

/** Gives the name at which a reply's CNAMEs stop, if the reply says nothing of that name. */
function endOfBareCname(reply: Reply, type: number): string | undefined {
  const last = reply.answers.at(-1);
  if (reply.rcode !== Rcode.NOERROR || reply.rrset.length > 0 || !followsCnames(type)) return undefined;
  return last?.type === Type.CNAME && !reaches(reply, targetOf(last)) ? targetOf(last) : undefined;
}

/** A Worker that has failed, or has answered from data that may be out of date, has not ruled the name out. */
function doubtIn({ rcode, errors }: Reply): string | undefined {
  if (rcode === Rcode.SERVFAIL) return errors[0]?.text ?? 'the Worker answered SERVFAIL';
  return errors.find(({ code }) => code === Ede.STALE_ANSWER)?.text;
}
