// What one probe's outcomes add up to.
//
//   unknown ──a pass──▶ up ──three failures──▶ down ──10 s of passes──▶ up
//
// A probe that has never answered stays unknown, however often it fails.

import type { Outcome } from './dial.ts';

export const FAILURES_UNTIL_DOWN = 3;
/** A probe must pass for longer each time that it goes down again soon after it has come back. */
const RETURN_AFTER_MS = [10_000, 20_000, 40_000, 60_000];
const FLAP_WINDOW_MS = 10 * 60_000;
/** Timers are not exact, so passes that span a little less than the full time count too. */
const SLACK_MS = 100;

export interface Failing {
  since: number;
  cause: string;
}

export class History {
  state: 'unknown' | 'up' | 'down' = 'unknown';
  hasAnswered = false;
  /** This counts the failures since the last pass. */
  failures = 0;
  /** This is set from the first of some failures until the probe is up again. */
  failing: Failing | undefined;
  passedAt = -Infinity;
  badCertificate: string | undefined;
  #passingSince: number | undefined;
  #returnedAt = -Infinity;
  #flaps = 0;
  #blanks = 0;

  /** Goes on from what was saved of a probe that has answered. */
  restore(down: Failing | undefined): void {
    this.hasAnswered = true;
    this.failing = down;
    if (down) this.state = 'down';
  }

  /** Whether it has begun to fail, and the next tries will show if it is down. */
  get isInDoubt(): boolean {
    return this.state !== 'down' && this.failures > 0 && this.failures < FAILURES_UNTIL_DOWN;
  }

  get isUnanswered(): boolean {
    return !this.hasAnswered && this.failures >= FAILURES_UNTIL_DOWN;
  }

  note(outcome: Outcome, startedAt: number): void {
    this.#blanks = outcome ? 0 : this.#blanks + 1;
    if (outcome?.passed) this.#notePass(outcome.badCertificate, startedAt);
    else if (outcome) this.#noteFailure(outcome.cause, startedAt);
    else if (this.#blanks >= FAILURES_UNTIL_DOWN) this.#forget();
  }

  #notePass(badCertificate: string | undefined, at: number): void {
    this.hasAnswered = true;
    this.failures = 0;
    this.passedAt = at;
    this.badCertificate = badCertificate;
    this.#passingSince = Math.min(this.#passingSince ?? at, at);
    if (this.state === 'down') {
      if (at - this.#passingSince < (RETURN_AFTER_MS[this.#flaps] as number) - SLACK_MS) return;
      this.#returnedAt = at;
    }
    this.state = 'up';
    this.failing = undefined;
  }

  #noteFailure(cause: string, at: number): void {
    this.failures++;
    this.#passingSince = undefined;
    this.failing ??= { since: at, cause };
    if (this.state === 'down' || !this.hasAnswered || this.failures < FAILURES_UNTIL_DOWN) return;
    this.state = 'down';
    this.#flaps = at - this.#returnedAt < FLAP_WINDOW_MS ? Math.min(this.#flaps + 1, RETURN_AFTER_MS.length - 1) : 0;
  }

  /** A probe that cannot be run must not overrule the fleet with what it saw long ago. */
  #forget(): void {
    this.state = 'unknown';
    this.failures = 0;
    this.failing = undefined;
  }
}
