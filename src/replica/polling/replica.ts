// The replica that each isolate of the Worker has. It keeps nothing but memory, and polls only while requests come.

import { messageOf } from '../../base/errors.ts';
import { withTimeout } from '../../base/time.ts';
import type { CatalogView } from '../../resolver/catalog-view.ts';
import type { Caller } from '../../resolver/context.ts';
import { UpstreamClient } from '../../resolver/upstreams/client.ts';
import type { Catalog, Stored } from '../../snapshot/catalog.ts';
import { FLEET } from '../../snapshot/catalog.ts';
import { FAMILIES } from '../../snapshot/families/index.ts';
import { bucketsOf, contentHash, shardsIn } from '../../snapshot/manifest.ts';
import type { Asking } from '../query-reads.ts';
import type { Admitted, Forward } from '../replica.ts';
import { Replica } from '../replica.ts';
import type { WantedBlob } from '../snapshots.ts';
import { Snapshots } from '../snapshots.ts';
import { CatalogKeeper } from './catalog-keeper.ts';
import type { Feed, ReplicaSetting } from './feed.ts';
import { CHECKPOINTS_TIMEOUT_MS } from './feed.ts';

const FEED_TIMEOUT_MS = 1000;
/** The feed is asked too once the checkpoints have taken this long, so that several slow reads fit in a query's deadline. */
const SLOW_CHECKPOINTS_MS = 250;

/** Cloudflare runs this many of a request's reads at once, and the rest wait their turn. */
const READS_AT_ONCE = 6;
/** Each turn that a read may have to wait for adds this much to the time that it is given. */
const TURN_MS = 100;

/** Reads a blob from the feed that should have it, and from the other if that fails or, for the checkpoints, is slow. */
async function readBlob(
  { clock, feed, checkpoints }: ReplicaSetting,
  { dataset, hash, isCheckpointed }: WantedBlob,
  { isFeedFailing, readsAhead }: { isFeedFailing: boolean; readsAhead: number },
): Promise<string> {
  // A read that only waits for its turn is not slow, and asking the other feed too would double the queue.
  const queuedMs = Math.floor(readsAhead / READS_AT_ONCE) * TURN_MS;
  const from = async (source: Feed, timeoutMs: number): Promise<string> => {
    const text = await withTimeout(clock, timeoutMs, source.blob(dataset, hash, isCheckpointed)).catch(() => {
      throw new Error(`${source.name}: no answer`);
    });
    if (text === null) throw new Error(`${source.name}: not there`);
    if (contentHash(text) !== hash) throw new Error(`${source.name}: corrupt`);
    return text;
  };
  const fromFeed = (): Promise<string> => from(feed, queuedMs + FEED_TIMEOUT_MS);
  const fromCheckpoints = (): Promise<string> => from(checkpoints, queuedMs + CHECKPOINTS_TIMEOUT_MS);

  const areCheckpointsFirst = isCheckpointed || isFeedFailing;
  const first = areCheckpointsFirst ? fromCheckpoints() : fromFeed();
  try {
    return await (areCheckpointsFirst ? withTimeout(clock, queuedMs + SLOW_CHECKPOINTS_MS, first) : first);
  } catch {
    return Promise.any([first, areCheckpointsFirst ? fromFeed() : fromCheckpoints()]).catch(
      ({ errors }: AggregateError) => {
        throw new Error(errors.map(messageOf).join(', '));
      },
    );
  }
}

/** More shards than this would not fit in memory, and would only push out those that queries use. */
const MAX_SHARDS = 1024;

/**
 * Reads shards before any query needs them. Servers that share a bucket may lose the Registry and KV with one machine,
 * and until another takes over, only what is in memory can answer.
 */
class ReadAhead {
  readonly #snapshots: Snapshots;
  /** Each revision is read once. This holds the number of shards in those that have been, by manifest. */
  #shardCounts = new Map<string, number>();

  constructor(snapshots: Snapshots) {
    this.#snapshots = snapshots;
  }

  async read({ clusters, fleet }: Catalog): Promise<void> {
    const datasets = clusters.map((cluster): [string, Stored] => [cluster.id, cluster]);
    if (fleet) datasets.unshift([FLEET, fleet]);
    const counts = new Map<string, number>();
    let room = MAX_SHARDS;
    for (const [dataset, stored] of datasets) {
      const count =
        this.#shardCounts.get(stored.manifest) ??
        (await this.#readRevision(dataset, stored, room).catch(() => undefined));
      // A revision that could not be read is tried again next time.
      if (count === undefined) continue;
      counts.set(stored.manifest, count);
      room -= count;
    }
    this.#shardCounts = counts;
  }

  /** Gives the number of shards read, which is none if they would not fit. */
  async #readRevision(dataset: string, stored: Stored, room: number): Promise<number> {
    const manifest = await this.#snapshots.manifest(dataset, stored.manifest, false);
    const count = FAMILIES.flatMap(({ name }) => bucketsOf(manifest, name).flatMap(shardsIn)).length;
    if (count > room) return 0;
    for (const family of FAMILIES) await this.#snapshots.family(dataset, stored, family);
    return count;
  }
}

/** Fetches its catalog and its blobs as queries need them: from the Registry, or else from the checkpoints. */
export class PollingReplica extends Replica {
  readonly catalog: CatalogKeeper;
  readonly ahead: ReadAhead;

  constructor(setting: ReplicaSetting) {
    const { clock, log } = setting;
    const keeper = new CatalogKeeper(setting);
    const snapshots = new Snapshots(clock, (wanted, readsAhead) =>
      readBlob(setting, wanted, { isFeedFailing: keeper.isFeedFailing, readsAhead }),
    );
    const upstreams = new UpstreamClient(clock, setting.upstreamHeaders);
    const forward: Forward = (question, forwarding) => upstreams.forward(question, forwarding);
    super({
      clock,
      log,
      snapshots,
      confirmation: keeper,
      forwardUnder: (view) => (view.forwards ? forward : undefined),
    });
    this.catalog = keeper;
    this.ahead = new ReadAhead(snapshots);
  }

  /**
   * Gives nothing if no feed has ever given a catalog. `callerUnder` says who is asking, or throws to refuse them. The
   * checkpoints may lack a new token or cluster, so a refusal under those waits for the poll in flight.
   */
  async admit(
    asking: Asking,
    callerUnder: (view: CatalogView) => Caller | Promise<Caller>,
  ): Promise<Admitted | undefined> {
    const { askedAt, background } = asking;
    const atHand = this.catalog.peek(askedAt, background);
    const view = atHand ?? (await this.catalog.current(background));
    if (!view) return undefined;
    const hasWaited = !atHand;
    try {
      return { askedAt, background, hasWaited, view, caller: await callerUnder(view) };
    } catch (refusal) {
      const confirmed = await this.catalog.confirmed(askedAt);
      if (!confirmed || confirmed === view) throw refusal;
      return { askedAt, background, hasWaited, view: confirmed, caller: await callerUnder(confirmed) };
    }
  }
}
