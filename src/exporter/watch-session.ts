import { isProblem } from '../api/problem.ts';
import type { Head } from '../api/push.ts';
import { parseDuration } from '../base/duration.ts';
import { messageOf } from '../base/errors.ts';
import { intervalMsOf } from '../config/exporter.ts';
import { pause, retryDelayMs } from '../node/http.ts';
import type { Domains } from './domain.ts';
import { kindsToRead } from './kinds/index.ts';
import type { KubeClient } from './kube/client.ts';
import { Informer } from './kube/informer.ts';
import { ClusterModel, type Snapshot } from './model.ts';
import type { Pusher } from './push.ts';
import type { SourceOptions } from './sources.ts';
import type { WatchStatus } from './watch-status.ts';

/** A Service and its EndpointSlice come a moment apart, and should go in one push. */
const GATHER_MS = 40;
const MAX_RETRY_MS = 30_000;
/** A held push is let through after 60 s. */
const HELD_RETRY_MS = 15_000;

export interface SessionOptions extends SourceOptions {
  client: KubeClient;
  pusher: Pusher;
  status: WatchStatus;
  domains: Domains;
  /** As it was before this session's listing. */
  head: Head;
  signal: AbortSignal;
}

/** One listing, and the watches that keep it current. It ends when another exporter's push makes its base unsafe. */
export class WatchSession {
  readonly #options: SessionOptions;
  readonly #model: ClusterModel;
  readonly #informers: Informer[];
  readonly #intervalMs: number;
  #base: Head;
  #alarm = new AbortController();
  #changedAt: number | undefined = 0;
  #pushedAt = 0;
  #reportAt = 0;
  #retryAt = 0;
  #failures = 0;
  #leaseChecked = false;

  constructor(options: SessionOptions) {
    const { config, client, signal, status, log } = options;
    this.#options = options;
    this.#base = options.head;
    this.#model = new ClusterModel(config);
    this.#intervalMs = intervalMsOf(config);
    const onChange = (): void => {
      status.live = this.#informers.every(({ live }) => live);
      this.#changedAt ??= Date.now();
      this.#alarm.abort();
    };
    const onError = (message: string): void => {
      status.onError?.('kubernetes');
      log.warn(message);
    };
    const shared = { client, store: this.#model.objects, intervalMs: this.#intervalMs, signal, onChange, onError };
    this.#informers = kindsToRead(config).map((kind) => new Informer({ ...shared, kind }));
    signal.addEventListener('abort', () => this.#alarm.abort());
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    for (const informer of this.#informers) void informer.run();
    while (!signal.aborted) {
      const waitMs = this.#dueAt() - Date.now();
      if (waitMs > 0) {
        this.#alarm = new AbortController();
        await pause(Math.min(waitMs, MAX_RETRY_MS), this.#alarm.signal);
      } else if ((await this.#step()) === 'start again') {
        return;
      }
    }
  }

  /** Never, while any watch is down: a blind exporter must go stale rather than vouch for old data. */
  #dueAt(): number {
    const { status, config } = this.#options;
    if (!status.live) return Infinity;
    const batchAt = this.#pushedAt + parseDuration(config.minPushInterval);
    const changeAt = this.#changedAt === undefined ? Infinity : Math.max(this.#changedAt + GATHER_MS, batchAt);
    return Math.max(this.#retryAt, Math.min(this.#reportAt, changeAt));
  }

  async #step(): Promise<'start again' | undefined> {
    const { status, domains, log } = this.#options;
    try {
      this.#changedAt = undefined;
      const snapshot = this.#model.snapshot(domains);
      status.snapshot = snapshot;
      if (!this.#leaseChecked && !(await this.#takeLease(snapshot))) return 'start again';
      if (snapshot.blob.hash !== this.#base.manifest || Date.now() >= this.#reportAt) await this.#push(snapshot);
      this.#failures = 0;
    } catch (error) {
      if (isProblem(error, 'conflict')) return 'start again';
      this.#reportAt = 0;
      if (isProblem(error, 'lease-held')) {
        if (status.leading || !status.accepted) log.info(`standing by: ${error.message}`);
        Object.assign(status, { leading: false, accepted: true });
        this.#leaseChecked = false;
        this.#retryAt = Date.now() + this.#intervalMs / 3;
        return undefined;
      }
      const isHeld = isProblem(error, 'held');
      status.accepted = isHeld;
      status.onError?.('worker');
      log.warn(`the push failed: ${messageOf(error)}`);
      const delayMs = retryDelayMs(error, ++this.#failures, Math.min(this.#intervalMs, MAX_RETRY_MS));
      // A held push is retried as soon as the cluster changes, since the services may be back.
      if (isHeld)
        [this.#pushedAt, this.#reportAt] = [Date.now(), Date.now() + Math.min(this.#intervalMs, HELD_RETRY_MS)];
      else this.#retryAt = Date.now() + delayMs;
    }
    return undefined;
  }

  /** Says whether this session's listing may be pushed over what the last holder left. */
  async #takeLease({ uid, blob }: Snapshot): Promise<boolean> {
    const { pusher, status, log } = this.#options;
    const head = await pusher.takeLease(uid);
    if (!status.leading) log.info('holding the lease');
    status.leading = this.#leaseChecked = true;
    const isSafe = head.revision === this.#base.revision || head.manifest === blob.hash;
    this.#base = head;
    return isSafe;
  }

  async #push(snapshot: Snapshot): Promise<void> {
    const { pusher, status, log } = this.#options;
    const startedAt = Date.now();
    const pushed = await pusher.push(snapshot, this.#base);
    this.#base = {
      revision: pushed.revision,
      manifest: snapshot.blob.hash,
      shards: snapshot.shards.map(({ hash }) => hash),
    };
    this.#reportAt = startedAt + this.#intervalMs;
    status.accepted = true;
    status.onPush?.(pushed, (Date.now() - startedAt) / 1000);
    if (!pushed.changed) return;
    this.#pushedAt = startedAt;
    const { revision, shardsSent, bytesSent } = pushed;
    log.info(`pushed revision ${revision}`, { revision, shardsSent, bytesSent, ...snapshot.manifest.counts });
  }
}
