import { unique } from '../base/lists.ts';
import type { Reply } from '../dns/reply.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Caller, Draw } from '../resolver/context.ts';
import { type Catalog, type Cluster, FLEET } from '../snapshot/catalog.ts';

const MAX_HEAP_BYTES = 12 * 1024 * 1024;
const HEAP_PER_REPLY = 330;
const HEAP_PER_RECORD = 60;

/** An answer that names this among its datasets lasts for only one version of the catalog. */
export const WHOLE_CATALOG = '*';

/**
 * A sample of a huge service's endpoints is used again this often. Each reply shuffles it, and it has far more
 * endpoints than uses, so clients still spread evenly.
 */
const REUSES_OF_A_SAMPLE = 31;

export interface Answer {
  reply: Reply;
  /** The datasets whose rows the answer was made from. */
  datasets: readonly string[];
  isSample: boolean;
  /** This is set if the reply is one of several, which are drawn by weight. */
  draw: Draw | undefined;
}

/** The replies of a weighted name, as far as each lot has been drawn yet. */
interface Lottery {
  lots: Map<string, { weight: number; reply: Reply }>;
  total: number;
  /** This is the weight of the lots that are still unknown. Drawing among only the others would be unfair. */
  unknown: number;
}

interface Entry extends Pick<Answer, 'reply' | 'datasets'> {
  lottery: Lottery | undefined;
  /** Only a sample has this. */
  usesLeft: number | undefined;
  /** The last turn in which the answer is known to have been right. */
  turn: number;
  heapBytes: number;
}

/**
 * Finished replies. A push outdates only those that read the dataset that it changed. A change that could bear on any
 * answer, such as a drain or a new config, empties the cache, and so does filling it.
 */
export class AnswerCache {
  #view: CatalogView | undefined;
  /** This rises with each new view. */
  #turn = 0;
  readonly #changedInTurn = new Map<string, number>();
  readonly #entries = new Map<string, Entry>();
  #heapBytes = 0;

  readonly #random: () => number;

  constructor(random: () => number) {
    this.#random = random;
  }

  get(view: CatalogView, caller: Caller, name: string, type: number): Reply | undefined {
    if (view !== this.#view) this.#moveTo(view);
    const entry = this.#current(keyOf(caller, name, type));
    if (entry?.usesLeft !== undefined && entry.usesLeft-- <= 0) return undefined;
    return entry?.lottery ? drawFrom(entry.lottery, this.#random) : entry?.reply;
  }

  set(view: CatalogView, caller: Caller, name: string, type: number, answer: Answer): void {
    const { reply, datasets, isSample, draw } = answer;
    const key = keyOf(caller, name, type);
    const records = reply.answers.length + reply.rrset.length + reply.authority.length + reply.additional.length;
    const heapBytes = HEAP_PER_REPLY + 2 * key.length + (reply.tasks?.length ?? 0) + records * HEAP_PER_RECORD;
    if (view !== this.#view || heapBytes > MAX_HEAP_BYTES / 4) return;
    if (this.#heapBytes + heapBytes > MAX_HEAP_BYTES) this.#empty();

    let entry = draw && this.#current(key);
    if (!entry?.lottery) {
      const lottery = draw && { lots: new Map(), total: draw.total, unknown: draw.total };
      const usesLeft = isSample ? REUSES_OF_A_SAMPLE : undefined;
      entry = { reply, datasets, lottery, usesLeft, turn: this.#turn, heapBytes: 0 };
      this.#heapBytes -= this.#entries.get(key)?.heapBytes ?? 0;
      this.#entries.set(key, entry);
    }
    if (draw && entry.lottery) {
      if (entry.lottery.lots.has(draw.lot)) return;
      entry.lottery.lots.set(draw.lot, { weight: draw.weight, reply });
      entry.lottery.unknown -= draw.weight;
      entry.datasets = unique([...entry.datasets, ...datasets]);
    }
    entry.heapBytes += heapBytes;
    this.#heapBytes += heapBytes;
  }

  /** Gives an entry, unless something that it was made from has changed. */
  #current(key: string): Entry | undefined {
    const entry = this.#entries.get(key);
    if (!entry || entry.turn === this.#turn) return entry;
    for (const dataset of entry.datasets) {
      if ((this.#changedInTurn.get(dataset) ?? 0) > entry.turn) return undefined;
    }
    entry.turn = this.#turn;
    return entry;
  }

  #moveTo(view: CatalogView): void {
    const changed = this.#view && datasetsWithOtherRows(this.#view.catalog, view.catalog);
    this.#view = view;
    this.#turn++;
    if (!changed) this.#empty();
    else for (const dataset of [WHOLE_CATALOG, ...changed]) this.#changedInTurn.set(dataset, this.#turn);
  }

  #empty(): void {
    this.#entries.clear();
    this.#changedInTurn.clear();
    this.#heapBytes = 0;
  }
}

function drawFrom({ lots, total, unknown }: Lottery, random: () => number): Reply | undefined {
  if (unknown > 0) return undefined;
  let ticket = random() * total;
  for (const { weight, reply } of lots.values()) {
    ticket -= weight;
    if (ticket < 0) return reply;
  }
  return undefined;
}

function keyOf(caller: Caller, name: string, type: number): string {
  return `${name} ${type} ${caller.cacheKey}`;
}

/** Gives nothing if the catalogs differ in anything else that the resolver looks at. */
function datasetsWithOtherRows(before: Catalog, after: Catalog): string[] | undefined {
  if (before.clusters.length !== after.clusters.length || !isEqual(before.config, after.config)) return undefined;
  if (before.hasUpstreams !== after.hasUpstreams || !isEqual(before.outages, after.outages)) return undefined;
  const datasets = before.fleet?.manifest === after.fleet?.manifest ? [] : [FLEET];
  for (const [at, cluster] of after.clusters.entries()) {
    const earlier = before.clusters[at] as Cluster;
    if (earlier === cluster) continue;
    if (!isEqual(apartFromRows(earlier), apartFromRows(cluster))) return undefined;
    if (earlier.manifest !== cluster.manifest) datasets.push(cluster.id);
  }
  return datasets;
}

function apartFromRows({ revision: _, manifest: __, checkpoints: ___, ...rest }: Cluster): object {
  return rest;
}

function isEqual(a: object, b: object): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
