import { Problem } from '../api/problem.ts';
import type { LeaseRequest, Report } from '../api/push.ts';
import type { Contact } from './documents.ts';
import type { State } from './state.ts';

/** A lease lasts two intervals and a cluster goes stale after three, so a standby takes over in time. */
const LEASE_INTERVALS = 2;
/**
 * A watcher with a change to push may claim the lease of an owner that has been silent for this long. It is more than
 * the default interval, at which a live owner therefore never loses its lease.
 */
const CLAIM_AFTER_MS = 17_000;

type LeaseReport = Report & Pick<LeaseRequest, 'claim'>;

function isFree(
  { until, renewedAt = Infinity }: NonNullable<Contact['lease']>,
  report: LeaseReport,
  now: number,
): boolean {
  if (now >= until) return true;
  return report.claim === true && now >= renewedAt + CLAIM_AFTER_MS;
}

/** Gives the lease as it stands after a report. A one-shot push names no holder, and neither needs nor takes it. */
export function renewedLease(state: State, id: string, report: LeaseReport, takeOver: boolean): Contact['lease'] {
  const { lease } = state.contactOf(id);
  const { holder, intervalSeconds } = report;
  const now = state.clock.now();
  if (holder === undefined) return lease;
  if (lease && lease.holder !== holder && !takeOver && !isFree(lease, report, now)) {
    throw new Problem('lease-held', `the watcher ${lease.holder} holds the lease of ${id}`);
  }
  return { holder, until: now + LEASE_INTERVALS * intervalSeconds * 1000, renewedAt: now };
}

export function releaseLease(state: State, { cluster, holder }: { cluster: string; holder: string }): void {
  if (state.contactOf(cluster).lease?.holder === holder) state.updateContact(cluster, { lease: undefined });
}
