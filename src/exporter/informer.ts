import { messageOf } from '../base/errors.ts';
import { hasStatus, type KubeClient } from '../kube/client.ts';
import { CutWatch, followWatch, SilentWatch, type WatchEvent } from '../kube/watch-stream.ts';
import { pause, retryDelayMs, Transient } from '../node/http.ts';
import type { Access } from './access.ts';
import { objectKey, pluralTitle } from './kinds/kind.ts';
import { currentVersion, keysIn, type ListTarget, listInto, pathOf } from './listing.ts';
import type { ObjectStore } from './object-store.ts';

const MAX_RETRY_MS = 10_000;
/** The API server sends a bookmark 2 s before a watch ends, so a much shorter watch would get none. */
const MIN_WATCH_SECONDS = 4;
const MAX_WATCH_SECONDS = 60;
/** A CRD that is installed while the watcher runs is found within this time. */
const MAX_IDLE_MS = 15_000;
/** An informer has one interval, within these bounds, to resume a broken watch before it counts as blind. */
const MIN_GRACE_MS = 5000;
const MAX_GRACE_MS = 15_000;
/** An API server that fails this often in a row may have been down, and may come back restored from a backup. */
const FAILURES_OF_AN_OUTAGE = 4;
/** Watches that are always cut before they say anything prove nothing, so they are trusted for only this long. */
const MAX_UNHEARD_MS = 180_000;

interface InformerOptions extends ListTarget {
  client: KubeClient;
  store: ObjectStore;
  access: Access;
  intervalMs: number;
  signal: AbortSignal;
  onChange(): void;
  onLiveChange(): void;
  onError(message: string): void;
}

/**
 * Keeps a store's objects in one target equal to the cluster's, and knows when it cannot be sure of that. It resumes a
 * broken watch from the last version that it saw, and lists again only if that version has expired or is in doubt.
 */
export class Informer {
  readonly #options: InformerOptions;
  readonly #watchSeconds: number;
  readonly #graceMs: number;
  /** Where RBAC allows only some namespaces, an informer for each of them does this one's work. */
  #parts: Informer[] = [];
  #isLive = false;
  #hasBeenLive = false;
  #graceTimer: NodeJS.Timeout | undefined;
  /** The next watch starts here. Without a position, the informer must list first. */
  #position: { path: string; version: string } | undefined;
  /** This is the last time that the API server showed the position to be current. */
  #heardAt = 0;
  #wasSilent = false;
  #failures = 0;
  /** This leaves out throttling and cut connections, which show that the API server is up. */
  #serverFailures = 0;

  constructor(options: InformerOptions) {
    const { intervalMs } = options;
    this.#options = options;
    this.#watchSeconds = Math.min(MAX_WATCH_SECONDS, Math.max(MIN_WATCH_SECONDS, Math.round(intervalMs / 1000)));
    this.#graceMs = Math.min(MAX_GRACE_MS, Math.max(MIN_GRACE_MS, intervalMs));
  }

  /** Says whether the objects are current enough for the watcher to vouch for them. */
  get live(): boolean {
    if (this.#hasBeenLive && this.#options.kind.mayLag) return true;
    return this.#parts.length > 0 ? this.#parts.every(({ live }) => live) : this.#isLive;
  }

  async run(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted && this.#parts.length === 0) {
      try {
        await (this.#position ? this.#watch(this.#position) : this.#list());
      } catch (error) {
        if (!signal.aborted) await this.#recoverFrom(error);
      }
    }
    this.#endGrace();
    await Promise.all(this.#parts.map((part) => part.run()));
  }

  async #recoverFrom(error: unknown): Promise<void> {
    const { kind, signal, onError } = this.#options;
    this.#startGrace();
    if (error instanceof SilentWatch) this.#setLive(false);
    const isServerUp = error instanceof CutWatch || (error instanceof Transient && error.isThrottled);
    if (!isServerUp) this.#serverFailures++;
    if (this.#isPositionLost(error)) this.#position = undefined;
    if (error instanceof SilentWatch) this.#wasSilent = true;

    this.#failures++;
    const isRoutine = this.#failures === 1 && hasStatus(error, 410);
    if (isRoutine) return;
    onError(`cannot watch ${pluralTitle(kind)}: ${messageOf(error)}`);
    await pause(retryDelayMs(error, this.#failures, MAX_RETRY_MS), signal);
  }

  #isPositionLost(error: unknown): boolean {
    // These say that the version has expired, that the CRD is gone, or that the version lies in the future.
    if (hasStatus(error, 410, 404, 504)) return true;
    if (error instanceof SilentWatch && this.#wasSilent) return true;
    return this.#serverFailures >= FAILURES_OF_AN_OUTAGE;
  }

  /** The informer stays live for a while, so that a passing fault does not make a healthy cluster fail over. */
  #startGrace(): void {
    this.#graceTimer ??= setTimeout(() => this.#setLive(false), this.#graceMs);
  }

  #endGrace(): void {
    clearTimeout(this.#graceTimer);
    this.#graceTimer = undefined;
  }

  #setLive(isLive: boolean): void {
    this.#endGrace();
    if (isLive) {
      this.#hasBeenLive = true;
      this.#failures = 0;
      this.#serverFailures = 0;
    }
    if (isLive === this.#isLive) return;
    this.#isLive = isLive;
    this.#options.onLiveChange();
  }

  async #list(): Promise<void> {
    const { client, store, access, kind, namespace, onChange } = this.#options;
    const target = { kind, namespace };
    const path = await this.#findPath();
    if (!path) {
      const deleted = keysIn(store, target).filter((key) => store.delete(kind, key));
      if (deleted.length > 0) onChange();
      return this.#idle();
    }
    this.#startGrace();
    // Each page shows that the informer can still see. The store loses no object until the last one.
    const onProgress = (): void => void this.#graceTimer?.refresh();
    try {
      this.#position = { path, version: await listInto(client, store, { ...target, path, onProgress }) };
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      const narrower = await access.insteadOf(target, error as Error, client, store);
      this.#parts = narrower.map((part) => new Informer({ ...this.#options, ...part }));
      return narrower.length > 0 ? this.#setLive(false) : this.#idle();
    }
    access.noteListed(target);
    this.#noteHeard();
    onChange();
  }

  async #findPath(): Promise<string | undefined> {
    const { client, store, kind } = this.#options;
    const path = await pathOf(client, this.#options);
    if (path || store.of(kind).size === 0) return path;
    // An API server that is starting may not know its CRDs yet.
    (await client.open('/readyz')).resume();
    return pathOf(client, this.#options);
  }

  /** There is nothing to watch, until a CRD is installed or a right is granted. */
  async #idle(): Promise<void> {
    this.#setLive(true);
    await pause(Math.min(this.#watchSeconds * 1000, MAX_IDLE_MS), this.#options.signal);
  }

  async #watch(position: { path: string; version: string }): Promise<void> {
    const startedAt = performance.now();
    if (startedAt - this.#heardAt > MAX_UNHEARD_MS) {
      this.#position = undefined;
      return;
    }
    const lastedFullTime = await followWatch(this.#options.client, {
      ...position,
      seconds: this.#watchSeconds,
      onEstablished: () => this.#setLive(true),
      onEvent: (event) => {
        position.version = event.object.metadata.resourceVersion ?? position.version;
        this.#noteHeard();
        this.#apply(event);
      },
    });
    this.#startGrace();
    if (lastedFullTime && this.#heardAt < startedAt) await this.#checkHistory(position.path, position.version);
  }

  /** An API server that has gone back in time accepts a watch from a version that it has not reached, and stays quiet. */
  async #checkHistory(path: string, version: string): Promise<void> {
    const hasGoneBack = Number(await currentVersion(this.#options.client, path)) < Number(version);
    if (hasGoneBack) this.#position = undefined;
    else this.#noteHeard();
  }

  #noteHeard(): void {
    this.#heardAt = performance.now();
    this.#wasSilent = false;
  }

  #apply({ type, object }: WatchEvent): void {
    const { store, kind, onChange } = this.#options;
    if (type === 'BOOKMARK') return;
    const hasChanged = type === 'DELETED' ? store.delete(kind, objectKey(kind, object)) : store.set(kind, object);
    if (hasChanged) onChange();
  }
}
