import type { Clock } from '../base/time.ts';
import { Ede, Rcode, Type } from '../dns/codes.ts';
import type { Question } from '../dns/query.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { OutageOf } from '../fleet/probes.ts';
import { outagesIn } from '../fleet/probes.ts';
import { CatalogView } from '../resolver/catalog-view.ts';
import type { Caller, Context, RowReader } from '../resolver/context.ts';
import { touches, withTtlsWithin } from '../resolver/real-zone.ts';
import { resolve } from '../resolver/resolve.ts';
import type { Forwarding } from '../resolver/upstreams/client.ts';
import { markOf } from '../resolver/upstreams/client.ts';
import { QUERY_DEADLINE_MS, QueryBudget } from '../resolver/upstreams/race.ts';
import { FLEET } from '../snapshot/catalog.ts';
import { AnswerCache, WHOLE_CATALOG } from './answer-cache.ts';
import type { Asking } from './query-reads.ts';
import { QueryReads, scopedReader, stepBack } from './query-reads.ts';
import { type Snapshots, Unreadable } from './snapshots.ts';

const UNCONFIRMED = 'the Registry is not answering, so this may be out of date';

/** A reply, with the resolver's notes on how it came about. */
interface Trace {
  reply: Reply;
  context: Context;
}

interface Attempt extends Trace {
  reads: QueryReads;
}

/** One query, as it is passed from one attempt at answering it to the next. */
interface Work extends Asking {
  caller: Caller;
  question: Question;
  budget: QueryBudget;
}

/** A request that has been let in, with the catalog under which it was. */
export interface Admitted extends Asking {
  view: CatalogView;
  caller: Caller;
  /** This is set if there was no catalog at hand, so that the request had to wait for one. */
  hasWaited?: boolean;
}

/** Knows which catalogs the Registry has vouched for. */
export interface Confirmation {
  /** Whether the Registry vouched for a view no more than `freshnessSeconds` before a query was asked. */
  confirms(view: CatalogView, askedAt: number): boolean;
  /** Gives a catalog that is confirmed, if there is one by the time that a query can wait no longer. */
  confirmed(askedAt: number): Promise<CatalogView | undefined>;
}

/** Asks another resolver about an outside name. It never rejects: a failure is a SERVFAIL that names its cause. */
export type Forward = (question: Question, forwarding: Forwarding) => Promise<Reply>;

interface ReplicaParts {
  clock: Clock;
  confirmation: Confirmation;
  snapshots: Snapshots;
  /** Gives nothing if outside names cannot be resolved under a catalog. */
  forwardUnder(view: CatalogView): Forward | undefined;
  log(message: string, error: unknown): void;
}

/**
 * A copy of the fleet's data, with the resolver on top. It is handed a catalog with each question, and knows no
 * transport. A question is answered in this order:
 *
 * 1. `answer` looks in the cache of answers.
 * 2. Otherwise the resolver reads the rows that it needs. If one is unreadable, it starts again on an older revision.
 * 3. A denial stands only if the Registry has confirmed the catalog. Any other unconfirmed answer is marked as stale.
 */
export class Replica {
  readonly snapshots: Snapshots;
  readonly #parts: ReplicaParts;
  readonly #confirmation: Confirmation;
  readonly #answers: AnswerCache;

  constructor(parts: ReplicaParts) {
    this.#parts = parts;
    this.#confirmation = parts.confirmation;
    this.#answers = new AnswerCache(parts.clock.random);
    this.snapshots = parts.snapshots;
  }

  /** Answers a question. It is a promise only if the cache has no answer. A read that fails gives SERVFAIL. */
  answer(admitted: Admitted, question: Question): Reply | Promise<Reply> {
    const { view, caller, askedAt } = admitted;
    const cached = this.#answers.get(view, caller, question.name, question.type);
    if (cached && this.#confirmation.confirms(view, askedAt)) return cached;
    if (cached && cached.rcode !== Rcode.NXDOMAIN) return stale(cached, UNCONFIRMED);
    return this.trace(admitted, question).then(({ reply }) => reply);
  }

  /** Answers a question afresh. No name is denied unless the feed has confirmed the catalog that lacks it. */
  async trace({ view, caller, askedAt, background }: Admitted, question: Question): Promise<Trace> {
    const work: Work = { caller, question, askedAt, background, budget: new QueryBudget(askedAt + QUERY_DEADLINE_MS) };
    const attempt = await this.#resolveAndCache(view, work);
    if (this.#confirmation.confirms(view, askedAt)) return attempt;
    if (!isOurDenial(attempt)) return { ...attempt, reply: stale(attempt.reply, UNCONFIRMED) };

    // The name may have been pushed since this catalog was made.
    const confirmed = await this.#confirmation.confirmed(askedAt);
    if (confirmed) return this.#resolveAndCache(confirmed, work);
    const text = 'the Registry is not answering, so it is not known whether this name exists';
    return { ...attempt, reply: emptyReply(Rcode.SERVFAIL, { code: Ede.NO_REACHABLE_AUTHORITY, text }) };
  }

  async #resolveAndCache(view: CatalogView, work: Work): Promise<Attempt> {
    const attempt = withoutDoubtfulDenial(await this.#resolveOrStepBack(view, work));
    const { caller, question } = work;
    const { reply, context, reads } = attempt;
    // A zone's serial number changes with each version of the catalog, and outsiders may compare those in denials too.
    const hasSerial =
      reply.rrset[0]?.type === Type.SOA || (caller.outsider !== undefined && reply.authority.length > 0);
    const datasets = hasSerial ? [WHOLE_CATALOG] : [...reads.datasets];
    const { draws = [], isSample = false } = context;
    const answer = { reply, datasets, isSample, draw: draws[0] };
    const chances = draws.length + Number(isSample);
    if (!context.volatile && chances === 0) reply.isSteady = true;
    if (!context.volatile && chances <= 1) this.#answers.set(view, caller, question.name, question.type, answer);
    return attempt;
  }

  /** If a shard is unreadable, the whole question starts again on an older revision, so that no answer mixes two. */
  async #resolveOrStepBack(view: CatalogView, work: Work, fault?: string): Promise<Attempt> {
    const { clock, log } = this.#parts;
    const reads = new QueryReads(this.snapshots, clock, view, work);
    const context = this.#contextOf(view, reads, work);
    context.volatile = fault !== undefined;
    try {
      const reply = await resolve(context, work.question.name, work.question.type);
      if (fault === undefined) return { reply, context, reads };
      // The name may be newer than the checkpoint.
      if (reply.rcode === Rcode.NXDOMAIN) return { reply: unreadable(fault), context, reads };
      return { reply: stale(reply, `answered from the last checkpoint: ${fault}`), context, reads };
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      const dataset = error.dataset === FLEET ? 'the fleet index' : error.dataset;
      const firstFault = fault ?? `the data of ${dataset} is unreadable (${error.message})`;
      log('a shard is unreadable', firstFault);
      context.volatile = true;
      const older = await reads
        .inTime(stepBack(this.snapshots, view.catalog, error.dataset, clock.now()))
        .catch(() => undefined);
      if (!older) return { reply: unreadable(firstFault), context, reads };
      return this.#resolveOrStepBack(new CatalogView(older), work, firstFault);
    }
  }

  #contextOf(view: CatalogView, rowReader: RowReader, { caller, question, budget }: Work): Context {
    const { clock } = this.#parts;
    const { epoch, config } = view.catalog;
    const askOutside = this.#parts.forwardUnder(view);
    const isInHostZone = (name: string): boolean => view.hostZones.zoneOf(name) !== undefined;
    const forward = (ask: Forward, name: string, type: number): Promise<Reply> => {
      const limited = (reply: Reply): Reply =>
        touches(reply, name, isInHostZone) ? withTtlsWithin(reply, config) : reply;
      return ask({ ...question, name, type }, { upstreams: config.upstreams, mark: markOf(epoch), budget, limited });
    };
    const context: Context = {
      caller,
      scope: caller.scope,
      view,
      config,
      clusters: view.clusters,
      outageOf: outagesFor(caller, view),
      rowReader,
      now: clock.now(),
      random: clock.random,
      forward: askOutside && ((name, type) => forward(askOutside, name, type)),
      visits: [],
      volatile: false,
    };
    if (caller.scope.isLimited) context.rowReader = scopedReader(rowReader, context);
    return context;
  }
}

function outagesFor({ observer }: Caller, { catalog, config }: CatalogView): OutageOf {
  const ofFleet = outagesIn(catalog.outages);
  return observer && config.probes ? (probe) => observer.outageOf(probe, ofFleet(probe)) : ofFleet;
}

/** Whether a reply says that there is no such name, and newer data could say otherwise. */
function isOurDenial({ reply, context, reads }: Attempt): boolean {
  if (reply.rcode !== Rcode.NXDOMAIN) return false;
  // An upstream's NXDOMAIN is ours too if we asked only because we found nothing, as on a search path.
  if (reads.datasets.size > 0) return true;
  return context.visits.some(({ entry, zone }) => entry.kind === 'absent' && zone !== 'test.dnscrypt');
}

/** A shared name cannot be denied while the fleet index may lack some cluster's rows, and a refusal is in doubt. */
function withoutDoubtfulDenial(attempt: Attempt): Attempt {
  const { rcode } = attempt.reply;
  if ((rcode !== Rcode.NXDOMAIN && rcode !== Rcode.REFUSED) || !attempt.reads.datasets.has(FLEET)) return attempt;
  const cluster = attempt.context.view.catalog.clusters.find(({ sharedRowsLost }) => sharedRowsLost);
  if (!cluster) return attempt;
  const text = `shared names of cluster ${cluster.id} were lost with the Registry: push it again, or remove it`;
  if (rcode === Rcode.REFUSED) return { ...attempt, reply: stale(attempt.reply, text) };
  return { ...attempt, reply: emptyReply(Rcode.SERVFAIL, { code: Ede.NOT_READY, text }) };
}

function unreadable(text: string): Reply {
  return emptyReply(Rcode.SERVFAIL, { code: Ede.NETWORK_ERROR, text });
}

function stale(reply: Reply, text: string): Reply {
  return { ...reply, errors: [...reply.errors, { code: Ede.STALE_ANSWER, text }] };
}
