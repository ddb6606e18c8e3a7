import { isProblem } from '../api/problem.ts';
import type { Head } from '../api/push.ts';
import { messageOf } from '../base/errors.ts';
import { parseDuration } from '../base/time.ts';
import { intervalMsOf } from '../config/exporter.ts';
import type { KubeClient } from '../kube/client.ts';
import { pause, retryDelayMs } from '../node/http.ts';
import { shownCounts } from '../snapshot/manifest.ts';
import type { Access, ReadOptions } from './access.ts';
import type { Domains } from './domain.ts';
import { Informer } from './informer.ts';
import { kindsToRead } from './kinds/index.ts';
import type { LookUps } from './look-ups.ts';
import { ClusterModel, type Snapshot } from './model.ts';
import type { Pushed, Pusher } from './push.ts';
import type { Standby } from './standby.ts';

/** A watcher tells its health checks and metrics how it is doing through this. */
export interface WatchStatus {
  /** Every watch is current or about to resume, leaving aside the kinds that may lag. */
  live: boolean;
  leading: boolean;
  /** The Worker's last answer was a receipt, or word that another watcher leads. */
  accepted: boolean;
  snapshot?: Snapshot;
  onPush?(pushed: Pushed, seconds: number): void;
  onError?(source: 'kubernetes' | 'worker'): void;
}

/** A Service and its EndpointSlice come a moment apart, and should go in one push. */
const GATHER_MS = 40;
const MAX_RETRY_MS = 30_000;
/** A held push is let through after 60 s. */
const HELD_RETRY_MS = 15_000;

interface SessionOptions extends ReadOptions {
  client: KubeClient;
  access: Access;
  pusher: Pusher;
  lookUps: LookUps;
  standby: Standby;
  status: WatchStatus;
  domains: Domains;
  /** This is the cluster's head as it was before this session's listing. */
  head: Head;
  signal: AbortSignal;
}

/**
 * A session lists the cluster once, keeps that listing current with watches, and pushes it as it changes. It ends when
 * another exporter has pushed, because that exporter's listing may be the later one. Its times come from
 * `performance.now()`, because the wall clock may step.
 */
export class WatchSession {
  readonly #options: SessionOptions;
  readonly #model: ClusterModel;
  readonly #informers: Informer[];
  readonly #intervalMs: number;
  /** The next push replaces this head. */
  #base: Head;
  /** Aborting this wakes `run`, to work out again when the next push is due. */
  #sleep = new AbortController();
  /** This is the time of the oldest change that has not been pushed. The first listing counts as one long ago. */
  #changedAt: number | undefined = -Infinity;
  #lastPushAt = -Infinity;
  /** A push or a heartbeat is due at this time, even if nothing has changed. */
  #reportDueAt = 0;
  /** After a failure, nothing is sent before this time. */
  #retryAt = 0;
  #failures = 0;
  #ownsLease = false;

  constructor(options: SessionOptions) {
    const { config, client, access, standby, signal, status, log } = options;
    this.#options = options;
    this.#base = options.head;
    this.#model = new ClusterModel(config);
    this.#intervalMs = intervalMsOf(config);
    const onChange = (): void => {
      this.#changedAt ??= performance.now();
      standby.noteChange();
      this.#sleep.abort();
    };
    const onLiveChange = (): void => {
      status.live = !signal.aborted && this.#informers.every(({ live }) => live);
      this.#sleep.abort();
    };
    const onError = (message: string): void => {
      status.onError?.('kubernetes');
      log.warn(message);
    };
    const shared = { client, access, store: this.#model.objects, intervalMs: this.#intervalMs, signal };
    this.#informers = kindsToRead(config).map(
      (kind) => new Informer({ ...shared, kind, onChange, onLiveChange, onError }),
    );
    standby.begin(options.head);
    signal.addEventListener('abort', () => this.#sleep.abort());
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    for (const informer of this.#informers) void informer.run();
    while (!signal.aborted) {
      const waitMs = this.#dueAt() - performance.now();
      if (waitMs > 0) {
        this.#sleep = new AbortController();
        await pause(Math.min(waitMs, MAX_RETRY_MS), this.#sleep.signal);
      } else if ((await this.#step()) === 'start again') {
        return;
      }
    }
  }

  /** Nothing is due while an informer is blind: the cluster must go stale rather than vouch for old data. */
  #dueAt(): number {
    const { status, standby } = this.#options;
    if (!status.live) return Infinity;
    if (!this.#ownsLease) return Math.max(this.#retryAt, standby.dueAt);
    return Math.max(this.#retryAt, Math.min(this.#reportDueAt, this.#changesDueAt()));
  }

  #changesDueAt(): number {
    if (this.#changedAt === undefined) return Infinity;
    const earliestPushAt = this.#lastPushAt + parseDuration(this.#options.config.minPushInterval);
    return Math.max(this.#changedAt + GATHER_MS, earliestPushAt);
  }

  async #step(): Promise<'start again' | 'go on'> {
    const { status, domains } = this.#options;
    try {
      this.#changedAt = undefined;
      const snapshot = this.#model.snapshot(domains);
      status.snapshot = snapshot;
      if (!this.#ownsLease) {
        const mayPush = await this.#takeLease(snapshot);
        if (!mayPush) return 'start again';
      }
      const hasChanged = snapshot.blob.hash !== this.#base.manifest;
      if (hasChanged || performance.now() >= this.#reportDueAt) await this.#push(snapshot);
      this.#failures = 0;
    } catch (error) {
      if (isProblem(error, 'conflict')) return 'start again';
      if (isProblem(error, 'lease-held')) this.#standBy(error.message);
      else this.#scheduleRetry(error);
    }
    return 'go on';
  }

  /** Another watcher owns the lease, so this one waits and then asks for it again. */
  #standBy(reason: string): void {
    const { status, standby, log } = this.#options;
    if (status.leading) standby.noteLeaseLost();
    const wasStandingBy = status.accepted && !status.leading;
    if (!wasStandingBy) log.info(`standing by: ${reason}`);
    status.leading = false;
    status.accepted = true;
    this.#ownsLease = false;
    this.#reportDueAt = 0;
  }

  #scheduleRetry(error: unknown): void {
    const { status, log } = this.#options;
    const isHeld = isProblem(error, 'held');
    status.accepted = isHeld;
    status.onError?.('worker');
    log.warn(`the push failed: ${messageOf(error)}`);
    this.#failures++;
    if (isHeld) {
      // A held push is also retried as soon as the cluster changes, since the services may be back.
      this.#lastPushAt = performance.now();
      this.#reportDueAt = performance.now() + Math.min(this.#intervalMs, HELD_RETRY_MS);
    } else {
      this.#reportDueAt = 0;
      this.#retryAt = performance.now() + retryDelayMs(error, this.#failures, Math.min(this.#intervalMs, MAX_RETRY_MS));
    }
  }

  /** Takes the lease, and says whether this session's listing may be pushed over what its last leader left. */
  async #takeLease(snapshot: Snapshot): Promise<boolean> {
    const { standby, status, log } = this.#options;
    const head = await standby.takeLease(snapshot);
    if (!status.leading) log.info('holding the lease');
    status.leading = true;
    this.#ownsLease = true;
    const isSafe = head.revision === this.#base.revision || head.manifest === snapshot.blob.hash;
    this.#base = head;
    return isSafe;
  }

  async #push(snapshot: Snapshot): Promise<void> {
    const { pusher, lookUps, status, log } = this.#options;
    const startedAt = performance.now();
    const shards = snapshot.shards.map(({ hash }) => hash);
    const pushed = await pusher.push(snapshot, this.#base).catch((error) => {
      // All but the deletion has taken effect, so the next push follows on from there.
      if (isProblem(error, 'held') && error.details.head) this.#base = { ...error.details.head, shards };
      throw error;
    });
    this.#base = { revision: pushed.revision, manifest: snapshot.blob.hash, shards };
    this.#reportDueAt = startedAt + this.#intervalMs;
    status.accepted = true;
    status.onPush?.(pushed, (performance.now() - startedAt) / 1000);
    // The next push does not wait for the look-ups, and its receipt asks again for any that fail.
    if (pushed.hasLookUps) lookUps.catchUp().catch((error) => log.warn(`the look-ups failed: ${messageOf(error)}`));
    if (!pushed.changed) return;
    this.#lastPushAt = startedAt;
    const { revision, shardsSent, bytesSent } = pushed;
    log.info(`pushed revision ${revision}`, { revision, shardsSent, bytesSent, ...shownCounts(snapshot.manifest) });
  }
}
