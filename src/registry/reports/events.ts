// Lists the events that a token may see.

import type { EventFilter, EventPage, FleetEvent } from '../../api/reports.ts';
import { unique } from '../../base/lists.ts';
import { CLOCK_STEP_MS, isoTime } from '../../base/time.ts';
import { wildcardsOver } from '../../dns/hostname.ts';
import { HostZones } from '../../fleet/host-zones.ts';
import { LABEL_INDEX } from '../../fleet/index-families.ts';
import { type NameKey, nameOf, subjectsOf } from '../../fleet/names.ts';
import { labelStandingOf } from '../../fleet/ownership.ts';
import type { Scope } from '../../fleet/scope.ts';
import { earlierWording } from '../../snapshot/formats.ts';
import { NameDirectory } from '../index/directory.ts';
import { EVENT_LIFETIME_MS, firstIdAt, rowsBackFrom, rowsFrom, timeOfId } from '../store/event-table.ts';
import type { EventType, StoredEvent } from '../store/events.ts';
import type { State } from '../store/state.ts';
import { CLUSTER_WIDE, drainsBackend, historyOf } from './name-history.ts';

const CONFIG_CHANGES: EventType[] = ['config.applied', 'config.rolledBack'];

/** Gives the keys of the fleet index that decide a name's answer, however the name is spelled. */
function keysBehind(name: string, directory: NameDirectory): NameKey[] {
  const { index, viewer, config } = directory;
  const zone = HostZones.of(config).zoneOf(name);
  const wildcards =
    zone && !directory.describe({ shape: 'hostname', key: name }) ? wildcardsOver(name, zone.domain) : [];
  const { services, labels } = subjectsOf(name, config);
  const labelled = labels.flatMap((label) => labelStandingOf(index.rowsAt(LABEL_INDEX, label), viewer.now).answering);
  const keysOf = (shape: NameKey['shape'], keys: string[]): NameKey[] => keys.map((key) => ({ shape, key }));
  const allServices = unique([...services, ...labelled.map(({ service }) => service)]);
  return [
    ...keysOf('hostname', [name, ...wildcards]),
    ...keysOf('label', labels),
    ...keysOf('export', allServices),
    ...keysOf('balancer', allServices),
  ];
}

/** Matches a name's own events, those of the clusters that have offered it and, while it exists, the config's changes. */
function storyOf(state: State, name: string, scope: Scope): (event: StoredEvent) => boolean {
  const directory = new NameDirectory(state, scope);
  const keys = keysBehind(name, directory);
  const names = new Set(keys.map((at) => (at.shape === 'label' ? nameOf(at, directory.config) : at.key)));
  const existing = keys.flatMap((at) => directory.describe(at) ?? []);
  const offering = existing.flatMap(({ claims }) => claims.filter(({ ignored }) => !ignored));
  const formerOffers = historyOf(state, [...names]).events.filter(({ type }) => type === 'name.removed');
  const clusters = new Set([
    ...offering.map(({ cluster }) => cluster.id),
    ...formerOffers.flatMap((event) => asSeenIn(scope, event)).map(({ cluster }) => cluster),
  ]);
  const backends = keys.flatMap(({ shape, key }) => (shape === 'hostname' ? directory.backendsOf(key) : []));
  return (event) => {
    if (event.name !== undefined) return names.has(event.name) || drainsBackend(event, backends);
    if (CONFIG_CHANGES.includes(event.type)) return existing.length > 0;
    return CLUSTER_WIDE.includes(event.type) && clusters.has(event.cluster ?? '');
  };
}

/** The Registry does nothing else meanwhile, so a page ends once it has looked through this much. */
const MAX_BYTES_SEARCHED = 2 * 1024 * 1024;

/** A limited token sees these events of clusters, in these words, since a reason may speak of any namespace. */
const PLAIN_MESSAGES: Partial<Record<EventType, string>> = {
  'cluster.joined': 'the cluster joined the fleet',
  'cluster.stale': 'the cluster stopped reporting',
  'cluster.active': 'the cluster is reporting again',
  'cluster.drained': 'the cluster was drained',
  'cluster.undrained': 'the cluster is no longer drained',
  'cluster.changed': "the cluster's settings changed",
  'cluster.removed': 'the cluster was removed',
};

export function asSeenIn<Event extends StoredEvent>(scope: Scope, event: Event): Event[] {
  if (!scope.isLimited) return [event];
  const { type, namespace, mentions } = event;
  const isOwn = namespace !== undefined && scope.allows(namespace);
  const message = isOwn ? scope.show(mentions ? event : earlierWording(event.message)) : PLAIN_MESSAGES[type];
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
  const [givenId = 0, alreadyGiven = 0] = (filter.after ?? '0').split('-').map(Number);
  // A cursor from before the clock was set back would otherwise hide every event until the clock had caught up.
  const cursorId = givenId > firstIdAt(now + CLOCK_STEP_MS) ? firstIdAt(now - CLOCK_STEP_MS) : givenId;
  const since = Math.max(now - EVENT_LIFETIME_MS, filter.since ? Date.parse(filter.since) : 0);
  const isInStory = filter.name === undefined ? () => true : storyOf(state, filter.name, scope);
  const matches = (event: StoredEvent): boolean =>
    (filter.cluster === undefined || event.cluster === filter.cluster) &&
    (!filter.search || Boolean(event.name?.includes(filter.search))) &&
    isInStory(event);
  const lastId = filter.until ? firstIdAt(Date.parse(filter.until) + 1) - 1 : Number.MAX_SAFE_INTEGER;

  const events: FleetEvent[] = [];
  const endAt = (cursor: string): EventPage => ({ events, next: cursor, cursor });
  let bytesSearched = 0;
  // The last cursor comes from the clock, because the id of a row that a token may not see is none of its business.
  let resumeId = Math.max(cursorId, firstIdAt(now));
  const isNewestFirst = filter.order === 'newest';
  const rows = isNewestFirst
    ? rowsBackFrom(state.platform, Math.min(cursorId || Infinity, lastId))
    : rowsFrom(state.platform, Math.max(cursorId, firstIdAt(since)));
  for (const { id, json } of rows) {
    if (id < firstIdAt(since) || id > lastId) break;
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
