import { DAY_MS } from '../../base/time.ts';
import { kvBudget } from '../../config/resolver.ts';
import type { State } from '../store/state.ts';

/** This share of `kvWritesPerDay` may be spent at once. */
const BURST_SHARE = 0.25;
/** This share is spread evenly over the day. */
const STEADY_SHARE = 0.65;
/** Only the catalog may use this share. */
const RESERVE_SHARE = 0.05;

function limitOf(state: State): number {
  return kvBudget(state.get('config'), state.platform.kvHasNoQuota);
}

function writesPerMs(state: State): number {
  return (limitOf(state) * STEADY_SHARE) / DAY_MS;
}

export function spentToday(state: State): number {
  const { day, spent } = state.get('budget');
  return day === Math.floor(state.clock.now() / DAY_MS) ? spent : 0;
}

/** How many writes are left today. Blobs leave a reserve, so that a revoked token can still reach KV. */
export function writesLeft(state: State, use: 'blobs' | 'catalog'): number {
  const reserve = use === 'blobs' ? Math.ceil(limitOf(state) * RESERVE_SHARE) : 0;
  return Math.max(0, limitOf(state) - reserve - spentToday(state));
}

/** Gives 0 while writes are left, and otherwise midnight UTC, when the budget starts again. */
export function writableAt(state: State, use: 'blobs' | 'catalog'): number {
  return writesLeft(state, use) > 0 ? 0 : (Math.floor(state.clock.now() / DAY_MS) + 1) * DAY_MS;
}

/** When the next checkpoint may start, so that churn does not spend the day's writes by breakfast. */
export function pacedAt(state: State): number {
  const { debt, debtAt } = state.get('budget');
  const excess = debt - limitOf(state) * BURST_SHARE;
  return excess > 0 ? debtAt + Math.ceil(excess / writesPerMs(state)) : 0;
}

/** Writes are counted before they are made, since one that fails may have been made all the same. */
export function spend(state: State, writes: number): void {
  const now = state.clock.now();
  const { debt, debtAt } = state.get('budget');
  // The clock may have been set back during this checkpoint, before the Registry could notice.
  const repaid = Math.max(0, now - debtAt) * writesPerMs(state);
  state.update('budget', {
    day: Math.floor(now / DAY_MS),
    spent: spentToday(state) + writes,
    debt: Math.max(0, debt - repaid) + writes,
    debtAt: now,
  });
}
