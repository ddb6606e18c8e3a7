import { Problem } from '../api/problem.ts';
import type { Credential, Operation, RegistryClient, RegistryReply } from '../api/registry.ts';
import { registryClient } from '../api/registry.ts';
import { backoffMs, sleep, withTimeout } from '../base/clock.ts';
import { CatalogView } from '../resolver/catalog-view.ts';
import type { CatalogVersion } from '../snapshot/catalog.ts';
import { CATALOG_KEY, type Catalog, compareVersions, parseCatalog, withChanges } from '../snapshot/catalog.ts';
import { QUERY_DEADLINE_MS } from '../upstream/budget.ts';
import { keepingLaterRevisions } from './checkpoints.ts';
import { QueryCounter } from './query-counter.ts';
import { RefreshLead } from './refresh-lead.ts';
import { type Background, KV_TIMEOUT_MS, SHORTEST_KV_CACHE_SECONDS, type Stores, WAIT_STEP_MS } from './stores.ts';
import { TokenUseLog } from './token-uses.ts';

/** A query waits this long for the Registry before it goes on with what KV has. */
const POLL_TIMEOUT_MS = 500;
/** A poll that has had no reply for this long has failed. */
const POLL_GIVE_UP_MS = 3000;
const MAX_RETRY_MS = 5000;
/** Query counts are reported at most this often, because each report costs the Registry a row write. */
const COUNT_REPORT_MS = 30_000;

/** Keeps an isolate's catalog fresh: from the Registry, or from KV while that does not answer. */
export class CatalogKeeper {
  readonly queries = new QueryCounter();
  readonly tokenUses = new TokenUseLog();
  /** The client for the operations that need no token. */
  readonly registry = this.registryAs(undefined);
  readonly #stores: Stores;
  readonly #lead = new RefreshLead();
  #view: CatalogView | undefined;
  /** Until when the Registry has vouched for each view. A view that came from KV is never in here. */
  readonly #confirmedUntil = new WeakMap<CatalogView, number>();
  #usableUntil = 0;
  #refreshAt = 0;
  /** These two are times rather than flags, because the request that does the work may be cancelled. */
  #refreshingUntil = 0;
  #pollingUntil = 0;
  #failures = 0;
  /** When the Registry first and last failed to answer, since it last did answer. */
  #outage: { since: number; lastAt: number } | undefined;
  #reportCountsAt = 0;
  /** This counts the Registry's replies, so that slow work can tell whether one came meanwhile. */
  #replies = 0;

  constructor(stores: Stores) {
    this.#stores = stores;
  }

  get registryIsFailing(): boolean {
    return this.#failures > 0;
  }

  /** Whether the Registry vouched for a view no more than `freshnessSeconds` before a query was asked. */
  confirms(view: CatalogView, askedAt: number): boolean {
    return askedAt < (this.#confirmedUntil.get(view) ?? 0);
  }

  /** Gives the catalog, if it can be used without waiting. */
  peek(now: number, background: Background): CatalogView | undefined {
    this.#lead.noteUse(now);
    if (now >= this.#usableUntil) return undefined;
    if (now >= this.#refreshAt && now >= this.#refreshingUntil) background.waitUntil(this.#refresh(background));
    return this.#view;
  }

  /** Gives the freshest catalog that can be had, or nothing if no store has ever answered. */
  async current(background: Background): Promise<CatalogView | undefined> {
    const { clock } = this.#stores;
    this.#lead.noteUse(clock.now());
    const deadline = clock.now() + QUERY_DEADLINE_MS;
    const isBeingRefreshed = (): boolean => clock.now() >= this.#usableUntil && clock.now() < this.#refreshingUntil;
    while (isBeingRefreshed()) {
      if (clock.now() >= deadline) return this.#view;
      await sleep(clock, WAIT_STEP_MS);
    }
    if (clock.now() < this.#usableUntil) return this.peek(clock.now(), background);
    // Other requests wait for this refresh, so it must go on even if this one is cancelled.
    const refresh = this.#refresh(background);
    background.waitUntil(refresh);
    await withTimeout(clock, deadline - clock.now(), refresh).catch(() => undefined);
    return this.#view;
  }

  /** Waits for the poll in flight, if there is one, and gives the catalog if it is confirmed by then. */
  async confirmed(askedAt: number): Promise<CatalogView | undefined> {
    const { clock } = this.#stores;
    for (;;) {
      if (this.#view && this.confirms(this.#view, askedAt)) return this.#view;
      if (clock.now() >= Math.min(this.#pollingUntil, askedAt + QUERY_DEADLINE_MS)) return undefined;
      await sleep(clock, WAIT_STEP_MS);
    }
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
    const known = this.#view?.catalog;
    const seen = known && versionOf(known);
    const tokenUses = this.tokenUses.take();
    let reply: RegistryReply;
    try {
      reply = await callRegistry({
        operation,
        input,
        credential,
        have: this.#isFromRegistry ? seen : undefined,
        seen,
        unreachableMs: this.#outage && startedAt - this.#outage.since,
        lastFailureAgoMs: this.#outage && startedAt - this.#outage.lastAt,
        queries: report?.counts,
        tokenUses,
      });
    } catch (error) {
      report?.restore();
      this.tokenUses.restore(tokenUses);
      this.#noteFailure(startedAt);
      this.#stores.log('the Registry did not answer', error);
      throw new Problem('unavailable', 'the Registry did not answer: try again shortly');
    }
    this.#outage = undefined;
    if (reply.problem?.code !== 'unavailable') this.#takeReply(reply, known, startedAt);
    if (reply.problem) throw Problem.from(reply.problem);
    return reply.result;
  }

  #noteFailure(startedAt: number): void {
    this.#outage = { since: this.#outage?.since ?? startedAt, lastAt: this.#stores.clock.now() };
  }

  get #isFromRegistry(): boolean {
    return this.#view !== undefined && this.#confirmedUntil.has(this.#view);
  }

  /** `base` is the catalog that the isolate had when it made the call. */
  #takeReply(reply: RegistryReply, base: Catalog | undefined, startedAt: number): void {
    const { catalog, changes, pollAfterMs = 0 } = reply;
    if (catalog !== undefined) this.#takeIfNewer(parseCatalog(catalog));
    if (changes !== undefined && base) this.#takeIfNewer(withChanges(base, changes));
    this.#failures = 0;
    const view = this.#view;
    // KV has given a later catalog while this reply was on its way, and only another poll can confirm that one.
    if (!view || !this.#isFromRegistry) return;
    this.#replies++;
    const lifetime = Math.max(view.config.freshnessSeconds * 1000, pollAfterMs);
    // Replies may overtake each other, and an earlier one must not shorten what a later one vouched for.
    this.#usableUntil = Math.max(startedAt + lifetime, this.#confirmedUntil.get(view) ?? 0);
    this.#confirmedUntil.set(view, this.#usableUntil);
    this.#refreshAt = this.#usableUntil - this.#lead.next(lifetime, this.#stores.clock.now() - startedAt);
  }

  /** KV's copy of a version names checkpoints, so the Registry's copy of the same version replaces it. */
  #takeIfNewer(catalog: Catalog): void {
    const order = this.#view ? compareVersions(catalog, this.#view.catalog) : 1;
    if (order < 0 || (order === 0 && this.#isFromRegistry)) return;
    this.#view = new CatalogView(catalog);
    this.#confirmedUntil.set(this.#view, 0);
  }

  async #refresh(background: Background): Promise<void> {
    const { clock } = this.#stores;
    const deadline = clock.now() + QUERY_DEADLINE_MS;
    const repliesBefore = this.#replies;
    this.#refreshingUntil = deadline;
    const poll = this.#poll();
    // A late reply is still worth having.
    background.waitUntil(poll);
    await withTimeout(clock, POLL_TIMEOUT_MS, poll).catch(() => undefined);
    if (this.#replies === repliesBefore) await this.#readKv();
    // With nothing else to answer from, a slow Registry is worth all the time that a query has.
    if (!this.#view) await withTimeout(clock, deadline - clock.now(), poll).catch(() => undefined);
    if (this.#replies === repliesBefore) this.#backOff();
    this.#refreshingUntil = 0;
  }

  /** Settles when the Registry has replied or the poll has failed. It never rejects. */
  async #poll(): Promise<void> {
    const { clock } = this.#stores;
    const startedAt = clock.now();
    const repliesBefore = this.#replies;
    this.#pollingUntil = startedAt + POLL_GIVE_UP_MS;
    try {
      await withTimeout(clock, POLL_GIVE_UP_MS, this.registry.poll());
    } catch (error) {
      // A Registry that is merely far away is not unreachable, so only a poll that hangs is reported as that.
      const hasHung = !(error instanceof Problem) && this.#replies === repliesBefore;
      if (hasHung) this.#noteFailure(startedAt);
    }
    const isLatestPoll = this.#pollingUntil === startedAt + POLL_GIVE_UP_MS;
    if (isLatestPoll) this.#pollingUntil = 0;
  }

  #backOff(): void {
    const { clock } = this.#stores;
    const longest = Math.min(MAX_RETRY_MS, (this.#view?.config.freshnessSeconds ?? 1) * 1000);
    this.#refreshAt = clock.now() + backoffMs(clock, ++this.#failures, 500, longest);
    this.#usableUntil = this.#refreshAt + (this.#view ? POLL_TIMEOUT_MS + KV_TIMEOUT_MS : 0);
  }

  async #readKv(): Promise<void> {
    const { clock, readKv, log } = this.#stores;
    try {
      const text = await withTimeout(clock, KV_TIMEOUT_MS, readKv(CATALOG_KEY, SHORTEST_KV_CACHE_SECONDS));
      if (text === null) return;
      const stored = parseCatalog(text);
      const known = this.#view?.catalog;
      if (known && compareVersions(stored, known) <= 0) return;
      this.#view = new CatalogView(known?.epoch === stored.epoch ? keepingLaterRevisions(stored, known) : stored);
    } catch (error) {
      log('the catalog could not be read from KV', error);
    }
  }
}

function versionOf({ epoch, version, madeAt }: Catalog): CatalogVersion {
  return { epoch, version, madeAt };
}
