import type { Platform } from './platform.ts';

/** Changes that come within this time of each other share a checkpoint. */
const MIN_DELAY_MS = 1000;
/** An alarm that is this late is taken to be lost, and set again. */
const LOST_AFTER_MS = 60_000;

/** The Durable Object's one alarm. It is only ever brought forward, so that steady traffic cannot put it off. */
export class Alarm {
  readonly #platform: Platform;
  /** This is Infinity when no alarm is set, and undefined until the platform has been asked. */
  #setFor: number | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  noteRung(): void {
    this.#setFor = Infinity;
  }

  /** Gives true if an alarm that was set had to be replaced. */
  async ringBy(dueAt: number): Promise<boolean> {
    // The alarm outlives the Registry's memory, so one may be set already.
    const stored = this.#setFor ?? (await this.#platform.getAlarm());
    this.#setFor ??= stored ?? Infinity;
    const now = this.#platform.clock.now();
    const time = Math.ceil(Math.max(dueAt, now + MIN_DELAY_MS));
    if (this.#setFor <= time && now < this.#setFor + LOST_AFTER_MS) return false;
    const isReplacing = this.#setFor < Infinity && time < Infinity;
    this.#setFor = time;
    if (time < Infinity) await this.#platform.setAlarm(time);
    return isReplacing;
  }
}
