import { createInterface } from 'node:readline';
import { messageOf } from '../../base/errors.ts';
import { pause, retryDelayMs, Transient } from '../../node/http.ts';
import { type Kind, type KubeObject, objectKey, pluralTitle } from '../kinds/kind.ts';
import type { ObjectStore } from '../object-store.ts';
import { hasStatus, type KubeClient, KubeError } from './client.ts';
import { listInto, pathOf } from './list.ts';

const MAX_RETRY_MS = 10_000;
/** A watch that is accepted may still be ended at once with 410. */
const PROBATION_MS = 100;

export interface InformerOptions {
  client: KubeClient;
  store: ObjectStore;
  kind: Kind;
  intervalMs: number;
  signal: AbortSignal;
  /** The objects, or `live`, have changed. */
  onChange(): void;
  onError(message: string): void;
}

interface WatchEvent {
  type: string;
  object: KubeObject & { code?: number; message?: string };
}

/** Keeps a store's objects of one kind equal to the cluster's, and knows when it cannot be sure of that. */
export class Informer {
  live = false;
  readonly #options: InformerOptions;
  /**
   * The API server ends each watch after this long. One that stays silent for longer is dead: bookmarks alone come
   * only once a minute, and are not promised.
   */
  readonly #watchSeconds: number;
  #path: string | undefined;
  #version: string | undefined;

  constructor(options: InformerOptions) {
    this.#options = options;
    this.#watchSeconds = Math.min(60, Math.max(1, Math.round(options.intervalMs / 1000)));
  }

  async run(): Promise<void> {
    const { signal, kind, onError } = this.#options;
    for (let failures = 0; !signal.aborted; ) {
      try {
        if (this.#version === undefined) await this.#list();
        await (this.#path ? this.#watch(this.#path) : this.#awaitCrd());
        failures = 0;
      } catch (error) {
        this.#setLive(false);
        if (signal.aborted) return;
        // The API server may come back with its history cut, or restored from a backup: only a list is sure.
        this.#version = undefined;
        if (hasStatus(error, 410) && failures++ === 0) continue;
        onError(`cannot watch ${pluralTitle(kind)}: ${messageOf(error)}`);
        await pause(retryDelayMs(error, ++failures, MAX_RETRY_MS), signal);
      }
    }
  }

  #setLive(live: boolean): void {
    if (live === this.live) return;
    this.live = live;
    this.#options.onChange();
  }

  async #list(): Promise<void> {
    const { client, store, kind } = this.#options;
    let path = await pathOf(client, kind);
    if (!path && store.of(kind).size > 0) {
      // An API server that is starting may not know its CRDs yet.
      (await client.open('/readyz')).resume();
      path = await pathOf(client, kind);
    }
    this.#path = path;
    if (!path) {
      for (const key of [...store.of(kind).keys()]) store.delete(kind, key);
      return;
    }
    this.#setLive(false);
    this.#version = await listInto(client, store, { kind, path });
  }

  async #awaitCrd(): Promise<void> {
    this.#setLive(true);
    await pause(this.#watchSeconds * 1000, this.#options.signal);
  }

  async #watch(path: string): Promise<void> {
    const timeoutSeconds = String(this.#watchSeconds);
    const query = new URLSearchParams({
      watch: '1',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#version ?? '',
      timeoutSeconds,
    });
    const startedAt = Date.now();
    const response = await this.#options.client.open(`${path}?${query}`, {
      silenceMs: this.#watchSeconds * 1500 + 1000,
    });
    const probation = setTimeout(() => this.#setLive(true), PROBATION_MS);
    try {
      for await (const line of createInterface({ input: response })) {
        if (line) this.#handle(JSON.parse(line) as WatchEvent);
      }
    } catch (error) {
      throw error instanceof KubeError ? error : new Transient('the connection broke or went silent');
    } finally {
      clearTimeout(probation);
      if (!response.complete) response.destroy();
    }
    // A proxy that hangs up at once must not be hammered, nor be taken for a live watch.
    if (Date.now() - startedAt < PROBATION_MS) throw new Transient('the watch ended as soon as it began');
  }

  #handle({ type, object }: WatchEvent): void {
    const { store, kind, onChange } = this.#options;
    if (type === 'ERROR') throw new KubeError(object.code ?? 500, object.message ?? 'the watch failed');
    this.#version = object.metadata.resourceVersion;
    if (type === 'BOOKMARK') return;
    if (type === 'DELETED' ? store.delete(kind, objectKey(kind, object)) : store.set(kind, object)) onChange();
  }
}
