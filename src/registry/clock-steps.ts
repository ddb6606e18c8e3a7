// A clock can be set back, or be put right after it was ahead. Every time that the Registry has stored is then in the
// future, and whatever waits for one would stand still until the clock had caught up.

import { CLOCK_STEP_MS } from '../base/time.ts';
import { type DrainTerms, datasetsIn } from '../snapshot/catalog.ts';
import { rewindEvents } from './store/event-table.ts';
import { referencedKeys, type State } from './store/state.ts';

/** Notices when the clock has gone back, and then moves the stored times back with it. */
export class ClockWatch {
  #latestAt: number | undefined;

  /** Gives true if the clock had gone back. */
  check(state: State): boolean {
    const now = state.clock.now();
    const latestAt = this.#latestAt ?? latestStoredTime(state);
    const hasGoneBack = latestAt - now > CLOCK_STEP_MS;
    if (hasGoneBack) state.transaction(() => rewind(state, latestAt - now));
    this.#latestAt = hasGoneBack ? now : Math.max(latestAt, now);
    return hasGoneBack;
  }
}

function latestStoredTime(state: State): number {
  const { awakeAt, calledAt } = state.get('uptime');
  const reports = state.all('contact').map(({ at }) => at ?? 0);
  return Math.max(awakeAt, calledAt, state.get('meta').madeAt, state.get('budget').debtAt, ...reports);
}

function rewind(state: State, ms: number): void {
  const now = state.clock.now();
  // Moving a time that is already in the past would lose what it says, so only those in the future move.
  const back = <Time extends number | null | undefined>(time: Time): Time =>
    typeof time === 'number' && time > now ? ((time - ms) as Time) : time;

  // Uptime is the clock less the downtime, so this lets it run on from where it was.
  const { downtime } = state.get('uptime');
  state.update('uptime', { downtime: downtime - ms, awakeAt: now, calledAt: now, countedUntil: now });
  state.update('publishing', { notBefore: 0, behindSince: back(state.get('publishing').behindSince) });
  state.update('budget', { debtAt: Math.min(now, state.get('budget').debtAt) });
  const { pausedUntil, sweep } = state.get('collection');
  state.update('collection', { notBefore: 0, pausedUntil: back(pausedUntil), sweep: sweep && { ...sweep, at: now } });
  for (const due of state.all('collectionDue')) {
    state.put('collectionDue', due.owner, { ...due, at: back(due.at) });
    // The step can hide that the Registry is an old copy, whose unused blobs have been deleted from KV since.
    state.blobs.doubtKv(due.owner, referencedKeys(state, due.owner));
  }
  state.blobs.limitGrace();
  if (state.find('restore')) state.update('restore', { calledAt: now });
  state.update('meta', { fleetChangedAt: back(state.get('meta').fleetChangedAt) });
  rewindEvents(state.platform, ms);

  const rewound = <Terms extends DrainTerms>(terms: Terms): Terms => ({ ...terms, until: back(terms.until) });
  for (const cluster of state.all('cluster')) {
    const { id, drainTerms, drainedNames } = cluster;
    state.updateCluster(cluster, {
      drainTerms: drainTerms && rewound(drainTerms),
      drainedNames: drainedNames?.map(rewound),
    });
    const { at, changedAt, heldAt, adoptUntil, lease } = state.contactOf(id);
    state.updateContact(id, {
      at: back(at),
      changedAt: back(changedAt),
      heldAt: back(heldAt),
      adoptUntil: back(adoptUntil),
      lease: lease && { ...lease, until: back(lease.until), renewedAt: back(lease.renewedAt) },
      deniedAt: undefined,
      refusalEvent: undefined,
    });
  }
  for (const { dataset, stored } of datasetsIn(state.catalog())) {
    const checkpoints = stored.checkpoints.map((checkpoint) => ({ ...checkpoint, at: back(checkpoint.at) }));
    state.setCheckpoints(dataset, checkpoints);
  }
  // The new version of the catalog has the new time, which shows after a restart that this has been done.
  state.publishAtOnce();
}
