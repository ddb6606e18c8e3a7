// Stores events. A row holds all that one transaction had to tell. Its id is its time in microseconds, raised where
// need be to keep ids rising, so the primary key serves for ordering, paging and expiry alike.

import { Buffer } from 'node:buffer';
import { equalShare } from '../../base/fair-share.ts';
import { DAY_MS } from '../../base/time.ts';
import type { Journal, StoredEvent } from './events.ts';
import { DRAIN_EVENTS, eventsThatFit } from './events.ts';
import type { Platform } from './platform.ts';
import type { Slices } from './slices.ts';

export const EVENT_LIFETIME_MS = 30 * DAY_MS;

const MIB = 1024 * 1024;
/** Each pool makes room at its own cost when it is full, so neither churn nor drains can push out the others' events. */
export const POOL_BYTES = { admin: 16 * MIB, drains: 8 * MIB, fleet: 32 * MIB };
/** A smaller row counts as this much, which bounds the number of rows too. */
const LEAST_ROW_BYTES = 512;
const SIZE_OF_ROW = `max(${LEAST_ROW_BYTES}, length(CAST(json AS BLOB)))`;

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

/** `total` is the size of all that a pool has been given, up to and including this row, less what trimming has freed. */
function newestIn({ sql }: Platform, pool: Pool): { id: number; total: number } {
  const query = 'SELECT id, total FROM events WHERE pool = ? ORDER BY id DESC LIMIT 1';
  return sql<{ id: number; total: number }>(query, pool)[0] ?? { id: 0, total: 0 };
}

/** Gives the id that the first row of a journal will have. */
export function idOf(platform: Platform, journal: Journal): number {
  journal.id ??= Math.max(
    firstIdAt(journal.time ?? platform.clock.now()),
    ...POOLS.map((pool) => newestIn(platform, pool).id + 1),
  );
  return journal.id;
}

export function storeEvents(platform: Platform, journal: Journal): void {
  if (journal.events.length === 0) return;
  const byPool = Map.groupBy(journal.events, poolOf);
  let id = idOf(platform, journal);
  for (const pool of POOLS) {
    const events = byPool.get(pool);
    if (events) append(platform, pool, id++, JSON.stringify(pool === 'fleet' ? eventsThatFit(events) : events));
  }
  dropExpired(platform);
}

/** Ages are counted from the last row that is over a day old, so that a clock which leaps ahead deletes nothing. */
function dropExpired({ sql, clock }: Platform): void {
  const dayAgo = firstIdAt(clock.now() - DAY_MS);
  const lastIn = (pool: Pool): number =>
    sql<{ id: number | null }>('SELECT max(id) AS id FROM events WHERE pool = ? AND id < ?', pool, dayAgo)[0]?.id ?? 0;
  const oldestKept = Math.max(...POOLS.map(lastIn)) - firstIdAt(EVENT_LIFETIME_MS);
  for (const pool of POOLS) sql('DELETE FROM events WHERE pool = ? AND id < ?', pool, oldestKept);
}

/** After the clock has gone back by `ms`, this moves the rows that it left in the future, and keeps their order. */
export function rewindEvents(platform: Platform, ms: number): void {
  const nowId = firstIdAt(platform.clock.now());
  let previousId = rowsBackFrom(platform, nowId).next().value?.id ?? 0;
  const future = platform.sql<{ pool: Pool; id: number }>(
    'SELECT pool, id FROM events WHERE id > ? ORDER BY id',
    nowId,
  );
  for (const { pool, id } of future) {
    previousId = Math.max(previousId + 1, Math.min(nowId, id - firstIdAt(ms)));
    platform.sql('UPDATE events SET id = ? WHERE pool = ? AND id = ?', previousId, pool, id);
  }
}

function sizeOfRow(json: string): number {
  return Math.max(LEAST_ROW_BYTES, Buffer.byteLength(json));
}

function append(platform: Platform, pool: Pool, id: number, json: string): void {
  const total = newestIn(platform, pool).total + sizeOfRow(json);
  platform.sql('INSERT INTO events VALUES (?, ?, ?, ?)', pool, id, total, json);
  dropOverflow(platform, pool, total);
}

function dropOverflow(platform: Platform, pool: Pool, total: number): void {
  // The alarm trims the fleet's pool, because that takes too long for a push to wait.
  if (pool === 'fleet') return;
  const oldestKept = 'SELECT id FROM events WHERE pool = ? AND total > ? ORDER BY id LIMIT 1';
  platform.sql(`DELETE FROM events WHERE pool = ? AND id < (${oldestKept})`, pool, pool, total - POOL_BYTES[pool]);
}

/** Trimming reads the whole pool, so it leaves only this share of it in use. */
const SHARE_LEFT = 7 / 8;

/** Divides the size of a row among the namespaces that it has events of. The clusters' own events count under ''. */
function sharesOf({ json }: EventRow): { events: StoredEvent[]; bytesByNamespace: Map<string, number> } {
  const events = JSON.parse(json) as StoredEvent[];
  const scale = sizeOfRow(json) / json.length;
  const groups = [...Map.groupBy(events, ({ namespace = '' }) => namespace)];
  const bytes = groups.map(([namespace, own]) => [namespace, JSON.stringify(own).length * scale] as const);
  return { events, bytesByNamespace: new Map(bytes) };
}

type Store = { platform: Platform; slices: Slices };

export function trimDueAt({ platform }: Store): number {
  return newestIn(platform, 'fleet').total > POOL_BYTES.fleet ? 0 : Infinity;
}

const BYTES_TALLIED_AT_ONCE = MIB;

/** Adds up what each namespace has in the rows from an id on, and says where the next such part begins. */
function tallyFrom(platform: Platform, firstId: number): { shares: [string, number][]; nextId?: number } {
  const shares: [string, number][] = [];
  let bytes = 0;
  for (const row of walkRows(platform, firstId, 1, ['fleet'])) {
    if (bytes > BYTES_TALLIED_AT_ONCE) return { shares, nextId: row.id };
    bytes += sizeOfRow(row.json);
    shares.push(...sharesOf(row).bytesByNamespace);
  }
  return { shares };
}

/** Drops the oldest events of the namespaces that have more than an equal share, so that each crowds out only its own. */
export function trimEvents(store: Store): void {
  if (trimDueAt(store) === Infinity) return;
  const { platform, slices } = store;
  const { sql } = platform;
  const bytesOf = new Map<string, number>();
  for (let id: number | undefined = 0; id !== undefined; ) {
    const from: number = id;
    const { shares, nextId } = slices.step(`events ${from}`, () => tallyFrom(platform, from));
    for (const [namespace, bytes] of shares) bytesOf.set(namespace, (bytesOf.get(namespace) ?? 0) + bytes);
    id = nextId;
  }
  const share = equalShare([...bytesOf.values()], SHARE_LEFT * POOL_BYTES.fleet);
  const overShare = new Set([...bytesOf].filter(([, bytes]) => bytes > share).map(([namespace]) => namespace));
  for (const row of walkRows(platform, 0, 1, ['fleet'])) {
    if (overShare.size === 0) break;
    const { events, bytesByNamespace } = sharesOf(row);
    const kept = events.filter(({ namespace = '' }) => !overShare.has(namespace));
    if (kept.length === events.length) continue;
    if (kept.length === 0) sql("DELETE FROM events WHERE pool = 'fleet' AND id = ?", row.id);
    else sql("UPDATE events SET json = ? WHERE pool = 'fleet' AND id = ?", JSON.stringify(kept), row.id);
    for (const [namespace, bytes] of bytesByNamespace) {
      const left = (bytesOf.get(namespace) ?? 0) - bytes;
      bytesOf.set(namespace, left);
      if (left <= share) overShare.delete(namespace);
    }
  }
  const total = `SELECT total(${SIZE_OF_ROW}) FROM events WHERE pool = 'fleet'`;
  sql(`UPDATE events SET total = (${total}) WHERE pool = 'fleet' AND id = ?`, newestIn(platform, 'fleet').id);
}

/** Adds rows from another time or place among those that are stored. A row that is here already stays as it is. */
export function mergeEvents(platform: Platform, rows: Iterable<{ id: number; events: StoredEvent[] }>): void {
  for (const { id, events } of rows) {
    const pool = poolOf(events[0] as StoredEvent);
    platform.sql('INSERT OR IGNORE INTO events VALUES (?, ?, 0, ?)', pool, id, JSON.stringify(events));
  }
  const sizes = `SELECT pool, id, ${SIZE_OF_ROW} AS size FROM events`;
  const totals = `SELECT pool, id, sum(size) OVER (PARTITION BY pool ORDER BY id) AS total FROM (${sizes})`;
  platform.sql(
    `UPDATE events SET total = summed.total FROM (${totals}) AS summed
     WHERE events.pool = summed.pool AND events.id = summed.id AND events.total != summed.total`,
  );
  for (const pool of POOLS) dropOverflow(platform, pool, newestIn(platform, pool).total);
}

/** Counts one more repeat of the refusal in a row. Gives false if that is gone. */
export function countRepeat({ sql, clock }: Platform, id: number): boolean {
  const [row] = sql<EventRow>("SELECT json FROM events WHERE pool = 'fleet' AND id = ?", id);
  if (!row || timeOfId(id) < clock.now() - EVENT_LIFETIME_MS) return false;
  const events = JSON.parse(row.json) as StoredEvent[];
  const event = events.find(({ type }) => type === 'push.held' || type === 'push.refused');
  if (!event) return false;
  event.repeats = { times: (event.repeats?.times ?? 1) + 1, lastAt: clock.now() };
  sql("UPDATE events SET json = ? WHERE pool = 'fleet' AND id = ?", JSON.stringify(events), id);
  return true;
}

/** A row may have half a megabyte, so only a few are in memory at once. */
const ROWS_PER_READ = 16;

function* walkRows({ sql }: Platform, startId: number, step: 1 | -1, pools = POOLS): Generator<EventRow> {
  const [comparison, order] = step === 1 ? ['>=', 'ASC'] : ['<=', 'DESC'];
  const fromEachPool = pools.map((pool) => `SELECT id, json FROM events WHERE pool = '${pool}' AND id ${comparison} ?`);
  const nextRows = `${fromEachPool.join(' UNION ALL ')} ORDER BY id ${order} LIMIT ${ROWS_PER_READ}`;
  for (let from = startId; ; ) {
    const rows = sql<EventRow>(nextRows, ...pools.map(() => from));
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

/** Gives the events of the commands that have started or ended a drain since a time. */
export function drainEventsSince(platform: Platform, time: number): StoredEvent[] {
  return [...walkRows(platform, firstIdAt(time), 1, ['drains'])].flatMap(({ json }) => JSON.parse(json));
}

/** Yields the rows of every pool backwards, starting at an id or else at the newest. */
export function rowsBackFrom(platform: Platform, lastId = Number.MAX_SAFE_INTEGER): Generator<EventRow> {
  return walkRows(platform, lastId, -1);
}
