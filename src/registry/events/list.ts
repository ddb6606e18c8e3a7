import type { EventFilter, EventPage, FleetEvent } from '../../api/reports.ts';
import { isoTime } from '../../base/clock.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { State } from '../state.ts';
import type { StoredEvent } from './journal.ts';
import { storyOf } from './name-filter.ts';
import { EVENT_LIFETIME_MS, firstIdAt, rowsBackFrom, rowsFrom, timeOfId } from './store.ts';

/** The Registry does nothing else meanwhile, so a page ends once it has looked through this much. */
const MAX_BYTES_SEARCHED = 2 * 1024 * 1024;

/** A limited token sees these events of clusters, in these words, since a reason may speak of any namespace. */
const PLAIN_MESSAGES: Readonly<Record<string, string>> = {
  'cluster.joined': 'the cluster joined the fleet',
  'cluster.stale': 'the cluster stopped reporting',
  'cluster.active': 'the cluster is reporting again',
  'cluster.drained': 'the cluster was drained',
  'cluster.undrained': 'the cluster is no longer drained',
  'cluster.changed': "the cluster's settings changed",
  'cluster.removed': 'the cluster was removed',
};

function asSeenIn(scope: Scope, event: StoredEvent): StoredEvent[] {
  if (!scope.isLimited) return [event];
  const { type, namespace } = event;
  const isOwn = type.startsWith('name.') && namespace !== undefined && scope.allows(namespace);
  const message = isOwn ? scope.redacted(event.message) : PLAIN_MESSAGES[type];
  return message === undefined ? [] : [{ ...event, actor: null, message }];
}

function shown(id: number, { type, actor, cluster, name, message, repeats }: StoredEvent): FleetEvent {
  const folded = repeats ? ` (${repeats.times} times, the last at ${isoTime(repeats.lastAt)})` : '';
  const time = isoTime(timeOfId(id));
  return { time, type, actor, cluster: cluster ?? null, name: name ?? null, message: message + folded };
}

/** A cursor is the id of the row to go on from, and how many of its matching events have been given already. */
export function listEvents(state: State, filter: EventFilter, scope: Scope): EventPage {
  const now = state.clock.now();
  const [cursorId = 0, alreadyGiven = 0] = (filter.after ?? '0').split('-').map(Number);
  const since = Math.max(now - EVENT_LIFETIME_MS, filter.since ? Date.parse(filter.since) : 0);
  const isInStory = filter.name === undefined ? () => true : storyOf(state, filter.name, scope);
  const matches = (event: StoredEvent): boolean =>
    (filter.cluster === undefined || event.cluster === filter.cluster) && isInStory(event);

  const events: FleetEvent[] = [];
  const endAt = (cursor: string): EventPage => ({ events, next: cursor, cursor });
  let bytesSearched = 0;
  // The last cursor comes from the clock, because the id of a row that a token may not see is none of its business.
  let resumeId = Math.max(cursorId, firstIdAt(now));
  const isNewestFirst = filter.order === 'newest';
  const rows = isNewestFirst
    ? rowsBackFrom(state.platform, cursorId || undefined)
    : rowsFrom(state.platform, Math.max(cursorId, firstIdAt(since)));
  for (const { id, json } of rows) {
    if (id < firstIdAt(since)) break;
    if (bytesSearched > MAX_BYTES_SEARCHED) return endAt(String(id));
    bytesSearched += json.length;
    const visible = (JSON.parse(json) as StoredEvent[]).flatMap((event) => asSeenIn(scope, event));
    if (isNewestFirst) visible.reverse();
    for (const [at, event] of visible.filter(matches).entries()) {
      resumeId = Math.max(resumeId, id + 1);
      if (id === cursorId && at < alreadyGiven) continue;
      if (events.length >= filter.limit) return endAt(`${id}-${at}`);
      events.push(shown(id, event));
    }
  }
  return { events, next: null, cursor: String(resumeId) };
}
