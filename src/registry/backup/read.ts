// Reads a backup, which is of one instant. Its first page has all that can change, and names the rest by hashes and
// last ids. Of the fleet index it holds only what the snapshots do not say: the queue for each name, reservations, and
// retained addresses.

import {
  type BackupCursor,
  type BackupPage,
  type BackupPart,
  type BackupRecord,
  ownershipRecord,
  PAGE_BYTES,
  type RecordOf,
} from '../../api/backup.ts';
import { Problem } from '../../api/problem.ts';
import { inBatches } from '../../base/lists.ts';
import { blobKey, type Cluster, FLEET } from '../../snapshot/catalog.ts';
import { allShardsOf, bucketsOf, mergeShards, shardsIn } from '../../snapshot/manifest.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import { keepBlobsSince } from '../checkpoints/collection.ts';
import { liveRevision } from '../commands/config.ts';
import { lastUseOf } from '../commands/tokens.ts';
import { EVENT_LIFETIME_MS, firstIdAt, idOf, rowsFrom } from '../store/event-table.ts';
import { recordEvent, type StoredEvent } from '../store/events.ts';
import type { State } from '../store/state.ts';

// Most of the fleet index follows from the snapshots. The rest depends on the order in which things happened: the
// queue for each name, reservations, and retained addresses. A backup holds only that rest.

type Ownership = RecordOf<'ownership'>;

const FAMILIES_WITH_OWNERS = ['labels', 'hostnames', 'shared'] as const;

/** Gives what must be remembered of one key's rows. Each cluster's facts have a record, which keeps records small. */
function ownershipRecords(family: Ownership['family'], key: string, rows: object[]): Ownership[] {
  const remembered = rows.filter((row) => 'claim' in row || 'last' in row) as unknown as FleetRow[];
  const byCluster = Map.groupBy(remembered, ({ cluster }) => cluster);
  return [...byCluster.values()].map((facts) => ownershipRecord.parse({ type: 'ownership', family, key, facts }));
}

/** Gives rows that tell a family's `merge` as much of the past as the index's own rows did. */
export function rowsRemembering(record: Ownership): FleetRow[] {
  return record.family === 'hostnames' ? record.facts.map((fact) => ({ ...fact, values: [] })) : record.facts;
}

// A backup is of one instant. Its first page has all that can change, and names the rest by hashes and last ids.

/** This many of the longest events still fit in a record. */
const EVENTS_PER_RECORD = 32;
/** This many revoked tokens are more than a page. */
const REVOKED_PER_READ = 2000;

/** Some records that are read together, and the position that they have in their part. */
type Piece = [position: number, records: BackupRecord[]];
type PartOf<Name> = Extract<BackupPart, { of: Name }>;

export function beginBackup(state: State): BackupPage {
  const takenAt = state.clock.now();
  const { epoch, version, fleet } = state.get('meta');
  const clusters = state.all('cluster');
  recordEvent(state, { type: 'backup.started', message: 'began a backup' });

  const records: BackupRecord[] = [
    { type: 'fleet', takenAt, epoch, version },
    { type: 'config', config: state.get('config') },
    ...state.all('token').map((token) => ({ type: 'token', token, lastUsedAt: lastUseOf(state, token) }) as const),
    ...state.all('identity').map((identity) => ({ type: 'identity', identity }) as const),
    ...clusters.map((cluster) => clusterRecord(state, cluster)),
  ];
  const [revoked] = state.platform.sql<{ last: number | null }>('SELECT max(id) AS last FROM revoked_tokens');
  const parts: BackupPart[] = [
    { of: 'revokedTokens', from: 0, last: revoked?.last ?? 0 },
    { of: 'configRevisions', from: 0, last: liveRevision(state).revision },
    { of: 'events', from: firstIdAt(takenAt - EVENT_LIFETIME_MS), last: idOf(state.platform, state.journal) },
    ...clusters.map(({ id, manifest }) => ({ of: 'snapshot', cluster: id, manifest, from: 0 }) as const),
  ];
  if (fleet) parts.push({ of: 'ownership', manifest: fleet.manifest, from: 0 });
  return { records, cursors: parts.map((part) => ({ takenAt, part })) };
}

function clusterRecord(state: State, cluster: Cluster): BackupRecord {
  const { checkpoints, facts, sharedRowsLost, ...standing } = cluster;
  const { at, changedAt, incomplete } = state.contactOf(cluster.id);
  if (incomplete) {
    const remedy = `let its exporter push again, or run kubedoh clusters remove ${cluster.id}`;
    throw new Problem(
      'conflict',
      `part of the snapshot of ${cluster.id} is lost, so a backup would not be whole: ${remedy}`,
    );
  }
  return { type: 'cluster', ...standing, reportedAt: at, changedAt };
}

export function readBackup(state: State, { takenAt, part }: BackupCursor): BackupPage {
  keepBlobsSince(state, takenAt);
  const records: BackupRecord[] = [];
  let bytes = 0;
  for (const [position, piece] of piecesOf(state, part)) {
    if (bytes >= PAGE_BYTES) return { records, cursors: [{ takenAt, part: { ...part, from: position } }] };
    records.push(...piece);
    // A piece that gives few records took work too, so this also bounds the pieces in a page.
    bytes += Math.max(JSON.stringify(piece).length, PAGE_BYTES / 1024);
  }
  return { records, cursors: [] };
}

function piecesOf(state: State, part: BackupPart): Iterable<Piece> {
  switch (part.of) {
    case 'snapshot':
      return snapshotPieces(state, part);
    case 'ownership':
      return ownershipPieces(state, part);
    case 'events':
      return eventPieces(state, part);
    case 'configRevisions':
      return configPieces(state, part);
    case 'revokedTokens':
      return revokedPieces(state, part);
  }
}

function textOf({ blobs }: State, dataset: string, hash: string): string {
  const text = blobs.text(blobKey(dataset, hash));
  if (text !== undefined) return text;
  throw new Problem('conflict', 'the backup stood still for so long that some of its data has gone: run it again');
}

function* snapshotPieces(state: State, { cluster, manifest, from }: PartOf<'snapshot'>): Generator<Piece> {
  const text = textOf(state, cluster, manifest);
  if (from === 0) yield [0, [{ type: 'manifest', cluster, text }]];
  for (const [index, hash] of allShardsOf(JSON.parse(text)).entries()) {
    const position = index + 1;
    if (position >= from) yield [position, [{ type: 'shard', cluster, hash, text: textOf(state, cluster, hash) }]];
  }
}

function* ownershipPieces(state: State, { manifest, from }: PartOf<'ownership'>): Generator<Piece> {
  const index = JSON.parse(textOf(state, FLEET, manifest));
  const buckets = FAMILIES_WITH_OWNERS.flatMap((family) =>
    bucketsOf(index, family).map((bucket) => ({ family, bucket })),
  );
  for (const [position, { family, bucket }] of buckets.entries()) {
    if (position < from) continue;
    const shards = shardsIn(bucket).map((hash) => JSON.parse(textOf(state, FLEET, hash)));
    yield [position, [...mergeShards<object>(shards)].flatMap(([key, rows]) => ownershipRecords(family, key, rows))];
  }
}

function* eventPieces({ platform }: State, { from, last }: PartOf<'events'>): Generator<Piece> {
  for (const { id, json } of rowsFrom(platform, from)) {
    if (id > last) return;
    const batches = inBatches(JSON.parse(json) as StoredEvent[], EVENTS_PER_RECORD);
    yield [id, batches.map((events, part) => ({ type: 'events', microseconds: id, part, events }))];
  }
}

function* configPieces({ platform }: State, { from, last }: PartOf<'configRevisions'>): Generator<Piece> {
  const query = 'SELECT * FROM config_revisions WHERE revision BETWEEN ? AND ? ORDER BY revision LIMIT 1';
  const firstFrom = (revision: number) =>
    platform.sql<{ revision: number; summary: string; config: string }>(query, revision, last)[0];
  for (let row = firstFrom(from); row; row = firstFrom(row.revision + 1)) {
    yield [
      row.revision,
      [{ type: 'configRevision', summary: JSON.parse(row.summary), config: JSON.parse(row.config) }],
    ];
  }
}

function revokedPieces({ platform }: State, { from, last }: PartOf<'revokedTokens'>): Piece[] {
  const query = 'SELECT id, hash FROM revoked_tokens WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?';
  const rows = platform.sql<{ id: number; hash: string }>(query, from, last, REVOKED_PER_READ);
  return rows.map(({ id, hash }) => [id, [{ type: 'revokedToken', hash }]]);
}
