/** Polls may use half of what one Durable Object can take, which leaves the rest for pushes and shard reads. */
const COMFORTABLE_POLLS_PER_SECOND = 500;
const WINDOW_MS = 5000;
const MAX_POLL_AFTER_MS = 60_000;

/** Tells isolates to poll less when there are so many that they would crowd out the writes. */
export class PollPacer {
  #windowStart = 0;
  #polls = 0;
  /** How many times longer than usual isolates should wait between polls. */
  #stretch = 1;

  /** Gives the least time until a caller's next poll, or 0 while the load is comfortable. */
  advise(isPoll: boolean, now: number, freshnessSeconds: number): number {
    if (now - this.#windowStart >= WINDOW_MS) {
      const load = (this.#polls * 1000) / (now - this.#windowStart) / COMFORTABLE_POLLS_PER_SECOND;
      this.#stretch = Math.min(Math.max(1, this.#stretch * load), MAX_POLL_AFTER_MS / 1000);
      this.#windowStart = now;
      this.#polls = 0;
    }
    if (isPoll) this.#polls++;
    return this.#stretch > 1 ? Math.min(MAX_POLL_AFTER_MS, Math.round(this.#stretch * freshnessSeconds * 1000)) : 0;
  }
}
