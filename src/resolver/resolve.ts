import type { Hint } from '../api/stub.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire } from '../dns/name.ts';
import { targetOf } from '../dns/parse-response.ts';
import type { ExtendedError, Reply } from '../dns/reply.ts';
import { emptyReply } from '../dns/reply.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { mergeHostnames } from './balancer-hostnames.ts';
import type { Context, Visit } from './context.ts';
import { aliasAt, followsCnames, keepLocalNameIn, reaches, refusalOf, takeForwarded } from './forwarding.ts';
import { lookup } from './lookup.ts';
import {
  existsHere,
  hintsAbout,
  keepNameExisting,
  narrowToType,
  settleContest,
  takeInPlaceOf,
  tasksAfter,
} from './overlay.ts';
import { addRecords, keepNameServerName } from './records.ts';
import { applySearchPath } from './search-path.ts';

export const MAX_CNAME_STEPS = 10;

/**
 * Answers a question, following CNAMEs through our zones and the upstreams. It rejects if the RowReader does.
 *
 * @example
 * const reply = await resolve(context, 'web.shop.svc.cluster.local', Type.A);
 */
export async function resolve(context: Context, name: string, type: number): Promise<Reply> {
  const reply = await new Chain(context, type, 0).follow(name);
  const tasks = tasksAfter(context);
  const noted = tasks ? { ...reply, tasks: JSON.stringify(tasks) } : reply;
  const hinted = context.isDrawn ? withHints(noted, ['drawn']) : noted;
  const hasFailedOpen = reply.rcode === Rcode.NOERROR && context.visits.some((visit) => visit.hasFailedOpen);
  return hasFailedOpen ? { ...hinted, hasFailedOpen } : hinted;
}

function withHints(reply: Reply, hints: Hint[]): Reply {
  return hints.length > 0 ? { ...reply, hints: [...(reply.hints ?? []), ...hints] } : reply;
}

/** A hostname may lead to load balancers whose names are hostnames too, but each level multiplies the look-ups. */
const MAX_DEPTH = 2;

/** A step gives the next name of the chain, or else the finished reply. */
type NextNameOrReply = string | Reply;

/** The names that lead from one question to its answer, and the reply that grows along the way. */
class Chain {
  readonly #context: Context;
  readonly #type: number;
  /** This is 0 for the caller's own question, and one more for each chain that another needs for its answer. */
  readonly #depth: number;
  readonly #reply = emptyReply(Rcode.NOERROR);
  readonly #names: string[] = [];
  /** The cluster that answered the name before this one. */
  #previousCluster: Cluster | undefined;
  /** What an upstream said of the name before this one, which may cover this one too. */
  #forwarded: Reply | undefined;

  constructor(context: Context, type: number, depth: number) {
    this.#context = context;
    this.#type = type;
    this.#depth = depth;
  }

  async follow(firstName: string): Promise<Reply> {
    let next: NextNameOrReply = firstName;
    while (typeof next === 'string') {
      const fault = this.#whyNotFollow(next);
      if (fault) return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: fault });
      this.#names.push(next);

      const visit: Visit = await this.#visit(next);
      const { entry } = visit;
      if (entry.kind === 'failure') return emptyReply(entry.rcode, entry.error);
      this.#addErrors(visit.errors);
      this.#previousCluster = visit.cluster;
      next = entry.kind === 'outside' ? await this.#forward(visit) : this.#answerOurselves(visit);
    }
    return next;
  }

  get #isAtFirstName(): boolean {
    return this.#names.length === 1;
  }

  /** Only the caller's own chain can be left to it. The addresses of load balancers are still looked up here. */
  get #isLeftToCaller(): boolean {
    return this.#depth === 0 && this.#context.caller.hasOwnResolver;
  }

  #whyNotFollow(name: string): string | undefined {
    if (this.#names.includes(name)) return `the CNAMEs at ${name} form a loop`;
    if (this.#names.length > MAX_CNAME_STEPS) return `more than ${MAX_CNAME_STEPS} CNAMEs follow each other`;
    if (!fitsOnWire(name)) return "a CNAME's target would be longer than a name may be";
    return undefined;
  }

  /** Looks a name up, and settles what it is. */
  async #visit(name: string): Promise<Visit> {
    const context = this.#context;
    const isQuestion = this.#depth === 0;
    const visit = await lookup(context, name, this.#previousCluster);
    context.visits.push(visit);

    if (isQuestion && this.#isAtFirstName && visit.entry.kind === 'outside') await applySearchPath(visit);
    if (!this.#isLeftToCaller) {
      await settleContest(visit);
      keepLocalNameIn(visit);
    }
    keepNameServerName(visit);
    narrowToType(visit, this.#type);
    if ((isQuestion || visit.overlay) && visit.entry.kind === 'records' && visit.entry.hostnames?.length) {
      visit.entry = await mergeHostnames(visit, visit.entry, this.#type, (target, type) => this.#aside(target, type));
    }
    return visit;
  }

  /** Resolves a name whose records are to stand under another name. */
  async #aside(name: string, type: number): Promise<Reply> {
    if (this.#depth < MAX_DEPTH) return new Chain(this.#context, type, this.#depth + 1).follow(name);
    return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: `${name} is behind too many other hostnames` });
  }

  #answerOurselves(visit: Visit): NextNameOrReply {
    const { name, entry } = visit;
    const reply = this.#reply;
    if (this.#isAtFirstName) reply.authoritative = true;
    reply.authenticated = false;
    this.#forwarded = undefined;

    if (entry.kind !== 'alias') {
      if (entry.kind === 'absent') reply.rcode = Rcode.NXDOMAIN;
      addRecords(reply, visit, this.#type);
      return reply;
    }
    // A target that is too long cannot be written, so it goes on to fail as the next name.
    if (!fitsOnWire(entry.target)) return entry.target;
    reply.answers.push({ name, type: Type.CNAME, ttl: entry.ttl, data: entry.target });
    return followsCnames(this.#type) ? entry.target : reply;
  }

  async #forward(visit: Visit): Promise<NextNameOrReply> {
    const { name, overlay, context } = visit;
    const reply = this.#reply;
    if (!context.forward || this.#isLeftToCaller || overlay?.zone.unclaimed === 'refuse') {
      // A CNAME that leads to such a name is left for the client to follow, if the client will see it.
      return withHints(this.#isAtFirstName || this.#depth > 0 ? refusalOf(visit) : reply, hintsAbout(visit));
    }
    context.volatile = true;

    if (!this.#forwarded || !reaches(this.#forwarded, name)) this.#forwarded = await context.forward(name, this.#type);
    const forwarded = this.#forwarded;
    if (forwarded.rcode === Rcode.SERVFAIL) return forwarded;
    // A reply is authenticated only if every name in its chain is.
    reply.authenticated = forwarded.authenticated && (this.#isAtFirstName || reply.authenticated);
    this.#addErrors(forwarded.errors);

    const alias = overlay?.claimed && aliasAt(forwarded, name);
    if (alias) return takeInPlaceOf(reply, alias, await this.#aside(targetOf(alias), this.#type), this.#type);
    const target = takeForwarded(reply, forwarded, name, this.#type, context.random);
    if (existsHere(visit)) keepNameExisting(reply, forwarded, name);
    return target ?? reply;
  }

  #addErrors(errors: ExtendedError[]): void {
    const known = this.#reply.errors;
    for (const error of errors) {
      if (!known.some(({ text }) => text === error.text)) known.push(error);
    }
  }
}
