import type { RegistryCall } from '../api/registry.ts';
import { exactDuration, formatDuration } from '../base/time.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import { recordConditionsIfQuick } from './index/condition-changes.ts';
import { recordObserved } from './store/events.ts';
import type { State } from './store/state.ts';

const INTERVALS_UNTIL_STALE = 3;
const MIN_TICK_MS = 1000;
const MAX_TICK_MS = 3_600_000;

/** Uptime is a clock that stands still while the Registry is down. A cluster's silence is measured by it. */
export function uptimeOf(state: State): number {
  return state.clock.now() - state.get('uptime').downtime;
}

function staleAtUptime(state: State, { id, intervalSeconds }: Cluster): number {
  return state.contactOf(id).uptime + INTERVALS_UNTIL_STALE * intervalSeconds * 1000;
}

/** What liveness needs to know of all the clusters. */
interface Survey {
  lastReportAt: number;
  /** These two are of the clusters that are not stale yet, and are Infinity if there are none. */
  shortestIntervalMs: number;
  firstStaleAtUptime: number;
}

function surveyOf(state: State): Survey {
  const survey = { lastReportAt: 0, shortestIntervalMs: Infinity, firstStaleAtUptime: Infinity };
  for (const { at } of state.all('contact')) survey.lastReportAt = Math.max(survey.lastReportAt, at ?? 0);
  for (const cluster of state.all('cluster')) {
    if (cluster.stale) continue;
    survey.shortestIntervalMs = Math.min(survey.shortestIntervalMs, cluster.intervalSeconds * 1000);
    survey.firstStaleAtUptime = Math.min(survey.firstStaleAtUptime, staleAtUptime(state, cluster));
  }
  return survey;
}

/**
 * Tells when clusters have gone silent, without blaming them for the Registry's own outages. It learns of an outage in
 * two ways: an alarm that should have run did not, or a caller says that it could not get through.
 */
export class Liveness {
  readonly #state: State;
  /** When the last call came. This is more exact than what is stored, but it may be forgotten at any moment. */
  #calledAt = 0;
  #surveyed: { writes: number; survey: Survey } | undefined;

  constructor(state: State) {
    this.#state = state;
  }

  /** This comes from stored times alone, so that losing the Registry's memory neither moves a tick nor hides one. */
  tickDueAt(): number {
    return this.#lastRanAt() + this.#tickMs();
  }

  /**
   * Each alarm starts with this, and ends with the function that it gives. A slow KV can make an alarm outlast its tick,
   * so a timer ticks in its place meanwhile.
   */
  beginAlarm(): () => void {
    const { clock } = this.#state;
    const tickIfDue = (): void => {
      if (clock.now() >= this.tickDueAt()) this.#tick();
      stopTimer = clock.after(MIN_TICK_MS / 2, tickIfDue);
    };
    this.#tick();
    let stopTimer = clock.after(MIN_TICK_MS / 2, tickIfDue);
    return () => stopTimer();
  }

  /** A tick marks no cluster stale, because only a call proves that exporters could get through. */
  #tick(): void {
    this.#state.transaction(() => {
      this.#countDowntimeSince(this.#missedTickSince());
      this.#state.update('uptime', { awakeAt: this.#state.clock.now() });
    });
  }

  beginCall(call: RegistryCall): void {
    this.#countDowntimeSince(Math.min(this.#cutOffSince(call), this.#missedTickSince()));
    this.#calledAt = this.#state.clock.now();
  }

  /** Each call ends with this. Storing every call's time would cost a row each, so one is stored for each tick. */
  endCall(): void {
    const now = this.#state.clock.now();
    if (now >= this.#lastStoredCallAt() + this.#tickMs()) this.#state.update('uptime', { awakeAt: now, calledAt: now });
  }

  /** Whether the next call will mark a cluster stale. */
  get isAnyOverdue(): boolean {
    return uptimeOf(this.#state) > this.#survey().firstStaleAtUptime;
  }

  /** Only a call proves a silence, and it may come much later. Each event bears the time at which the silence began to count. */
  markStale(): void {
    const state = this.#state;
    if (!this.isAnyOverdue) return;
    const overdue = state
      .all('cluster')
      .map((cluster) => ({ cluster, overdueMs: uptimeOf(state) - staleAtUptime(state, cluster) }))
      .filter(({ cluster, overdueMs }) => overdueMs > 0 && !cluster.stale)
      .sort((a, b) => b.overdueMs - a.overdueMs);
    for (const { cluster, overdueMs } of overdue) {
      state.transaction(() => {
        state.journal.time = state.clock.now() - overdueMs;
        state.updateCluster(cluster, { stale: true });
        const intervalMs = cluster.intervalSeconds * 1000;
        const message = `no report for ${formatDuration(INTERVALS_UNTIL_STALE * intervalMs)}, with one promised every ${exactDuration(intervalMs)}`;
        recordObserved(state, { type: 'cluster.stale', cluster: cluster.id, message });
        if (cluster === overdue.at(-1)?.cluster) recordConditionsIfQuick(state);
      });
    }
  }

  /** Most calls write nothing, and those need not look at every cluster again. */
  #survey(): Survey {
    const { writes } = this.#state;
    if (this.#surveyed?.writes !== writes) this.#surveyed = { writes, survey: surveyOf(this.#state) };
    return this.#surveyed.survey;
  }

  #lastStoredCallAt(): number {
    return Math.max(this.#survey().lastReportAt, this.#state.get('uptime').calledAt);
  }

  #lastRanAt(): number {
    return Math.max(this.#state.get('uptime').awakeAt, this.#lastStoredCallAt());
  }

  /**
   * The alarm runs twice in each reporting interval, so any outage that could make a cluster look silent also delays
   * an alarm.
   */
  #tickMs(): number {
    const { shortestIntervalMs } = this.#survey();
    if (shortestIntervalMs === Infinity) return Infinity;
    return Math.min(MAX_TICK_MS, Math.max(MIN_TICK_MS, shortestIntervalMs / 2));
  }

  /** If a caller's failures show that nothing could get through, this gives since when. Otherwise it gives Infinity. */
  #cutOffSince({ unreachableMs, lastFailureAgoMs = 0 }: RegistryCall): number {
    const now = this.#state.clock.now();
    const lastCallAt = Math.max(this.#calledAt, this.#lastStoredCallAt());
    // One caller's trouble is no outage for as long as others were getting through.
    if (unreachableMs === undefined || lastCallAt > now - lastFailureAgoMs) return Infinity;
    return Math.max(now - unreachableMs, lastCallAt);
  }

  /** If an alarm is long overdue, the Registry has been down since it last ran. Otherwise this gives Infinity. */
  #missedTickSince(): number {
    const toleranceMs = Math.max(MIN_TICK_MS, this.#tickMs() / 2);
    return this.#state.clock.now() > this.tickDueAt() + toleranceMs ? this.#lastRanAt() : Infinity;
  }

  #countDowntimeSince(time: number): void {
    const state = this.#state;
    const now = state.clock.now();
    const { downtime, countedUntil } = state.get('uptime');
    const uncountedMs = now - Math.max(time, countedUntil);
    if (uncountedMs > 0) state.update('uptime', { downtime: downtime + uncountedMs, countedUntil: now, awakeAt: now });
  }
}
