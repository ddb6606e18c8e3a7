import type { Contest, Hint } from '../../api/stub.ts';
import { systemClock, withTimeout } from '../../base/time.ts';
import { Ede, Rcode, Type } from '../../dns/codes.ts';
import { targetOf } from '../../dns/parse-response.ts';
import type { Question } from '../../dns/query.ts';
import { emptyReply, type Reply, type ResourceRecord } from '../../dns/reply.ts';
import { aliasAt, CnameChain, followsCnames, type NextNameOrReply, reaches } from '../../resolver/chain.ts';
import { type AskRealZone, beatsWildcard, isAnswer } from '../../resolver/real-zone.ts';
import { type Answer, Unreachable, type WorkerLink } from '../resolver.ts';
import type { ClaimedNames } from './claimed-names.ts';
import type { Fallback } from './fallback.ts';
import type { Authority } from './zones.ts';

/** The Worker follows up to 10 CNAMEs of its own in one step, and the fallback's take one step each. */
const MAX_STEPS = 16;

/**
 * A name that may be the real zone's waits this long for the Worker, which leaves time to ask the fallback before
 * CoreDNS gives up. It waits less for a Worker that is known to be failing.
 */
const PATIENCE_MS = { whileUp: 1500, whileDown: 300 };

export interface Resolvers {
  link: Pick<WorkerLink, 'ask' | 'state'>;
  fallback: Fallback;
  claimed: ClaimedNames;
  /** This throws `Unreachable` for a name that nobody may be asked for yet. */
  authorityFor(name: string): Authority;
  /** Lowers the TTLs of the fallback's reply, if its names are ones that kubedoh may come to answer. */
  limited(reply: Reply, askedName: string): Reply;
}

/** A name that the Worker has left to the fallback, and what it said of that name. */
interface Left {
  name: string;
  hints: readonly Hint[];
  /** This is set if the Worker may have the name after all, and says why that is not known. */
  doubt?: string | undefined;
}

/** Answers one question, and sends each name of its chain to the Worker, to the fallback, or to one after the other. */
export class SplitResolution {
  readonly #resolvers: Resolvers;
  readonly #question: Question;
  readonly #chain: CnameChain;
  /** This is the reply of the Worker's that was drawn by weight, if one was. */
  #drawn: Reply | undefined;
  /** Whether the first name is one that kubedoh has answered. */
  #isClaimed = false;
  #isFromCopy = false;

  constructor(resolvers: Resolvers, question: Question, maxCnames = MAX_STEPS) {
    this.#resolvers = resolvers;
    this.#question = question;
    const resolveAside = async (name: string, type: number): Promise<Reply> => {
      const aside = new SplitResolution(resolvers, { ...question, name, type }, maxCnames - this.#chain.names.length);
      return (await aside.answer()).reply;
    };
    this.#chain = new CnameChain({ type: question.type, maxCnames, random: Math.random, resolveAside });
  }

  async answer(): Promise<Answer> {
    const reply = await this.#chain.follow(this.#question.name, (name) => this.#step(name));
    const hints: Hint[] = this.#isClaimed ? ['claimed'] : [];
    if (this.#drawn) hints.push('drawn');
    return {
      reply: this.#drawn ? { ...reply, drawnFrom: this.#drawn.drawnFrom } : reply,
      hints,
      isFromCopy: this.#isFromCopy,
    };
  }

  async #step(name: string): Promise<NextNameOrReply> {
    const { kind } = this.#resolvers.authorityFor(name);
    if (kind === 'fallback') return this.#askFallback({ name, hints: [] });
    if (kind === 'reverse') return this.#askBoth(name);
    if (kind !== 'hosts') return this.#takeFromWorker(name, await this.#askWorker(name));

    const answer = await this.#askUnlessFailing(name);
    if (answer) return this.#takeFromWorker(name, answer);
    return this.#askFallback({ name, hints: this.#resolvers.claimed.has(name) ? ['exists', 'claimed'] : [] });
  }

  async #askWorker(name: string): Promise<Answer> {
    const answer = await this.#resolvers.link.ask({ ...this.#question, name });
    if (answer.isFromCopy) this.#isFromCopy = true;
    return answer;
  }

  /** Gives nothing if the Worker has failed, and the question is not known to be one for it alone. */
  async #askUnlessFailing(name: string): Promise<Answer | undefined> {
    const { link, claimed } = this.#resolvers;
    const asked = this.#askWorker(name);
    if (claimed.isWorkers(name, this.#question.type)) return asked;
    const patienceMs = link.state === 'up' ? PATIENCE_MS.whileUp : PATIENCE_MS.whileDown;
    const answer = await withTimeout(systemClock, patienceMs, asked).catch(() => undefined);
    return answer?.reply.rcode === Rcode.SERVFAIL ? undefined : answer;
  }

  /** Does what the Worker has left undone, and goes on from where its reply ends. */
  async #takeFromWorker(name: string, { reply, hints, tasks }: Answer): Promise<NextNameOrReply> {
    const { type } = this.#question;
    const { authorityFor } = this.#resolvers;
    const taken = await this.#takenFromWildcard(tasks?.contests ?? []);
    const flattened = tasks?.flatten === undefined ? undefined : aliasAt(reply, tasks.flatten);
    const cutAt = taken ?? flattened?.name;
    const bareEnd = isLeftToOthers(reply) ? name : endOfBareCname(reply, type);
    const leftName = taken ?? bareEnd;
    const leftHints = taken === undefined ? hints : [];
    this.#rememberClaims(name, reply, leftName, leftHints);
    if (hints.includes('drawn') && taken !== name) this.#drawn ??= reply;
    if (name === this.#question.name) this.#isClaimed = reply.authoritative && taken !== name;
    if (cutAt === undefined && (leftName === undefined || authorityFor(leftName).kind === 'worker')) {
      return this.#endWith(reply);
    }

    const kept = cutAt === undefined ? reply.answers : answersBefore(reply, cutAt);
    if (kept.length > 0) this.#chain.takeOwn(kept);
    if (taken !== name) this.#chain.addErrors(reply.errors.filter(({ code }) => code !== Ede.NOT_AUTHORITATIVE));
    if (flattened && taken === undefined) return this.#chain.flatten(flattened);
    const left = leftName as string;
    // A real zone must work whatever state the Worker is in, so its denials are always passed on.
    return this.#askFallback({
      name: left,
      hints: leftHints,
      doubt: authorityFor(left).kind === 'hosts' ? undefined : doubtIn(reply),
    });
  }

  /** Gives the first name that a wildcard has answered although the real zone has a record for it. */
  async #takenFromWildcard(contests: Contest[]): Promise<string | undefined> {
    const { fallback, authorityFor } = this.#resolvers;
    const ask: AskRealZone = (name, type) => fallback.ask({ name, type }, authorityFor(name).zone);
    for (const contest of contests) {
      if (await beatsWildcard(ask, contest)) return contest.name;
    }
    return undefined;
  }

  #rememberClaims(firstName: string, reply: Reply, leftName: string | undefined, hints: readonly Hint[]): void {
    if (!isAnswer(reply) && !isLeftToOthers(reply)) return;
    const { claimed, authorityFor } = this.#resolvers;
    const { type } = this.#question;
    const aliases = reply.answers.filter((record) => record.type === Type.CNAME);
    for (const name of [firstName, ...(followsCnames(type) ? aliases.map(targetOf) : [])]) {
      const isInHostZone = authorityFor(name).kind === 'hosts';
      if (isInHostZone && name === leftName) claimed.noteLeft(name, type, hints);
      else if (isInHostZone) claimed.noteAnswered(name, type);
      if (name === leftName) return;
    }
  }

  /** A private address may be a pod's or the office printer's. */
  async #askBoth(name: string): Promise<NextNameOrReply> {
    const reply = await this.#askWorker(name).then(
      (answer) => answer.reply,
      (error: Error) => emptyReply(Rcode.SERVFAIL, { code: Ede.NETWORK_ERROR, text: error.message }),
    );
    if (reply.answers.length + reply.rrset.length > 0) return this.#endWith(reply);
    const exists = reply.rcode === Rcode.NOERROR;
    return this.#askFallback({ name, hints: exists ? ['exists'] : [], doubt: doubtIn(reply) });
  }

  async #askFallback({ name, hints, doubt }: Left): Promise<NextNameOrReply> {
    const { fallback, authorityFor, limited } = this.#resolvers;
    const question = { ...this.#question, name };
    const limit = (reply: Reply): Reply => limited(reply, name);
    const ask = (): Promise<Reply> =>
      fallback.ask(question, authorityFor(name).zone, limit).catch((error) => {
        // An answer that the copy has a part in is never cached whole, so this part of it goes stale by itself.
        const stale = this.#isFromCopy && fallback.stale(question, error);
        return stale ? limit(stale) : Promise.reject(error);
      });
    const next = await this.#chain.forward(name, hints, ask);
    if (typeof next !== 'string' && next.rcode === Rcode.NXDOMAIN && doubt !== undefined) {
      throw new Unreachable(`the fallback has no such name, but kubedoh may: ${doubt}`);
    }
    return next;
  }

  /** Ends the chain with a reply of the Worker's. */
  #endWith(last: Reply): Reply {
    const { answers, errors } = this.#chain.reply;
    if (answers.length === 0 || !isAnswer(last)) return last;
    return {
      ...last,
      authoritative: false,
      authenticated: false,
      answers: [...answers, ...last.answers],
      errors: [...errors, ...last.errors],
    };
  }
}

/** Whether a reply of kubedoh's leaves nothing for the fallback to add, or to have a say in. */
export function isWhole(reply: Reply, { name, type }: Question): boolean {
  const mayBeTheOffices = name.endsWith('.arpa') && reply.answers.length + reply.rrset.length === 0;
  return isAnswer(reply) && !reply.tasks && !mayBeTheOffices && endOfBareCname(reply, type) === undefined;
}

function isLeftToOthers({ rcode, errors }: Reply): boolean {
  return rcode === Rcode.REFUSED && errors.some(({ code }) => code === Ede.NOT_AUTHORITATIVE);
}

/** Gives the CNAMEs that lead up to a name. */
function answersBefore({ answers }: Reply, name: string): ResourceRecord[] {
  return answers.slice(0, answers.findIndex((record) => record.type === Type.CNAME && targetOf(record) === name) + 1);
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
