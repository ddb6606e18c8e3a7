import { Ede, Rcode, Type } from '../dns/codes.ts';
import type { Question } from '../dns/query.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { Caller } from '../resolver/caller.ts';
import { CatalogView } from '../resolver/catalog-view.ts';
import type { Context, RowReader } from '../resolver/context.ts';
import { touches, withTtlsWithin } from '../resolver/real-zone.ts';
import { resolve } from '../resolver/resolve.ts';
import { FLEET } from '../snapshot/catalog.ts';
import { QUERY_DEADLINE_MS, QueryBudget } from '../upstream/budget.ts';
import { markOf, UpstreamClient } from '../upstream/client.ts';
import { AnswerCache, WHOLE_CATALOG } from './answer-cache.ts';
import { CatalogKeeper } from './catalog-keeper.ts';
import { stepBack } from './checkpoints.ts';
import { QueryReads } from './query-reads.ts';
import { ReadAhead } from './read-ahead.ts';
import { scopedReader } from './scoped-reads.ts';
import { Snapshots, Unreadable } from './snapshots.ts';
import type { Asking, Stores } from './stores.ts';

const UNCONFIRMED = 'the Registry is not answering, so this may be out of date';

/** A reply, with the resolver's notes on how it came about. */
export interface Trace {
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

/** One isolate's read side: its catalog, its caches, and the resolver on top of them. */
export class Reader {
  readonly catalog: CatalogKeeper;
  readonly snapshots: Snapshots;
  readonly ahead: ReadAhead;
  readonly #stores: Stores;
  readonly #answers = new AnswerCache();
  readonly #upstreams: UpstreamClient;

  constructor(stores: Stores) {
    this.#stores = stores;
    this.catalog = new CatalogKeeper(stores);
    this.snapshots = new Snapshots(stores, this.catalog);
    this.ahead = new ReadAhead(this.snapshots);
    this.#upstreams = new UpstreamClient(stores.clock);
  }

  /** Gives the reply to a question whose answer is known to hold under this catalog, if that needs no waiting. */
  cachedAnswer(view: CatalogView, caller: Caller, { name, type }: Question, askedAt: number): Reply | undefined {
    const cached = this.#answers.get(view, caller, name, type);
    if (!cached || this.catalog.confirms(view, askedAt)) return cached;
    return cached.rcode === Rcode.NXDOMAIN ? undefined : stale(cached, UNCONFIRMED);
  }

  /** Answers a question. A read that fails gives SERVFAIL. */
  async answer(view: CatalogView, caller: Caller, question: Question, asking: Asking): Promise<Reply> {
    const cached = this.cachedAnswer(view, caller, question, asking.askedAt);
    return cached ?? (await this.trace(view, caller, question, asking)).reply;
  }

  /** Answers a question afresh. No name is denied unless the Registry has confirmed the catalog that lacks it. */
  async trace(view: CatalogView, caller: Caller, question: Question, { askedAt, background }: Asking): Promise<Trace> {
    const work: Work = { caller, question, askedAt, background, budget: new QueryBudget(askedAt + QUERY_DEADLINE_MS) };
    const attempt = await this.#resolveAndCache(view, work);
    if (this.catalog.confirms(view, askedAt)) return attempt;
    if (!isOurDenial(attempt)) return { ...attempt, reply: stale(attempt.reply, UNCONFIRMED) };

    // The name may have been pushed since this catalog was made.
    const confirmed = await this.catalog.confirmed(askedAt);
    if (confirmed) return this.#resolveAndCache(confirmed, work);
    const text = 'the Registry is not answering, so it is not known whether this name exists';
    return { ...attempt, reply: emptyReply(Rcode.SERVFAIL, { code: Ede.NO_REACHABLE_AUTHORITY, text }) };
  }

  async #resolveAndCache(view: CatalogView, work: Work): Promise<Attempt> {
    const attempt = withoutDoubtfulDenial(await this.#resolveOrStepBack(view, work));
    const { caller, question } = work;
    const { reply, context, reads } = attempt;
    // A zone's serial number is the catalog's version.
    const sources = reply.rrset[0]?.type === Type.SOA ? [WHOLE_CATALOG] : [...reads.owners];
    const answer = { reply, sources, isSample: context.isSample ?? false };
    if (!context.volatile) this.#answers.set(view, caller, question.name, question.type, answer);
    return attempt;
  }

  /** If a shard is unreadable, the whole question starts again on an older revision, so that no answer mixes two. */
  async #resolveOrStepBack(view: CatalogView, work: Work, fault?: string): Promise<Attempt> {
    const { clock, log } = this.#stores;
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
      const owner = error.owner === FLEET ? 'the fleet index' : error.owner;
      const firstFault = fault ?? `the data of ${owner} is unreadable (${error.message})`;
      log('a shard is unreadable', firstFault);
      context.volatile = true;
      const older = await reads
        .inTime(stepBack(this.snapshots, view.catalog, error.owner, clock.now()))
        .catch(() => undefined);
      if (!older) return { reply: unreadable(firstFault), context, reads };
      return this.#resolveOrStepBack(new CatalogView(older), work, firstFault);
    }
  }

  #contextOf(view: CatalogView, rowReader: RowReader, { caller, question, budget }: Work): Context {
    const { clock } = this.#stores;
    const { epoch, config } = view.catalog;
    const { upstreams } = config;
    const isInHostZone = (name: string): boolean => view.hostZones.zoneOf(name) !== undefined;
    const forward = (name: string, type: number): Promise<Reply> => {
      const limited = (reply: Reply): Reply =>
        touches(reply, name, isInHostZone) ? withTtlsWithin(reply, config) : reply;
      return this.#upstreams.forward({ ...question, name, type }, { upstreams, mark: markOf(epoch), budget, limited });
    };
    const context: Context = {
      caller,
      view,
      rowReader,
      now: clock.now(),
      random: clock.random,
      forward: upstreams.length > 0 ? forward : undefined,
      visits: [],
      volatile: false,
    };
    if (caller.scope.isLimited) context.rowReader = scopedReader(rowReader, context);
    return context;
  }
}

/** Whether a reply says that there is no such name, and newer data could say otherwise. */
function isOurDenial({ reply, context, reads }: Attempt): boolean {
  if (reply.rcode !== Rcode.NXDOMAIN) return false;
  // An upstream's NXDOMAIN is ours too if we asked only because we found nothing, as on a search path.
  if (reads.owners.size > 0) return true;
  return context.visits.some(({ entry, zone }) => entry.kind === 'absent' && zone !== 'test.dnscrypt');
}

/** A shared name cannot be denied while the fleet index may lack some cluster's rows, and a refusal is in doubt. */
function withoutDoubtfulDenial(attempt: Attempt): Attempt {
  const { rcode } = attempt.reply;
  if ((rcode !== Rcode.NXDOMAIN && rcode !== Rcode.REFUSED) || !attempt.reads.owners.has(FLEET)) return attempt;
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
