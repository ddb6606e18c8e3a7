// Stores events. A row holds all that one transaction had to tell. Its id is its time in microseconds, raised where
// need be to keep ids rising, so the primary key serves for ordering, paging and expiry alike.

import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import { DAY_MS } from '../../base/time.ts';
import type { Mention } from '../../snapshot/warnings.ts';
import type { Platform } from './platform.ts';

export const DRAIN_EVENTS: readonly EventType[] = [
  'cluster.drained',
  'cluster.undrained',
  'name.drained',
  'name.undrained',
];

export type EventType =
  | `cluster.${'joined' | 'registered' | 'adopted' | 'rebuilt' | 'changed' | 'stale' | 'active' | 'drained' | 'undrained' | 'removed'}`
  | `push.${'held' | 'refused'}`
  | `name.${'added' | 'moved' | 'removed' | 'healthy' | 'unhealthy' | 'drained' | 'undrained'}`
  | `name.${'waiting' | 'allowed' | 'released' | 'omitted'}`
  | `token.${'created' | 'revoked'}`
  | `config.${'applied' | 'rolledBack'}`
  | `backup.${'started' | 'restored'}`;

export interface NewEvent {
  type: EventType;
  cluster?: string | undefined;
  /** This is `<service>.<namespace>` or a hostname. */
  name?: string | undefined;
  /** Tokens that are limited to this namespace may read the event. */
  namespace?: string | undefined;
  message: string;
  mentions?: Mention[] | undefined;
}

export interface StoredEvent extends NewEvent {
  actor: string | null;
  /** This is set on what follows from pushes or their absence, rather than from somebody's decision. */
  isObserved?: true | undefined;
  repeats?: { times: number; lastAt: number };
}

const MAX_MESSAGE_LENGTH = 4096;

export function shortened(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 1).toWellFormed()}…` : message;
}

/** What the transaction under way has to tell. */
export class Journal {
  /** Who made the call, such as `alice (3f9c01ab77e2)`. It is null when the Registry acts by itself. */
  actor: string | null = null;
  events: StoredEvent[] = [];
  /** The id of its first row, once that has been chosen. */
  id: number | undefined;
}

/** The Registry's `State` is one of these. */
interface Recorder {
  journal: Journal;
}

/**
 * Notes an event in the name of the current caller. It is stored when the transaction ends, and not if that fails.
 *
 * @example
 * recordEvent(state, { type: 'cluster.drained', cluster: 'east', message: 'drained: kernel upgrade' });
 */
export function recordEvent({ journal }: Recorder, event: NewEvent & Pick<StoredEvent, 'isObserved'>): void {
  // A limited token is shown the message of an event that has a namespace, so such an event always lists its mentions.
  const mentions = event.namespace === undefined ? undefined : (event.mentions ?? []);
  journal.events.push({ ...event, mentions, actor: journal.actor, message: shortened(event.message) });
}

/** Notes something that a push, or the lack of one, has brought about. Such events have their own room in the store. */
export function recordObserved(state: Recorder, event: NewEvent): void {
  recordEvent(state, { ...event, isObserved: true });
}

/** This limit is fixed, so that what a namespace is told does not depend on how busy the others are. */
const MAX_EVENTS_PER_NAMESPACE = 200;
const MAX_ROW_BYTES = 512 * 1024;

/** A new name is the least likely cause of an outage, so its event is the first to be left out. */
function byImportance(a: StoredEvent, b: StoredEvent): number {
  const isAddition = ({ type }: StoredEvent): number => Number(type === 'name.added');
  return isAddition(a) - isAddition(b) || compareText(a.name ?? '', b.name ?? '');
}

function omission({ actor, cluster }: StoredEvent, count: number, namespace?: string): StoredEvent {
  const where = namespace ? ` in the namespace ${namespace}` : '';
  const message = `${count} more changes to names${where} were too many to record`;
  return { type: 'name.omitted', actor, cluster, namespace, message, mentions: [] };
}

function withinNamespaceLimit(events: StoredEvent[]): StoredEvent[] {
  const sorted = events.toSorted(byImportance);
  const dropped = sorted.splice(MAX_EVENTS_PER_NAMESPACE);
  return dropped[0] ? [...sorted, omission(dropped[0], dropped.length, dropped[0].namespace)] : sorted;
}

/** Cuts the events of one push down to what a row holds, and counts the rest. */
function eventsThatFit(events: StoredEvent[]): StoredEvent[] {
  const ofCluster = events.filter(({ name }) => name === undefined);
  const ofNames = events.filter(({ name }) => name !== undefined);
  const namespaceOf = ({ namespace = '' }: StoredEvent): string => namespace;
  const offered = [...Map.groupBy(ofNames, namespaceOf).values()].flatMap(withinNamespaceLimit);
  const kept = fairShare(offered, MAX_ROW_BYTES, {
    levels: [namespaceOf],
    sizeOf: (event) => JSON.stringify(event).length,
    compare: byImportance,
    leastShare: 1024,
  });
  if (!ofNames[0] || kept.length === offered.length) return [...ofCluster, ...kept];
  const named = kept.filter(({ name }) => name !== undefined);
  return [...ofCluster, ...named, omission(ofNames[0], ofNames.length - named.length)];
}

// A row holds all that one transaction had to tell. Its id is its time in microseconds, raised where need be to keep
// ids rising, so the primary key serves for ordering, paging and expiry alike.

export const EVENT_LIFETIME_MS = 30 * DAY_MS;

const MIB = 1024 * 1024;
/** Each pool drops its own oldest rows when it is full, so neither churn nor drains can push out the others' events. */
export const POOL_BYTES = { admin: 16 * MIB, drains: 8 * MIB, fleet: 32 * MIB };
/** A smaller row counts as this much, which bounds the number of rows too. */
const LEAST_ROW_BYTES = 512;

type Pool = keyof typeof POOL_BYTES;
const POOLS = Object.keys(POOL_BYTES) as Pool[];

interface EventRow {
  id: number;
  json: string;
}

export const firstIdAt = (time: number): number => Math.floor(time) * 1000;
export const timeOfId = (id: number): number => Math.floor(id / 1000);

function poolOf({ type, isObserved }: StoredEvent): Pool {
  if (isObserved) return 'fleet';
  return DRAIN_EVENTS.includes(type) ? 'drains' : 'admin';
}

/** `total` is the size of all that a pool has been given, up to and including this row. */
function newestIn({ sql }: Platform, pool: Pool): { id: number; total: number } {
  const query = 'SELECT id, total FROM events WHERE pool = ? ORDER BY id DESC LIMIT 1';
  return sql<{ id: number; total: number }>(query, pool)[0] ?? { id: 0, total: 0 };
}

/** Gives the id that the first row of a journal will have. */
export function idOf(platform: Platform, journal: Journal): number {
  journal.id ??= Math.max(firstIdAt(platform.clock.now()), ...POOLS.map((pool) => newestIn(platform, pool).id + 1));
  return journal.id;
}

export function storeEvents(platform: Platform, journal: Journal): void {
  if (journal.events.length === 0) return;
  const byPool = Map.groupBy(journal.events, poolOf);
  let id = idOf(platform, journal);
  for (const pool of POOLS) {
    const events = byPool.get(pool);
    if (events) append(platform, pool, id++, JSON.stringify(pool === 'fleet' ? eventsThatFit(events) : events));
    platform.sql('DELETE FROM events WHERE pool = ? AND id < ?', pool, id - firstIdAt(EVENT_LIFETIME_MS));
  }
}

function append(platform: Platform, pool: Pool, id: number, json: string): void {
  const size = Math.max(LEAST_ROW_BYTES, new TextEncoder().encode(json).length);
  const total = newestIn(platform, pool).total + size;
  platform.sql('INSERT INTO events VALUES (?, ?, ?, ?)', pool, id, total, json);
  dropOverflow(platform, pool, total);
}

function dropOverflow(platform: Platform, pool: Pool, total: number): void {
  const oldestKept = 'SELECT id FROM events WHERE pool = ? AND total > ? ORDER BY id LIMIT 1';
  platform.sql(`DELETE FROM events WHERE pool = ? AND id < (${oldestKept})`, pool, pool, total - POOL_BYTES[pool]);
}

/** Adds rows from another time or place among those that are stored. A row that is here already stays as it is. */
export function mergeEvents(platform: Platform, rows: Iterable<{ id: number; events: StoredEvent[] }>): void {
  for (const { id, events } of rows) {
    const pool = poolOf(events[0] as StoredEvent);
    platform.sql('INSERT OR IGNORE INTO events VALUES (?, ?, 0, ?)', pool, id, JSON.stringify(events));
  }
  const sizes = `SELECT pool, id, max(${LEAST_ROW_BYTES}, length(CAST(json AS BLOB))) AS size FROM events`;
  const totals = `SELECT pool, id, sum(size) OVER (PARTITION BY pool ORDER BY id) AS total FROM (${sizes})`;
  platform.sql(
    `UPDATE events SET total = summed.total FROM (${totals}) AS summed
     WHERE events.pool = summed.pool AND events.id = summed.id AND events.total != summed.total`,
  );
  for (const pool of POOLS) dropOverflow(platform, pool, newestIn(platform, pool).total);
}

/** Counts one more repeat of the last event in a row of a push. Gives false if the row is gone. */
export function countRepeat({ sql, clock }: Platform, id: number): boolean {
  const [row] = sql<EventRow>("SELECT json FROM events WHERE pool = 'fleet' AND id = ?", id);
  if (!row || timeOfId(id) < clock.now() - EVENT_LIFETIME_MS) return false;
  const events = JSON.parse(row.json) as StoredEvent[];
  const event = events.at(-1) as StoredEvent;
  event.repeats = { times: (event.repeats?.times ?? 1) + 1, lastAt: clock.now() };
  sql("UPDATE events SET json = ? WHERE pool = 'fleet' AND id = ?", JSON.stringify(events), id);
  return true;
}

/** A row may have half a megabyte, so only a few are in memory at once. */
const ROWS_PER_READ = 16;

function* walkRows({ sql }: Platform, startId: number, step: 1 | -1): Generator<EventRow> {
  const [comparison, order] = step === 1 ? ['>=', 'ASC'] : ['<=', 'DESC'];
  const fromEachPool = POOLS.map((pool) => `SELECT id, json FROM events WHERE pool = '${pool}' AND id ${comparison} ?`);
  const nextRows = `${fromEachPool.join(' UNION ALL ')} ORDER BY id ${order} LIMIT ${ROWS_PER_READ}`;
  for (let from = startId; ; ) {
    const rows = sql<EventRow>(nextRows, ...POOLS.map(() => from));
    yield* rows;
    const last = rows[ROWS_PER_READ - 1];
    if (!last) return;
    from = last.id + step;
  }
}

/** Yields the rows of every pool in order, starting at an id. */
export function rowsFrom(platform: Platform, firstId: number): Generator<EventRow> {
  return walkRows(platform, firstId, 1);
}

/** Yields the rows of every pool backwards, starting at an id or else at the newest. */
export function rowsBackFrom(platform: Platform, lastId = Number.MAX_SAFE_INTEGER): Generator<EventRow> {
  return walkRows(platform, lastId, -1);
}
