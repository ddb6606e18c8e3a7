import type { Hint } from '../api/stub.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, isWithin } from '../dns/name.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { mergeHostnames } from './balancer-hostnames.ts';
import type { NextNameOrReply } from './chain.ts';
import { CnameChain, followsCnames } from './chain.ts';
import type { Context, Visit } from './context.ts';
import { absent } from './entry.ts';
import { lookup } from './lookup.ts';
import { hintsAbout, narrowToType, settleContest, tasksAfter } from './overlay.ts';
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
  const reply = await new Resolution(context, type, 0).follow(name);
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

/** Answers one question, or one of those that its answer needs, from our zones and the upstreams. */
class Resolution {
  readonly #context: Context;
  readonly #type: number;
  /** This is 0 for the caller's own question, and one more for each question that another needs for its answer. */
  readonly #depth: number;
  readonly #chain: CnameChain;
  /** This is the cluster that answered the name before this one. */
  #previousCluster: Cluster | undefined;

  constructor(context: Context, type: number, depth: number) {
    this.#context = context;
    this.#type = type;
    this.#depth = depth;
    const resolveAside = (name: string, otherType: number): Promise<Reply> => this.#aside(name, otherType);
    this.#chain = new CnameChain({ type, maxCnames: MAX_CNAME_STEPS, random: context.random, resolveAside });
  }

  follow(firstName: string): Promise<Reply> {
    return this.#chain.follow(firstName, async (name) => {
      const visit = await this.#visit(name);
      const { entry } = visit;
      if (entry.kind === 'failure') return emptyReply(entry.rcode, entry.error);
      this.#chain.addErrors(visit.errors);
      this.#previousCluster = visit.cluster;
      return entry.kind === 'outside' ? this.#forward(visit) : this.#answerOurselves(visit);
    });
  }

  get #isAtFirstName(): boolean {
    return this.#chain.names.length === 1;
  }

  /** Only the caller's own chain can be left to it. The addresses of load balancers are still looked up here. */
  get #isLeftToCaller(): boolean {
    return this.#depth === 0 && this.#context.caller.hasOwnResolver;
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
    if (this.#depth < MAX_DEPTH) return new Resolution(this.#context, type, this.#depth + 1).follow(name);
    return emptyReply(Rcode.SERVFAIL, { code: Ede.OTHER, text: `${name} is behind too many other hostnames` });
  }

  #answerOurselves(visit: Visit): NextNameOrReply {
    const { name, entry } = visit;
    const { reply } = this.#chain;
    if (this.#isAtFirstName) reply.authoritative = true;
    this.#chain.takeOwn();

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

  #forward(visit: Visit): Reply | Promise<NextNameOrReply> {
    const { name, overlay, context } = visit;
    const { forward } = context;
    if (!forward || this.#isLeftToCaller || overlay?.zone.unclaimed === 'refuse') {
      // A CNAME that leads to such a name is left for the client to follow, if the client will see it.
      return withHints(
        this.#isAtFirstName || this.#depth > 0 ? refusalOf(visit) : this.#chain.reply,
        hintsAbout(visit),
      );
    }
    context.volatile = true;
    return this.#chain.forward(name, hintsAbout(visit), () => forward(name, this.#type));
  }
}

/** Says why an outside name does not go upstream. */
function refusalOf({ overlay, context }: Visit): Reply {
  const what = overlay?.claimed ? 'has no record of that type here' : 'is not claimed';
  const whyElse = context.forward ? 'the request asks for no forwarding' : 'no upstream is configured';
  const why = overlay?.zone.unclaimed === 'refuse' ? 'that zone is never forwarded' : whyElse;
  const text = overlay
    ? `the name lies in the host zone ${overlay.zone.domain} but ${what}, and ${why}`
    : `the name is outside the zones of this resolver, and ${why}`;
  return emptyReply(Rcode.REFUSED, { code: Ede.NOT_AUTHORITATIVE, text });
}

/** A name under `.local` means nothing to an upstream and would leak a private name, so it is answered here. */
function keepLocalNameIn(visit: Visit): void {
  const wouldBeForwarded = visit.entry.kind === 'outside' && visit.context.forward !== undefined;
  // A host zone such as `corp.local` is one that the operator says an upstream has.
  if (!wouldBeForwarded || visit.overlay || !isWithin(visit.name, 'local')) return;
  visit.zone = 'local';
  if (visit.name === 'local') visit.entry = { kind: 'empty', cause: 'it is the zone' };
  else visit.entry = absent('names under .local are never forwarded');
}
