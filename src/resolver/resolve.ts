import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire } from '../dns/name.ts';
import { targetOf } from '../dns/parse-response.ts';
import type { ExtendedError, Reply, ResourceRecord } from '../dns/reply.ts';
import { emptyReply } from '../dns/reply.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { mergeHostnames } from './balancer-hostnames.ts';
import type { Context, Visit } from './context.ts';
import { followsCnames, keepLocalNameIn, reaches, refusalOf, takeForwarded } from './forwarding.ts';
import { lookup } from './lookup.ts';
import { denyOnlyTheType, existsHere, narrowToType } from './overlay.ts';
import { addRecords, keepNameServerName } from './records.ts';
import { applySearchPath } from './search-path.ts';

export const MAX_CNAME_STEPS = 10;

/**
 * Answers a question, following CNAMEs through our zones and the upstreams. It rejects if the RowReader does.
 *
 * @example
 * const reply = await resolve(context, 'web.shop.svc.cluster.local', Type.A);
 */
export function resolve(context: Context, name: string, type: number): Promise<Reply> {
  return new Chain(context, type, 0).follow(name);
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
    keepLocalNameIn(visit);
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
    if (!context.forward || overlay?.zone.unclaimed === 'refuse') {
      // A CNAME that leads to such a name is left for the client to follow, if the client will see it.
      return this.#isAtFirstName || this.#depth > 0 ? refusalOf(visit) : reply;
    }
    context.volatile = true;

    if (!this.#forwarded || !reaches(this.#forwarded, name)) this.#forwarded = await context.forward(name, this.#type);
    const forwarded = this.#forwarded;
    if (forwarded.rcode === Rcode.SERVFAIL) return forwarded;
    // A reply is authenticated only if every name in its chain is.
    reply.authenticated = forwarded.authenticated && (this.#isAtFirstName || reply.authenticated);
    this.#addErrors(forwarded.errors);

    const alias = forwarded.answers.find((record) => record.name === name && record.type === Type.CNAME);
    if (alias && overlay?.claimed) return this.#answerInPlaceOf(alias);
    const target = takeForwarded(reply, forwarded, name, this.#type, context.random);
    const isNegative = reply.rcode === Rcode.NXDOMAIN || !forwarded.answers.some((record) => record.name === name);
    if (target === undefined && isNegative && existsHere(visit)) denyOnlyTheType(reply);
    return target ?? reply;
  }

  /** A cache that saw the real zone's CNAME at a claimed name would follow it for addresses too, so it is left out. */
  async #answerInPlaceOf(alias: ResourceRecord): Promise<Reply> {
    const found = await this.#aside(targetOf(alias), this.#type);
    if (found.rcode !== Rcode.NOERROR && found.rcode !== Rcode.NXDOMAIN) return found;
    const records = [...found.answers, ...found.rrset];
    const ttl = Math.min(alias.ttl, ...records.map((record) => record.ttl));
    const asked = records.filter(({ type }) => type === this.#type);
    this.#reply.rrset = asked.map((record) => ({ ...record, name: alias.name, ttl }));
    this.#reply.authority = found.authority;
    denyOnlyTheType(this.#reply);
    return this.#reply;
  }

  #addErrors(errors: ExtendedError[]): void {
    const known = this.#reply.errors;
    for (const error of errors) {
      if (!known.some(({ text }) => text === error.text)) known.push(error);
    }
  }
}
