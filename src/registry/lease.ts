import { Problem } from '../api/problem.ts';
import type { Report } from '../api/push.ts';
import type { Contact } from './documents.ts';
import type { State } from './state.ts';

/** A lease lasts two intervals and a cluster goes stale after three, so a standby takes over in time. */
const LEASE_INTERVALS = 2;

/** Gives the lease as it stands after a report. A one-shot push names no holder, and neither needs nor takes it. */
export function renewedLease(state: State, id: string, report: Report, takeOver: boolean): Contact['lease'] {
  const { lease } = state.contactOf(id);
  const { holder, intervalSeconds } = report;
  const now = state.clock.now();
  if (holder === undefined) return lease;
  if (lease && lease.holder !== holder && now < lease.until && !takeOver) {
    throw new Problem('lease-held', `the watcher ${lease.holder} holds the lease of ${id}`);
  }
  return { holder, until: now + LEASE_INTERVALS * intervalSeconds * 1000 };
}

export function releaseLease(state: State, { cluster, holder }: { cluster: string; holder: string }): null {
  if (state.contactOf(cluster).lease?.holder === holder) state.updateContact(cluster, { lease: undefined });
  return null;
}
