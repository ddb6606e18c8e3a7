import type { BackupRecord, RecordOf, RestoreOutcome } from '../../api/backup.ts';
import { Problem } from '../../api/problem.ts';
import type { Conflict } from '../../fleet/index-family.ts';
import { type Bucket, keyPosition } from '../../snapshot/manifest.ts';
import { blobOf } from '../../snapshot/partition.ts';
import { checkManifest, checkShard } from '../commands/push-checks.ts';
import type { State } from '../store/state.ts';

// A restore's records wait in the `staged` table, where nothing else looks. Its manifests and shards are stored as a
// push's are before the commit, so they are collected if the restore never ends.

/** The kinds in the table: the records, and what is worked out from them. */
type Staged = { [Type in BackupRecord['type']]: RecordOf<Type> } & {
  indexSlice: { family: string; end: number; keys: number; buckets: Bucket[] };
  conflicts: { name: string; conflicts: Conflict[] };
  lookUp: { name: string; clusters: string[] };
  outcome: Partial<RestoreOutcome>;
};

/** A row may have a megabyte, so only a few are in memory at once. */
const ROWS_PER_READ = 16;

/** Writes a number so that ids sort in its order. */
export function sortable(number: number): string {
  return String(number).padStart(16, '0');
}

export function stage<Kind extends keyof Staged>(state: State, kind: Kind, id: string, value: Staged[Kind]): void {
  state.platform.sql('INSERT OR REPLACE INTO staged VALUES (?, ?, ?)', kind, id, JSON.stringify(value));
}

/** Yields the values of one kind in the order of their ids, from after one id to before another. */
export function* staged<Kind extends keyof Staged>(
  { platform }: State,
  kind: Kind,
  { after = '', before = '\uffff' } = {},
): Generator<Staged[Kind]> {
  const query = `SELECT id, json FROM staged WHERE kind = ? AND id > ? AND id < ? ORDER BY id LIMIT ${ROWS_PER_READ}`;
  for (let lastId: string | undefined = after; lastId !== undefined; ) {
    const rows: { id: string; json: string }[] = platform.sql(query, kind, lastId, before);
    for (const { json } of rows) yield JSON.parse(json);
    lastId = rows[ROWS_PER_READ - 1]?.id;
  }
}

/** Gives the record of a type that every backup has just one of. */
export function stagedOne<Type extends 'fleet' | 'config'>(state: State, type: Type): Staged[Type] {
  const [record] = staged(state, type);
  if (!record) throw new Problem('invalid', `the backup has no ${type} record, so nothing was changed`);
  return record;
}

export function clearStaged({ platform }: State): void {
  platform.sql('DELETE FROM staged');
}

/** Staging a record again changes nothing, so an upload may be retried. */
export function stageRecord(state: State, record: BackupRecord): void {
  if (record.type === 'shard') {
    const shard = checkShard(record);
    state.blobs.put(record.cluster, shard, shard.summary);
  } else if (record.type === 'manifest') {
    checkManifest(record.text);
    state.blobs.put(record.cluster, blobOf(record.text));
  } else {
    stage(state, record.type, idOf(record), record);
  }
}

function idOf(record: Exclude<BackupRecord, { type: 'shard' | 'manifest' }>): string {
  switch (record.type) {
    case 'fleet':
    case 'config':
      return record.type;
    case 'configRevision':
      return sortable(record.summary.revision);
    case 'token':
      return record.token.id;
    case 'identity':
      return record.identity.cluster;
    case 'revokedToken':
      return record.hash;
    case 'cluster':
      return record.id;
    case 'ownership':
      return `${record.family} ${sortable(keyPosition(record.key))} ${record.key} ${record.facts[0]?.cluster}`;
    case 'events':
      return `${sortable(record.microseconds)} ${sortable(record.part)}`;
  }
}
