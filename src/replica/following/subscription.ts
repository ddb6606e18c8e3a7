// Keeps a copy up to date. One loop does it all, and each turn of the loop goes through these steps:
//
//   1. Poll, if that is due. With a socket it seldom is, because changes arrive by themselves.
//   2. Fetch the blobs of the latest version that has been heard of, and then answer from that version.
//   3. Ping the socket, whose answer confirms the copy, or try to open one.

import type { FeedReply, FeedUpdate } from '../../api/feed.ts';
import { FEED_FORMAT } from '../../api/feed.ts';
import type { ProbeReport } from '../../api/probes.ts';
import { isProblem } from '../../api/problem.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import type { Clock } from '../../base/time.ts';
import { backoffMs, CLOCK_STEP_MS, sleep, withTimeout } from '../../base/time.ts';
import { CatalogView } from '../../resolver/catalog-view.ts';
import { QUERY_DEADLINE_MS } from '../../resolver/upstreams/race.ts';
import type { Catalog, CatalogVersion } from '../../snapshot/catalog.ts';
import { isSameVersion, parseCatalog, versionOf, withChanges } from '../../snapshot/catalog.ts';
import type { Confirmation } from '../replica.ts';
import type { ReadBlob } from '../snapshots.ts';
import type { CopySetting, Edition } from './copy.ts';
import { Copy } from './copy.ts';
import type { FeedCall, FeedLink } from './link.ts';
import { CannotFollow } from './link.ts';
import { FeedConnection } from './socket.ts';

/** A replica polls this often even on a socket, so that the token's use is noted and its end is found. */
const POLL_ON_SOCKET_MS = 5 * 60_000;
/** Without a socket, the copy is confirmed again once this share of `freshnessSeconds` has passed. */
const POLL_AFTER_SHARE = 0.8;
/** With one, it is confirmed several times in that span, so that a dead socket is found before the copy is stale. */
const PING_AFTER_SHARE = 0.25;
/** Without a socket, polls are what keeps a replica's report on its probes from lapsing. */
const REPORTER_POLL_MS = 8000;
const LONGEST_PING_PAUSE_MS = 5000;
/** The Registry is told which version the replica holds no more often than this. */
const REPORT_PAUSE_MS = 1000;
/** Changes that come within this time of each other are fetched together. */
const SHORTEST_TURN_MS = 10;
/** Exporters get this long to fill a Worker that has lost its data, from when the first has pushed. */
const REFILL_MS = 2 * 60_000;
const SCRUB_EVERY_MS = 3_600_000;
/** A query waits this long for a poll that may confirm its denial. */
const CONFIRMATION_WAIT_MS = 1000;
const RECONNECT_MS = { first: 500, longest: 60_000 };
const RETRY_MS = {
  unreachable: { first: 250, longest: 4000 },
  refused: { first: 1000, longest: 15_000 },
  plain: { first: 5000, longest: 60_000 },
};

/** With `plain`, the Worker answers queries but no copy can be kept. */
export type FeedState = 'starting' | 'following' | keyof typeof RETRY_MS;

class DataLost extends Failure {
  constructor() {
    super('the Worker has lost its data: restore a backup, or apply the config and let the exporters push again');
  }
}

export interface SubscriptionSetting extends CopySetting {
  name: string;
  link: FeedLink;
}

export class Subscription implements Confirmation {
  state: FeedState = 'starting';
  readonly copy: Copy;
  readonly #setting: SubscriptionSetting;
  readonly #clock: Clock;
  /** This is the latest version that has been heard of. The copy may not have all of its blobs yet. */
  #latest: Edition | undefined;
  /** Only a version that the Registry has sent or vouched for since the start is in here. */
  readonly #heard = new WeakMap<CatalogView, Edition>();
  #socket: FeedConnection | undefined;
  #wantsPoll: 'anyhow' | 'overHttp' | undefined = 'anyhow';
  #polledAt = 0;
  #reported: Edition | undefined;
  /** The Registry has the report on probes that has this id. */
  #reportId: string | undefined;
  #isReporter = false;
  #failures = 0;
  #connects = { failures: 0, isAllowed: true };
  #scrubbedAt = 0;
  #refillingSince: number | undefined;
  #wasDataLost = false;
  #turn: Promise<unknown> = Promise.resolve();
  #woken = Promise.withResolvers<void>();
  #onChange = (): void => {};
  #isClosed = false;

  constructor(setting: SubscriptionSetting) {
    this.#setting = setting;
    this.#clock = setting.clock;
    this.copy = new Copy(setting);
    this.#latest = this.copy.edition;
  }

  get hasSocket(): boolean {
    return this.#socket?.isOpen ?? false;
  }

  /** Follows the feed until `close`, and calls `onChange` whenever the copy has moved or gone. It never rejects. */
  async run(onChange: () => void): Promise<void> {
    this.#onChange = onChange;
    while (!this.#isClosed) {
      this.#woken = Promise.withResolvers();
      const turn = this.#takeTurn().catch((error) => this.#noteFailure(error));
      this.#turn = turn;
      const pauseMs = await turn;
      // After a failure, nothing cuts the pause short.
      const cancel = this.#clock.after(pauseMs, this.#woken.resolve);
      await (this.#failures > 0 ? sleep(this.#clock, pauseMs) : this.#woken.promise);
      cancel();
      await sleep(this.#clock, SHORTEST_TURN_MS);
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#socket?.close();
    this.#woken.resolve();
  }

  confirms(view: CatalogView, askedAt: number): boolean {
    // An age below zero means that the clock has been set back, and then the true age is unknown.
    const ageMs = askedAt - (this.#heard.get(view)?.vouchedAt ?? -Infinity);
    return ageMs < view.config.freshnessSeconds * 1000 && ageMs > -CLOCK_STEP_MS;
  }

  async confirmed(askedAt: number): Promise<CatalogView | undefined> {
    const waitMs = Math.min(CONFIRMATION_WAIT_MS, askedAt + QUERY_DEADLINE_MS - this.#clock.now());
    if (this.#failures === 0) await withTimeout(this.#clock, waitMs, this.#turn).catch(() => undefined);
    const view = this.copy.edition?.view;
    return view && this.confirms(view, askedAt) ? view : undefined;
  }

  /** Gives a blob from the copy, or else from the feed. */
  readonly readBlob: ReadBlob = async (wanted) => {
    const held = this.copy.read(wanted.hash);
    if (held !== undefined) return held;
    if (this.#failures > 0) throw new Error('it is not in the copy, and the Worker is not answering');
    // The cause goes no further, because it may name hosts and files that clients have no need to know.
    const text = await this.copy.adopt(wanted, this.call).catch(() => undefined);
    if (text === undefined) throw new Error('it is not in the copy, and could not be fetched');
    this.#woken.resolve();
    return text;
  };

  /** Calls on the socket if there is one, and over HTTP if there is none or it fails. */
  readonly call: FeedCall = (name, input) => {
    const overHttp = () => this.#setting.link.call(name, input);
    return this.#socket?.isOpen ? this.#socket.call(name, input).catch(overHttp) : overHttp();
  };

  /** Whether the Registry can be told of this replica's probes, and has some other report or none. */
  lacksReport(id: string): boolean {
    return this.state === 'following' && id !== this.#reportId;
  }

  async report(report: Omit<ProbeReport, 'name'>): Promise<void> {
    this.#isReporter = true;
    await this.call('reportProbes', { ...report, name: this.#setting.name });
    this.#reportId = report.id;
  }

  /** Gives the time until the next turn. */
  async #takeTurn(): Promise<number> {
    if (this.#isPollDue()) await this.#poll();
    this.copy.checkStore();
    await this.#catchUp();
    if (this.#failures > 0) this.#setting.log.info('the feed is answering');
    this.#failures = 0;
    if (this.copy.edition) this.state = 'following';

    void this.copy.tidy();
    if (this.#hasPassed(SCRUB_EVERY_MS, this.#scrubbedAt)) {
      this.#scrubbedAt = this.#clock.now();
      void this.copy.scrub().then(() => this.#woken.resolve());
    }
    if (this.#socket?.isOpen) this.#socket.ping();
    else void this.#connect();
    return Math.min(this.#freshnessMs * PING_AFTER_SHARE, LONGEST_PING_PAUSE_MS, this.#untilPollMs());
  }

  get #freshnessMs(): number {
    return (this.#latest?.view.config.freshnessSeconds ?? 1) * 1000;
  }

  #hasPassed(ms: number, since: number): boolean {
    return Math.abs(this.#clock.now() - since) >= ms;
  }

  #untilPollMs(): number {
    const isReportDue = this.#reported !== this.copy.edition;
    const onSocketMs = isReportDue ? REPORT_PAUSE_MS : POLL_ON_SOCKET_MS;
    const overHttpMs = Math.min(this.#freshnessMs * POLL_AFTER_SHARE, this.#isReporter ? REPORTER_POLL_MS : Infinity);
    const pauseMs = this.hasSocket ? onSocketMs : overHttpMs;
    return Math.max(0, pauseMs - Math.abs(this.#clock.now() - this.#polledAt));
  }

  #isPollDue(): boolean {
    return this.#wantsPoll !== undefined || this.#untilPollMs() === 0;
  }

  #pollSoon(how: 'anyhow' | 'overHttp' = 'anyhow'): void {
    if (this.#wantsPoll !== 'overHttp') this.#wantsPoll = how;
    this.#woken.resolve();
  }

  async #poll(): Promise<void> {
    const { name, link } = this.#setting;
    const [base, held] = [this.#latest, this.copy.edition];
    const call = this.#wantsPoll === 'overHttp' ? link.call : this.call;
    const askedAt = this.#clock.now();
    this.#wantsPoll = undefined;
    this.#polledAt = askedAt;
    const have = base && versionOf(base.view.catalog);
    const reply = await call('readFeed', { name, have, holds: held && versionOf(held.view.catalog) });
    this.#reported = held;
    this.#reportId = reply.reportId;

    // A reply over HTTP may have been overtaken by a change on the socket.
    if (this.#latest === base) this.#takeUpdate(reply);
    this.#takeWhereabouts(reply);
    this.#vouch(reply.version, askedAt);
  }

  #takeUpdate({ format, version, catalog: whole, changes, from }: FeedUpdate): void {
    if (format !== FEED_FORMAT) {
      throw new CannotFollow(
        `the feed has the format ${format}, and this release reads ${FEED_FORMAT}: upgrade the older one`,
      );
    }
    const base = this.#latest?.view.catalog;
    if (isSameVersion(base, version)) return;
    let catalog: Catalog;
    if (whole !== undefined) catalog = parseCatalog(whole);
    else if (base && changes !== undefined && isSameVersion(from, base)) catalog = withChanges(base, changes);
    else {
      this.#pollSoon();
      return;
    }

    if (base) this.#requireNoLoss(base, catalog);
    // A change may have been long on its way, so it is known only to be as fresh as the version before it.
    const wasHeard = this.#latest !== undefined && this.#heard.has(this.#latest.view);
    this.#latest = { view: new CatalogView(catalog), vouchedAt: this.#latest?.vouchedAt ?? 0 };
    if (wasHeard) this.#heard.set(this.#latest.view, this.#latest);
    this.#woken.resolve();
  }

  /** A Worker that has begun afresh has only the clusters that have pushed since, so the others are given time to. */
  #requireNoLoss(base: Catalog, catalog: Catalog): void {
    const ids = new Set(catalog.clusters.map(({ id }) => id));
    const lacksZones = base.config.hostZones.length > 0 && catalog.config.hostZones.length === 0;
    if (catalog.epoch !== base.epoch && (lacksZones || base.clusters.some(({ id }) => !ids.has(id)))) {
      if (ids.size > 0) this.#refillingSince ??= this.#clock.now();
      if (this.#refillingSince === undefined || !this.#hasPassed(REFILL_MS, this.#refillingSince)) throw new DataLost();
    }
    this.#refillingSince = undefined;
  }

  /** Only a reply over HTTP says where the replica is. */
  #takeWhereabouts({ home, place = this.copy.whereabouts.place }: FeedReply): void {
    if (JSON.stringify({ home, place }) === JSON.stringify(this.copy.whereabouts)) return;
    this.copy.whereabouts = { home, place };
    this.copy.hasGaps = true;
  }

  #vouch(version: CatalogVersion, askedAt: number): void {
    const latest = this.#latest;
    if (latest && isSameVersion(latest.view.catalog, version)) {
      latest.vouchedAt = askedAt;
      this.#heard.set(latest.view, latest);
    } else {
      this.#pollSoon();
    }
  }

  async #catchUp(): Promise<void> {
    const latest = this.#latest;
    if (!latest || (latest === this.copy.edition && !this.copy.hasGaps)) return;
    if (await this.copy.moveTo(latest, this.call)) this.#onChange();
    else this.#pollSoon();
  }

  async #connect(): Promise<void> {
    if (this.#socket || !this.#connects.isAllowed || this.#isClosed) return;
    const socket = new FeedConnection(this.#clock, {
      onUpdate: (update) => this.#takeUpdate(update),
      onPong: (version, askedAt) => {
        this.#connects.failures = 0;
        this.#vouch(version, askedAt);
      },
      onPollOverHttp: () => this.#pollSoon('overHttp'),
      onClose: () => {
        this.#socket = undefined;
        const wasWell = this.#connects.failures++ === 0;
        if (wasWell) this.#pollSoon();
        this.#connects.isAllowed = false;
        const { first, longest } = RECONNECT_MS;
        this.#clock.after(backoffMs(this.#clock, this.#connects.failures, first, longest), () => {
          this.#connects.isAllowed = true;
        });
      },
    });
    this.#socket = socket;
    // Something may have changed between the last poll and the opening of the socket.
    if (await socket.open(this.#setting.link)) this.#pollSoon();
  }

  /** Gives the time until the next try. */
  async #noteFailure(error: unknown): Promise<number> {
    const { link, log } = this.#setting;
    this.#socket?.close();
    this.#wantsPoll = 'anyhow';
    this.#failures++;

    let state: keyof typeof RETRY_MS = isProblem(error, 'unauthorized', 'forbidden') ? 'refused' : 'unreachable';
    const isLasting = error instanceof CannotFollow || isProblem(error, 'forbidden', 'not-found');
    if (isLasting && (await link.answersQueries())) {
      state = 'plain';
      this.#latest = undefined;
      this.copy.drop();
      this.#onChange();
    }
    const isNews = state !== this.state || (error instanceof DataLost && !this.#wasDataLost);
    this.#wasDataLost = error instanceof DataLost;
    if (isNews && !this.#isClosed) log.warn(`${this.#outlookIn(state)}: ${messageOf(error)}`);
    this.state = state;
    return backoffMs(this.#clock, this.#failures, RETRY_MS[state].first, RETRY_MS[state].longest);
  }

  #outlookIn(state: keyof typeof RETRY_MS): string {
    if (state === 'plain') return 'no copy is kept, and every name is asked of the Worker';
    const what = state === 'refused' ? 'the Worker has refused the token' : 'the feed is not answering';
    return this.copy.edition ? `${what}, so names are answered from the copy` : `${what}, and there is no copy yet`;
  }
}
