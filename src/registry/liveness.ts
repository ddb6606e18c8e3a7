import type { State } from './state.ts';

const INTERVALS_UNTIL_STALE = 3;
const MIN_TICK_MS = 1000;
const MAX_TICK_MS = 3_600_000;

/** Uptime is a clock that stands still while the Registry is down. A cluster's silence is measured by it. */
export function uptimeOf(state: State): number {
  return state.clock.now() - state.get('uptime').downtime;
}

/**
 * Tells when clusters have gone silent, without blaming them for the Registry's own outages. It learns of an outage in
 * two ways: an alarm that should have run did not, or a caller says that it could not get through.
 */
export class Liveness {
  readonly #state: State;
  /** The last time that the Registry is known to have run. */
  #awakeAt: number;
  /** The last time that a call is known to have got through. */
  #calledAt: number;

  constructor(state: State) {
    this.#state = state;
    this.#calledAt = Math.max(0, ...state.all('contact').map(({ at }) => at ?? 0));
    this.#awakeAt = Math.max(this.#calledAt, state.get('uptime').awakeAt);
  }

  tickDueAt(): number {
    return this.#awakeAt + this.#tickMs();
  }

  /** Each alarm calls this. It marks no cluster stale, because only a call proves that exporters could get through. */
  tick(): void {
    this.#countDowntimeSince(this.#missedTickSince());
    this.#state.update('uptime', { awakeAt: this.#awakeAt });
  }

  /** Each call starts with this. `unreachableMs` is how long its caller has failed to get through. */
  noteCall(unreachableMs: number | undefined): void {
    const now = this.#state.clock.now();
    // One caller's trouble is no outage for as long as others were getting through.
    const cutOffSince = unreachableMs === undefined ? Infinity : Math.max(now - unreachableMs, this.#calledAt);
    this.#countDowntimeSince(Math.min(cutOffSince, this.#missedTickSince()));
    this.#calledAt = now;
  }

  markStale(): void {
    const state = this.#state;
    for (const cluster of state.all('cluster')) {
      const silenceMs = uptimeOf(state) - state.contactOf(cluster.id).uptime;
      const isSilent = silenceMs > INTERVALS_UNTIL_STALE * cluster.intervalSeconds * 1000;
      if (isSilent && !cluster.stale) state.updateCluster(cluster, { stale: true });
    }
  }

  /**
   * The alarm runs twice in each reporting interval, so any outage that could make a cluster look silent also delays
   * an alarm.
   */
  #tickMs(): number {
    const active = this.#state.all('cluster').filter(({ stale }) => !stale);
    if (active.length === 0) return Infinity;
    const shortestIntervalMs = Math.min(...active.map(({ intervalSeconds }) => intervalSeconds * 1000));
    return Math.min(MAX_TICK_MS, Math.max(MIN_TICK_MS, shortestIntervalMs / 2));
  }

  /** If an alarm is long overdue, the Registry has been down since it last ran. Otherwise this gives Infinity. */
  #missedTickSince(): number {
    const toleranceMs = Math.max(MIN_TICK_MS, this.#tickMs() / 2);
    return this.#state.clock.now() > this.tickDueAt() + toleranceMs ? this.#awakeAt : Infinity;
  }

  #countDowntimeSince(time: number): void {
    const state = this.#state;
    const now = state.clock.now();
    const { downtime, countedUntil } = state.get('uptime');
    const uncountedMs = now - Math.max(time, countedUntil);
    if (uncountedMs > 0) state.update('uptime', { downtime: downtime + uncountedMs, countedUntil: now, awakeAt: now });
    this.#awakeAt = now;
  }
}
