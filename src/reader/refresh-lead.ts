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
export class RefreshLead {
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
