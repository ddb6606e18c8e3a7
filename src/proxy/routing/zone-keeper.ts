import { backoffMs, systemClock } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import type { WorkerLink } from '../source.ts';
import { Zones } from './zones.ts';

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 4000;
const TICK_MS = 250;

/** Learns kubedoh's zones from the Worker, and follows their changes. Its polls also notice a Worker that is back. */
export class ZoneKeeper {
  zones: Zones | undefined;
  /** Whether the Worker has upstreams. */
  forwards = false;
  /** This says why the latest attempt failed. */
  failure = 'the Worker has not answered yet';
  readonly listeners: (() => void)[] = [];
  readonly #link: WorkerLink;
  readonly #timer: NodeJS.Timeout;
  #poll: Promise<void> | undefined;
  #polledAt = -Infinity;
  #failures = 0;
  #retryMs = FIRST_RETRY_MS;

  constructor(link: WorkerLink, intervalMs: number) {
    this.#link = link;
    this.#timer = setInterval(() => this.refresh(this.#isWell ? intervalMs : this.#retryMs), TICK_MS).unref();
    void this.refresh(0);
  }

  get isAtFirstAttempt(): boolean {
    return this.#polledAt === -Infinity;
  }

  get #isWell(): boolean {
    return this.#failures === 0 && this.#link.state === 'up';
  }

  /** Asks the Worker again, unless it was asked within `maxAgeMs`. It never rejects. */
  async refresh(maxAgeMs: number): Promise<void> {
    if (performance.now() - this.#polledAt < maxAgeMs) return;
    this.#poll ??= this.#learn().finally(() => {
      this.#polledAt = performance.now();
      this.#poll = undefined;
    });
    await this.#poll;
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #learn(): Promise<void> {
    try {
      const info = await this.#link.clientInfo();
      const zones = new Zones(info);
      this.forwards = info.forwards;
      this.#failures = 0;
      this.#retryMs = FIRST_RETRY_MS;
      if (zones.fingerprint === this.zones?.fingerprint) return;
      this.zones = zones;
      for (const listener of this.listeners) listener();
    } catch (error) {
      this.failure = messageOf(error);
      this.#retryMs = backoffMs(systemClock, ++this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    }
  }
}
