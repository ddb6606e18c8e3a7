import type { Cluster } from '../snapshot/catalog.ts';
import type { State } from './state.ts';

const INTERVALS_UNTIL_STALE = 3;
const MIN_TICK_MS = 1000;
const MAX_TICK_MS = 3_600_000;

/** Time that stands still while the Registry is down. A cluster's silence is measured in it. */
export function uptimeOf(state: State): number {
  return state.clock.now() - state.get('uptime').downtime;
}

/**
 * Tells when clusters have gone silent, without blaming them for the Registry's own outages. It learns of those in
 * two ways: an alarm that should have run did not, or a caller says that it could not get through.
 */
export class Liveness {
  readonly #state: State;
  #awakeAt: number;
  #calledAt: number;

  constructor(state: State) {
    this.#state = state;
    this.#calledAt = Math.max(0, ...state.all('contact').map(({ at }) => at ?? 0));
    this.#awakeAt = Math.max(this.#calledAt, state.get('uptime').awakeAt);
  }

  /** An outage long enough to swallow two reports always swallows a tick. */
  #tickMs(): number {
    const intervals = this.#state
      .all('cluster')
      .flatMap(({ stale, intervalSeconds }) => (stale ? [] : intervalSeconds));
    return intervals.length === 0
      ? Infinity
      : Math.min(MAX_TICK_MS, Math.max(MIN_TICK_MS, Math.min(...intervals) * 500));
  }

  tickDueAt(): number {
    return this.#awakeAt + this.#tickMs();
  }

  /** On each alarm. It marks no cluster stale: only a call proves that exporters could have got through. */
  tick(): void {
    this.#wake(Infinity);
    this.#state.update('uptime', { awakeAt: this.#awakeAt });
  }

  /** At the start of each call. */
  noteCall(unreachableMs: number | undefined): void {
    const now = this.#state.clock.now();
    this.#wake(unreachableMs === undefined ? Infinity : Math.max(now - unreachableMs, this.#calledAt));
    this.#calledAt = now;
  }

  markStale(): void {
    const state = this.#state;
    const uptime = uptimeOf(state);
    const isSilent = ({ id, intervalSeconds }: Cluster): boolean =>
      uptime - state.contactOf(id).uptime > INTERVALS_UNTIL_STALE * intervalSeconds * 1000;
    for (const cluster of state.all('cluster')) {
      if (!cluster.stale && isSilent(cluster)) state.updateCluster(cluster, { stale: true });
    }
  }

  #wake(reportedDownSince: number): void {
    const state = this.#state;
    const now = state.clock.now();
    const tick = this.#tickMs();
    const missedTick = now - this.#awakeAt > tick + Math.max(MIN_TICK_MS, tick / 2);
    const { downtime, countedUntil } = state.get('uptime');
    const downSince = Math.max(countedUntil, Math.min(reportedDownSince, missedTick ? this.#awakeAt : Infinity));
    if (downSince < now)
      state.update('uptime', { downtime: downtime + now - downSince, countedUntil: now, awakeAt: now });
    this.#awakeAt = now;
  }
}
