import { Problem } from '../api/problem.ts';
import type { Credential, Operation, RegistryClient, RegistryReply } from '../api/registry.ts';
import { registryClient } from '../api/registry.ts';
import { backoffMs, sleep, withTimeout } from '../base/clock.ts';
import { CatalogView } from '../resolver/catalog-view.ts';
import { CATALOG_KEY, type Catalog, compareVersions, parseCatalog, type Stored } from '../snapshot/catalog.ts';
import { QueryCounter } from './query-counter.ts';
import { type Background, KV_TIMEOUT_MS, type Stores, WAIT_STEP_MS } from './stores.ts';

const POLL_TIMEOUT_MS = 500;
/** With nothing else to answer from, a slow Registry is worth this much more waiting. */
const LAST_CHANCE_MS = 1200;
/** A refresh starts this long before the catalog runs out, so that a busy isolate never waits for one. */
const REFRESH_LEAD_MS = 1000;
const MAX_RETRY_MS = 5000;
/** Each report costs the Registry a row write. */
const COUNT_REPORT_MS = 30_000;

/** Keeps an isolate's catalog fresh: from the Registry, or from KV while that does not answer. */
export class CatalogKeeper {
  readonly queries = new QueryCounter();
  /** The client for the operations that need no token. */
  readonly registry = this.registryAs(undefined);
  readonly #stores: Stores;
  #view: CatalogView | undefined;
  #fromRegistry = false;
  #confirmedUntil = 0;
  #usableUntil = 0;
  #refreshAt = 0;
  /** A time rather than a flag, because the request that is refreshing may be cancelled. */
  #refreshingUntil = 0;
  #failures = 0;
  #failingSince: number | undefined;
  #reportCountsAt = 0;

  constructor(stores: Stores) {
    this.#stores = stores;
  }

  get registryIsFailing(): boolean {
    return this.#failures > 0;
  }

  /** Whether the Registry has vouched for the catalog within `freshnessSeconds`. */
  isConfirmed(now: number): boolean {
    return now < this.#confirmedUntil || this.#failures === 0;
  }

  /** The catalog, if it can be used without waiting. */
  peek(now: number, background: Background): CatalogView | undefined {
    if (now >= this.#usableUntil) return undefined;
    if (now >= this.#refreshAt && now >= this.#refreshingUntil) background.waitUntil(this.#refresh(background));
    return this.#view;
  }

  /** The freshest catalog that can be had, or nothing if no store has ever answered. */
  async current(background: Background): Promise<CatalogView | undefined> {
    const { clock } = this.#stores;
    while (clock.now() >= this.#usableUntil && clock.now() < this.#refreshingUntil) await sleep(clock, WAIT_STEP_MS);
    if (clock.now() < this.#usableUntil) return this.peek(clock.now(), background);
    await this.#refresh(background);
    return this.#view;
  }

  /** A client that calls with `credential`. Each reply brings any newer catalog, so an isolate sees its own writes. */
  registryAs(credential: Credential | undefined): RegistryClient {
    return registryClient((operation, input) => this.#call(operation, input, credential));
  }

  async #call(operation: Operation, input: unknown, credential: Credential | undefined): Promise<unknown> {
    const { clock, callRegistry } = this.#stores;
    const startedAt = clock.now();
    const report = operation === 'metrics' || startedAt >= this.#reportCountsAt ? this.queries.take() : undefined;
    if (report) this.#reportCountsAt = startedAt + COUNT_REPORT_MS;
    const known = this.#fromRegistry ? this.#view?.catalog : undefined;
    let reply: RegistryReply;
    try {
      reply = await callRegistry({
        operation,
        input,
        credential,
        have: known && { epoch: known.epoch, version: known.version },
        unreachableMs: this.#failingSince === undefined ? undefined : startedAt - this.#failingSince,
        queries: report?.counts,
      });
    } catch (error) {
      report?.restore();
      this.#failingSince ??= startedAt;
      this.#stores.log('the Registry did not answer', error);
      throw new Problem('unavailable', 'the Registry did not answer: try again shortly');
    }
    this.#failingSince = undefined;
    if (reply.problem?.code !== 'unavailable') this.#confirm(reply, startedAt);
    if (reply.problem) throw Problem.from(reply.problem);
    return reply.result;
  }

  #confirm({ catalog: text, pollAfterMs = 0 }: RegistryReply, startedAt: number): void {
    if (text !== undefined) {
      const catalog = parseCatalog(text);
      const order = this.#view ? compareVersions(catalog, this.#view.catalog) : 1;
      if (order > 0 || (order === 0 && !this.#fromRegistry)) {
        this.#view = new CatalogView(catalog);
        this.#fromRegistry = true;
      }
    }
    const lifetime = Math.max((this.#view?.config.freshnessSeconds ?? 0) * 1000, pollAfterMs);
    this.#failures = 0;
    this.#confirmedUntil = this.#usableUntil = startedAt + lifetime;
    this.#refreshAt = this.#usableUntil - Math.min(REFRESH_LEAD_MS, lifetime / 2);
  }

  async #refresh(background: Background): Promise<void> {
    const { clock } = this.#stores;
    const startedAt = clock.now();
    this.#refreshingUntil = startedAt + POLL_TIMEOUT_MS + KV_TIMEOUT_MS + LAST_CHANCE_MS;
    const poll = this.registry.poll();
    // A late reply is still worth having.
    background.waitUntil(poll.catch(() => undefined));
    try {
      await withTimeout(clock, POLL_TIMEOUT_MS, poll);
    } catch {
      const confirmedBefore = this.#confirmedUntil;
      await this.#readKv();
      if (!this.#view) await withTimeout(clock, LAST_CHANCE_MS, poll).catch(() => undefined);
      if (this.#confirmedUntil === confirmedBefore) this.#backOff(startedAt);
    } finally {
      this.#refreshingUntil = 0;
    }
  }

  #backOff(startedAt: number): void {
    const { clock } = this.#stores;
    const longest = Math.min(MAX_RETRY_MS, (this.#view?.config.freshnessSeconds ?? 1) * 1000);
    this.#failingSince ??= startedAt;
    this.#refreshAt = clock.now() + backoffMs(clock, ++this.#failures, 500, longest);
    this.#usableUntil = this.#refreshAt + (this.#view ? POLL_TIMEOUT_MS + KV_TIMEOUT_MS : 0);
  }

  async #readKv(): Promise<void> {
    const { clock, readKv, log } = this.#stores;
    try {
      const text = await withTimeout(clock, KV_TIMEOUT_MS, readKv(CATALOG_KEY));
      if (text === null) return;
      const stored = parseCatalog(text);
      const known = this.#view?.catalog;
      if (known && compareVersions(stored, known) <= 0) return;
      this.#view = new CatalogView(known?.epoch === stored.epoch ? keepingLaterRevisions(stored, known) : stored);
      this.#fromRegistry = false;
    } catch (error) {
      log('the catalog could not be read from KV', error);
    }
  }
}

/** KV's catalog names checkpoints, so even a newer one may lag behind a revision that this isolate has served. */
function keepingLaterRevisions(stored: Catalog, known: Catalog): Catalog {
  const isLater = (mine: Stored | null | undefined, theirs: Stored): boolean => (mine?.revision ?? 0) > theirs.revision;
  const clusters = stored.clusters.map((cluster) => {
    const mine = known.clusters.find(({ id }) => id === cluster.id);
    if (!mine || !isLater(mine, cluster)) return cluster;
    return { ...cluster, revision: mine.revision, manifest: mine.manifest, facts: mine.facts };
  });
  const { fleet } = stored;
  const keepMine = fleet && known.fleet && isLater(known.fleet, fleet);
  return {
    ...stored,
    clusters,
    fleet: keepMine && known.fleet ? { ...known.fleet, checkpoints: fleet.checkpoints } : fleet,
  };
}
