import { Ede, Rcode } from '../dns/codes.ts';
import type { Question } from '../dns/query.ts';
import { emptyReply, type Reply } from '../dns/reply.ts';
import type { Caller } from '../resolver/caller.ts';
import { CatalogView } from '../resolver/catalog-view.ts';
import type { Context, RowReader } from '../resolver/context.ts';
import { resolve } from '../resolver/resolve.ts';
import { FLEET, type Stored } from '../snapshot/catalog.ts';
import type { ClusterManifest } from '../snapshot/manifest.ts';
import { FORWARDING_BUDGET_MS, QueryBudget } from '../upstream/budget.ts';
import { markOf, UpstreamClient } from '../upstream/client.ts';
import { AnswerCache } from './answer-cache.ts';
import { CatalogKeeper } from './catalog-keeper.ts';
import { Snapshots, Unreadable } from './snapshots.ts';
import type { Stores } from './stores.ts';

/** Past this, the blobs of a checkpoint that was replaced may be collected. */
const REPLACED_CHECKPOINT_MS = 5 * 60_000;

/** One isolate's read side: its catalog, its caches, and the resolver on top of them. */
export class Reader {
  readonly catalog: CatalogKeeper;
  readonly snapshots: Snapshots;
  readonly #stores: Stores;
  readonly #answers = new AnswerCache();
  readonly #upstreams: UpstreamClient;

  constructor(stores: Stores) {
    this.#stores = stores;
    this.catalog = new CatalogKeeper(stores);
    this.snapshots = new Snapshots(stores, this.catalog);
    this.#upstreams = new UpstreamClient(stores.clock);
  }

  /** Gives the reply to a question that has been answered under this catalog before. */
  cachedAnswer(view: CatalogView, caller: Caller, { name, type }: Question, now: number): Reply | undefined {
    const cached = this.#answers.get(view, caller, name, type);
    return cached && this.#marked(cached, now);
  }

  /** Answers a question. A read that fails gives SERVFAIL. */
  async answer(view: CatalogView, caller: Caller, question: Question): Promise<Reply> {
    const now = this.#stores.clock.now();
    const cached = this.cachedAnswer(view, caller, question, now);
    if (cached) return cached;
    const { reply, context } = await this.trace(view, caller, question);
    if (!context.volatile) this.#answers.set(view, caller, question.name, question.type, reply);
    return this.#marked(reply, now);
  }

  /** Resolves afresh, and gives the context, which holds the resolver's notes. */
  async trace(view: CatalogView, caller: Caller, question: Question): Promise<{ reply: Reply; context: Context }> {
    const budget = new QueryBudget(this.#stores.clock.now() + FORWARDING_BUDGET_MS);
    let fault: string | undefined;
    // The whole question starts again on an older revision, so that no answer mixes two.
    for (let tried = view; ; ) {
      const context = this.#contextOf(tried, caller, question, budget);
      context.volatile = fault !== undefined;
      try {
        const reply = await resolve(context, question.name, question.type);
        if (fault === undefined) return { reply, context };
        // The name may be newer than the checkpoint.
        if (reply.rcode === Rcode.NXDOMAIN) return { reply: unreadable(fault), context };
        return { reply: stale(reply, `answered from the last checkpoint: ${fault}`), context };
      } catch (error) {
        if (!(error instanceof Unreadable)) throw error;
        fault ??= `the data of ${error.owner === FLEET ? 'the fleet index' : error.owner} is unreadable (${error.message})`;
        this.#stores.log('a shard is unreadable', fault);
        const older = await this.#stepBack(tried, error.owner);
        context.volatile = true;
        if (!older) return { reply: unreadable(fault), context };
        tried = older;
      }
    }
  }

  #marked(reply: Reply, now: number): Reply {
    if (this.catalog.isConfirmed(now)) return reply;
    return stale(reply, 'the Registry is not answering, so this may be out of date');
  }

  #contextOf(view: CatalogView, caller: Caller, question: Question, budget: QueryBudget): Context {
    const { clock } = this.#stores;
    const { fleet, epoch, config } = view.catalog;
    const rowReader: RowReader = {
      cluster: (cluster, family, key) => this.snapshots.rows(cluster.id, cluster, family, key),
      fleet: (family, key) => (fleet ? this.snapshots.rows(FLEET, fleet, family, key) : Promise.resolve([])),
    };
    const { upstreams } = config;
    const forward = (name: string, type: number): Promise<Reply> =>
      this.#upstreams.forward({ ...question, name, type }, { upstreams, mark: markOf(epoch), budget });
    return {
      caller,
      view,
      rowReader,
      now: clock.now(),
      random: clock.random,
      forward: upstreams.length > 0 ? forward : undefined,
      visits: [],
      volatile: false,
    };
  }

  /** The same catalog, with one owner at its next older checkpoint. */
  async #stepBack({ catalog }: CatalogView, owner: string): Promise<CatalogView | undefined> {
    const stored = owner === FLEET ? catalog.fleet : catalog.clusters.find(({ id }) => id === owner);
    const checkpoints = stored?.checkpoints ?? [];
    for (const [index, { revision, manifest }] of checkpoints.entries()) {
      const replacedAt = checkpoints[index - 1]?.at ?? Infinity;
      if (revision >= (stored as Stored).revision) continue;
      if (this.#stores.clock.now() - replacedAt > REPLACED_CHECKPOINT_MS) break;
      if (owner === FLEET) return new CatalogView({ ...catalog, fleet: { revision, manifest, checkpoints } });
      const older = await this.snapshots.manifest(owner, manifest, true).catch(() => undefined);
      if (!older) continue;
      const { facts } = older as ClusterManifest;
      const clusters = catalog.clusters.map((each) =>
        each === stored ? { ...each, revision, manifest, facts } : each,
      );
      return new CatalogView({ ...catalog, clusters });
    }
    return undefined;
  }
}

function unreadable(text: string): Reply {
  return emptyReply(Rcode.SERVFAIL, { code: Ede.NETWORK_ERROR, text });
}

function stale(reply: Reply, text: string): Reply {
  return { ...reply, errors: [...reply.errors, { code: Ede.STALE_ANSWER, text }] };
}
