// Collects the stored events that bear on some names, from all the days that are kept.

import { LRUCache } from 'lru-cache';
import { EVENT_LIFETIME_MS, firstIdAt, rowsBackFrom, timeOfId } from '../store/event-table.ts';
import type { EventType, StoredEvent } from '../store/events.ts';
import { DRAIN_EVENTS } from '../store/events.ts';
import type { State } from '../store/state.ts';

/** These change the answer for every name that a cluster offers. */
export const CLUSTER_WIDE: EventType[] = [
  'cluster.stale',
  'cluster.active',
  'cluster.drained',
  'cluster.undrained',
  'cluster.changed',
  'cluster.removed',
];

/** The Registry does nothing else meanwhile, so a history goes back only through this much. */
const MAX_BYTES_SEARCHED = 16 * 1024 * 1024;
const MAX_EVENTS = 2000;
/** A page that stays open asks every few seconds, and then only the new rows are read. A restore shows after this long. */
const KEPT_MS = 5 * 60_000;
const MAX_HISTORIES_KEPT = 16;

export interface TimedEvent extends StoredEvent {
  time: number;
}

export interface History {
  /** The oldest comes first. */
  events: TimedEvent[];
  /** This is set if a limit was reached, and is the time before which events are missing. */
  cutAt: number | undefined;
}

interface KeptHistory extends History {
  newestId: number;
  madeAt: number;
}

const keptByState = new WeakMap<State, LRUCache<string, KeptHistory>>();

/** Gives the events of these names, and those of every cluster as a whole. */
export function historyOf(state: State, names: string[]): History {
  const histories = keptByState.get(state) ?? new LRUCache<string, KeptHistory>({ max: MAX_HISTORIES_KEPT });
  keptByState.set(state, histories);
  const now = state.clock.now();
  const kept = histories.get(names.join());
  const isUsable = kept && Math.abs(now - kept.madeAt) < KEPT_MS;
  const earlier = isUsable
    ? kept
    : { events: [], cutAt: undefined, newestId: firstIdAt(now - EVENT_LIFETIME_MS), madeAt: now };

  const { events, cutAt, newestId } = readBackTo(state, earlier.newestId, names);
  const whole =
    cutAt === undefined ? { ...earlier, events: [...earlier.events, ...events] } : { events, cutAt, madeAt: now };
  histories.set(names.join(), { ...whole, newestId });
  return whole;
}

function readBackTo({ platform }: State, knownId: number, names: string[]): History & { newestId: number } {
  const isWanted = ({ type, name }: StoredEvent): boolean =>
    name ? names.includes(name) : CLUSTER_WIDE.includes(type);
  const telltales = ['"cluster.', ...names.map((name) => JSON.stringify(name))];
  const newestFirst: TimedEvent[] = [];
  let [newestId, bytes] = [knownId, 0];
  for (const { id, json } of rowsBackFrom(platform)) {
    if (id <= knownId) break;
    if (bytes > MAX_BYTES_SEARCHED || newestFirst.length >= MAX_EVENTS) {
      return { events: newestFirst.reverse(), cutAt: timeOfId(id), newestId };
    }
    newestId = Math.max(newestId, id);
    bytes += json.length;
    // Most rows are about other names, and need not be parsed.
    if (!telltales.some((text) => json.includes(text))) continue;
    const wanted = (JSON.parse(json) as StoredEvent[]).filter(isWanted);
    newestFirst.push(...wanted.map((event) => ({ ...event, time: timeOfId(id) })).reverse());
  }
  return { events: newestFirst.reverse(), cutAt: undefined, newestId };
}

/** Whether an event starts or ends the drain of one of a hostname's backends. */
export function drainsBackend(
  { type, name, cluster }: StoredEvent,
  backends: { cluster: string; service: string }[],
): boolean {
  return (
    DRAIN_EVENTS.includes(type) && backends.some((backend) => backend.service === name && backend.cluster === cluster)
  );
}
