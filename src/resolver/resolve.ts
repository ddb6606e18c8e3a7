// Answers one question: it looks each name of the chain up, settles what that name is, and turns the last into records.

import type { Hint } from '../api/stub.ts';
import { unique } from '../base/lists.ts';
import { isIPv6 } from '../dns/address.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import { fitsOnWire, isWithin } from '../dns/name.ts';
import { addressesIn, emptyReply, type Reply } from '../dns/reply.ts';
import { RESOLVER_ZONE } from '../fleet/zones.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { CnameChain, followsCnames, type NextNameOrReply } from './chain.ts';
import type { Context, Visit } from './context.ts';
import { absent, type Entry, OUT_OF_SCOPE, type Records } from './entry.ts';
import { lookup } from './lookup.ts';
import { mayShow } from './outsiders.ts';
import { hintsAbout, narrowToType, settleContest, tasksAfter } from './overlay.ts';
import { isAnswer } from './real-zone.ts';
import { addRecords, keepNameServerName } from './records.ts';

/** Gives the suffixes that a pod in this namespace tries, in order. */
export function searchList({ facts }: Cluster, namespace: string): string[] {
  const [domain = ''] = facts.domains;
  return [`${namespace}.svc.${domain}`, `svc.${domain}`, domain];
}

/** Turns an outside name into an alias for the first name on a pod's search path that has records, if any has. */
async function applySearchPath(visit: Visit): Promise<void> {
  const { context, home, name } = visit;
  if (!home || context.caller.namespace === undefined || name === '') return;
  const names = searchList(home, context.caller.namespace).map((suffix) => `${name}.${suffix}`);
  const tries = await Promise.all(names.filter(fitsOnWire).map((fullName) => lookup(context, fullName, home)));
  // A pod goes on past a name that only has names below it, so a namespace called `dev` hides no domain.
  const found = tries.find(
    ({ entry }) =>
      entry.kind === 'records' || entry.kind === 'alias' || (entry.kind === 'failure' && entry !== OUT_OF_SCOPE),
  );
  if (!found) return;
  visit.rule = `search path of namespace ${context.caller.namespace}`;
  visit.overlay = undefined;
  visit.entry = { kind: 'alias', target: found.name, ttl: home.facts.ttl };
}

/** Each hostname costs a subrequest for each upstream tried, and the free plan allows 50. */
const MAX_HOSTNAMES = 16;

/** A name cannot be a CNAME to several load balancers, so their addresses are looked up and merged into it. */
async function mergeHostnames(
  visit: Visit,
  entry: Records,
  askedType: number,
  resolve: (hostname: string, type: number) => Promise<Reply>,
): Promise<Entry> {
  const type = askedType === Type.ANY ? Type.A : askedType;
  if (type !== Type.A && type !== Type.AAAA) return entry;

  const hostnames = (entry.hostnames ?? []).slice(0, MAX_HOSTNAMES);
  const replies = await Promise.all(hostnames.map((hostname) => resolve(hostname, type)));
  const records = replies.flatMap(({ answers, rrset }) => [...answers, ...rrset]);
  const { name, context } = visit;
  const isShown = (address: string): boolean => !context.caller.outsider || mayShow(address, name, context);
  const found = addressesIn(records.filter((record) => record.type === type)).filter(isShown);
  const addresses = unique([...(entry.addresses ?? []), ...found]);

  const failed = replies.find((reply) => !isAnswer(reply));
  if (failed) {
    const error = {
      code: Ede.NETWORK_ERROR,
      text: `a load balancer's hostname did not resolve: ${failed.errors[0]?.text}`,
    };
    // Some of the addresses are still an answer, but none at all would look like a name without any.
    const hasAskedFamily = addresses.some((address) => isIPv6(address) === (type === Type.AAAA));
    if (!hasAskedFamily) return { kind: 'failure', rcode: Rcode.SERVFAIL, error };
    visit.errors.push(error);
  }
  return { ...entry, addresses, hostnames, ttl: Math.min(entry.ttl, ...records.map(({ ttl }) => ttl)) };
}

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
  const hinted = context.draws ? { ...withHints(noted, ['drawn']), drawnFrom: context.draws[0]?.field } : noted;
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
    if (this.#isAtFirstName) {
      reply.authoritative = true;
      const key = visit.overlay?.claimed?.key;
      if (key && key !== name) reply.wildcard = key;
    }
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
  if (wouldBeForwarded && isWithin(visit.name, RESOLVER_ZONE)) {
    visit.zone = RESOLVER_ZONE;
    visit.entry = { kind: 'empty', cause: "an upstream's answer would send the client past kubedoh (RFC 9462)" };
  }
  // A host zone such as `corp.local` is one that the operator says an upstream has.
  if (!wouldBeForwarded || visit.overlay || !isWithin(visit.name, 'local')) return;
  visit.zone = 'local';
  if (visit.name === 'local') visit.entry = { kind: 'empty', cause: 'it is the zone' };
  else visit.entry = absent('names under .local are never forwarded');
}
