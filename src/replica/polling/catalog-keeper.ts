import type { Position, Update } from '../../api/registry.ts';
import { SingleFlight } from '../../base/concurrency.ts';
import { backoffMs, CLOCK_STEP_MS, sleep, withTimeout } from '../../base/time.ts';
import { CatalogView } from '../../resolver/catalog-view.ts';
import { QUERY_DEADLINE_MS } from '../../resolver/upstreams/race.ts';
import {
  type Catalog,
  compareVersions,
  parseCatalog,
  type Stored,
  versionOf,
  withChanges,
} from '../../snapshot/catalog.ts';
import type { Background } from '../query-reads.ts';
import type { Confirmation } from '../replica.ts';
import type { ReplicaSetting } from './feed.ts';
import { CHECKPOINTS_TIMEOUT_MS } from './feed.ts';

/** Even the busiest isolate starts this early, in case the Registry is slow for once. */
const LEAST_LEAD_MS = 1000;
/** However quiet an isolate is, a catalog serves for this share of its life before it is refreshed. */
const LEAST_SHARE_USED = 0.1;
/** Each reply of the Registry's shrinks the longest pause by this factor, so an isolate that gets busy polls less. */
const FADING = 0.8;

/**
 * Works out how long before its end a catalog should be refreshed. Only a request can start a refresh, so that must be
 * early enough for a request to come and for the Registry to reply.
 */
class RefreshLead {
  #usedAt: number | undefined;
  #longestPauseMs = 0;

  noteUse(now: number): void {
    this.#longestPauseMs = Math.max(this.#longestPauseMs, now - (this.#usedAt ?? now));
    this.#usedAt = now;
  }

  next(lifetimeMs: number, roundTripMs: number): number {
    const neededMs = 2 * this.#longestPauseMs + roundTripMs;
    this.#longestPauseMs = Math.min(this.#longestPauseMs, lifetimeMs) * FADING;
    const leastMs = Math.min(LEAST_LEAD_MS, lifetimeMs / 2);
    return Math.min(Math.max(neededMs, leastMs), lifetimeMs * (1 - LEAST_SHARE_USED));
  }
}

/** A query waits this long for the Registry before it goes on with the checkpoints. */
const POLL_TIMEOUT_MS = 500;
/** A poll that has had no reply for this long has failed. */
export const POLL_GIVE_UP_MS = 3000;
const MAX_RETRY_MS = 5000;
/** A query that waits for a poll looks this often for its reply, since a promise belongs to one request. */
const WAIT_STEP_MS = 4;

/** Keeps a replica's catalog fresh: from the feed, or from the checkpoints while that does not answer. */
export class CatalogKeeper implements Confirmation {
  readonly #setting: ReplicaSetting;
  readonly #lead = new RefreshLead();
  readonly #refreshes: SingleFlight<boolean>;
  #view: CatalogView | undefined;
  /** Until when the Registry has vouched for each view. A view of the checkpoints is never in here. */
  #confirmedUntil = new WeakMap<CatalogView, number>();
  #usableUntil = 0;
  #refreshAt = 0;
  /** This is a time rather than a flag, because the request that polls may be cancelled. */
  #pollingUntil = 0;
  #failures = 0;
  /** This counts the Registry's replies, so that slow work can tell whether one came meanwhile. */
  #replies = 0;
  #usedAt = 0;
  constructor(setting: ReplicaSetting) {
    this.#setting = setting;
    this.#refreshes = new SingleFlight(setting.clock);
  }

  get isFeedFailing(): boolean {
    return this.#failures > 0;
  }

  confirms(view: CatalogView, askedAt: number): boolean {
    return askedAt < (this.#confirmedUntil.get(view) ?? 0);
  }

  /** Gives the catalog, if it can be used without waiting. */
  peek(now: number, background: Background): CatalogView | undefined {
    this.#watchClock(now);
    this.#lead.noteUse(now);
    if (now >= this.#usableUntil) return undefined;
    if (now >= this.#refreshAt && this.#refreshes.size === 0) background.waitUntil(this.#sharedRefresh(background));
    return this.#view;
  }

  /** Gives the freshest catalog that can be had, or nothing if no store has ever answered. */
  async current(background: Background): Promise<CatalogView | undefined> {
    const { clock } = this.#setting;
    const atHand = this.peek(clock.now(), background);
    if (clock.now() < this.#usableUntil) return atHand;

    // Other requests wait for this refresh, so it must go on even if this one is cancelled.
    const refresh = this.#sharedRefresh(background);
    background.waitUntil(refresh);
    await withTimeout(clock, QUERY_DEADLINE_MS, refresh).catch(() => undefined);
    return this.#view;
  }

  /** Waits for the poll in flight, if there is one, and gives the catalog if it is confirmed by then. */
  async confirmed(askedAt: number): Promise<CatalogView | undefined> {
    const { clock } = this.#setting;
    for (;;) {
      if (this.#view && this.confirms(this.#view, askedAt)) return this.#view;
      if (clock.now() >= Math.min(this.#pollingUntil, askedAt + QUERY_DEADLINE_MS)) return undefined;
      await sleep(clock, WAIT_STEP_MS);
    }
  }

  /** Takes in the update that a call brings. A write brings one too, so whoever made it sees it at once. */
  async takeUpdateFrom<Reply extends Update>(call: (since: Position) => Promise<Reply>): Promise<Reply> {
    const startedAt = this.#setting.clock.now();
    const base = this.#view?.catalog;
    const seen = base && versionOf(base);
    const reply = await call({ have: this.#isFromRegistry ? seen : undefined, seen });
    // The clock may have gone back during the call.
    this.#takeReply(reply, base, Math.min(startedAt, this.#setting.clock.now()));
    return reply;
  }

  /** If the clock has gone back, the catalog would pass for fresh until it had caught up, so its times are forgotten. */
  #watchClock(askedAt: number): void {
    const latestAt = this.#usedAt;
    this.#usedAt = Math.max(latestAt, askedAt);
    // A slow request has an old time too, so the clock itself decides.
    if (askedAt >= latestAt - CLOCK_STEP_MS || this.#setting.clock.now() >= latestAt - CLOCK_STEP_MS) return;
    this.#usedAt = askedAt;
    const confirmed = this.#view && this.#isFromRegistry ? [[this.#view, 0] as const] : [];
    this.#confirmedUntil = new WeakMap(confirmed);
    this.#usableUntil = 0;
    this.#pollingUntil = 0;
    this.#refreshes.clear();
  }

  get #isFromRegistry(): boolean {
    return this.#view !== undefined && this.#confirmedUntil.has(this.#view);
  }

  /** `base` is the catalog that the replica had when it made the call. */
  #takeReply(reply: Update, base: Catalog | undefined, startedAt: number): void {
    const { catalog, changes, pollAfterMs = 0 } = reply;
    if (catalog !== undefined) this.#takeIfNewer(parseCatalog(catalog));
    if (changes !== undefined && base) this.#takeIfNewer(withChanges(base, changes));
    this.#failures = 0;
    const view = this.#view;
    // The checkpoints have given a later catalog while this reply was on its way, and only another poll can confirm that one.
    if (!view || !this.#isFromRegistry) return;
    this.#replies++;
    this.#usedAt = Math.max(this.#usedAt, startedAt);
    const lifetime = Math.max(view.config.freshnessSeconds * 1000, pollAfterMs);
    // Replies may overtake each other, and an earlier one must not shorten what a later one vouched for.
    this.#usableUntil = Math.max(startedAt + lifetime, this.#confirmedUntil.get(view) ?? 0);
    this.#confirmedUntil.set(view, this.#usableUntil);
    this.#refreshAt = this.#usableUntil - this.#lead.next(lifetime, this.#setting.clock.now() - startedAt);
  }

  /** The checkpoints' copy of a version names older revisions, so the Registry's copy of the same version replaces it. */
  #takeIfNewer(catalog: Catalog): void {
    const order = this.#view ? compareVersions(catalog, this.#view.catalog) : 1;
    if (order < 0 || (order === 0 && this.#isFromRegistry)) return;
    this.#view = new CatalogView(catalog);
    this.#confirmedUntil.set(this.#view, 0);
  }

  #sharedRefresh(background: Background): Promise<unknown> {
    const { clock } = this.#setting;
    return this.#refreshes.share('', {
      deadline: clock.now() + QUERY_DEADLINE_MS,
      run: () => this.#refresh(background),
      isShareable: (isUsable) => isUsable,
    });
  }

  /** Says whether the catalog may be used afterwards. */
  async #refresh(background: Background): Promise<boolean> {
    const { clock } = this.#setting;
    const deadline = clock.now() + QUERY_DEADLINE_MS;
    const repliesBefore = this.#replies;
    const poll = this.#poll();
    // A late reply is still worth having.
    background.waitUntil(poll);
    await withTimeout(clock, POLL_TIMEOUT_MS, poll).catch(() => undefined);
    if (this.#replies === repliesBefore) await this.#readCheckpoints();
    // With nothing else to answer from, a slow Registry is worth all the time that a query has.
    if (!this.#view) await withTimeout(clock, deadline - clock.now(), poll).catch(() => undefined);
    if (this.#replies === repliesBefore) this.#backOff();
    return clock.now() < this.#usableUntil;
  }

  /** Settles when the Registry has replied or the poll has failed. It never rejects. */
  async #poll(): Promise<void> {
    const { clock, feed } = this.#setting;
    const startedAt = clock.now();
    this.#pollingUntil = startedAt + POLL_GIVE_UP_MS;
    const update = this.takeUpdateFrom((since) => feed.changes(since));
    await withTimeout(clock, POLL_GIVE_UP_MS, update).catch(() => undefined);
    const isLatestPoll = this.#pollingUntil === startedAt + POLL_GIVE_UP_MS;
    if (isLatestPoll) this.#pollingUntil = 0;
  }

  #backOff(): void {
    const { clock } = this.#setting;
    const longest = Math.min(MAX_RETRY_MS, (this.#view?.config.freshnessSeconds ?? 1) * 1000);
    this.#refreshAt = clock.now() + backoffMs(clock, ++this.#failures, 500, longest);
    this.#usableUntil = this.#refreshAt + (this.#view ? POLL_TIMEOUT_MS + CHECKPOINTS_TIMEOUT_MS : 0);
  }

  async #readCheckpoints(): Promise<void> {
    const { clock, checkpoints, log } = this.#setting;
    try {
      const { catalog: text } = await withTimeout(clock, CHECKPOINTS_TIMEOUT_MS, checkpoints.changes({}));
      if (text === undefined) return;
      const stored = parseCatalog(text);
      const known = this.#view?.catalog;
      if (known && compareVersions(stored, known) <= 0) return;
      this.#view = new CatalogView(known?.epoch === stored.epoch ? keepingLaterRevisions(stored, known) : stored);
    } catch (error) {
      log(`the catalog could not be read from ${checkpoints.name}`, error);
    }
  }
}

/** Even a newer catalog of checkpoints may lag behind a revision that this replica has served. */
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
