import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { ShardSummary } from '../../api/push.ts';
import { BLOB_PREFIX, blobKey } from '../../snapshot/catalog.ts';
import { allShardsOf, type Manifest, mergeShards, type Shard } from '../../snapshot/manifest.ts';
import type { Blob } from '../../snapshot/partition.ts';
import { dropUnmigratedText, unmigratedText } from './migrations.ts';
import type { Platform } from './platform.ts';
import type { Slices } from './slices.ts';

/** An unused blob is kept this long, which outlasts any push, and any isolate's catalog while the stores answer. */
export const GRACE_MS = 10 * 60_000;

/** Whether KV holds a blob. A write or delete that failed leaves it at `MAYBE`. */
export const InKv = { NO: 0, MAYBE: 1, YES: 2 } as const;

export interface BlobRow {
  key: string;
  /** This is the length of the text, or null when the Registry does not store the text. */
  size: number | null;
  summary: string | null;
  kv: number;
  /** The blob stays until this time, even if nothing refers to it. */
  keepUntil: number;
  /** This is 1 for a manifest that has been let go. Its shards stay for as long as it does. */
  isRetired: number;
}

const COLUMNS = 'key, size, summary, kv, keep_until AS keepUntil, is_retired AS isRetired';
const IN_LIST = 'key IN (SELECT value FROM json_each(?))';
const OF_DATASET = 'key > ? AND key < ?';

/** Rows repeat so much that the fastest level of compression is enough. */
const COMPRESSION = { level: 1 };

function keyRangeOf(dataset: string): [after: string, before: string] {
  return [blobKey(dataset, ''), blobKey(dataset, '~')];
}

/**
 * Stores shards and manifests. Cloudflare charges for each row that is written or deleted, and for each index entry. So
 * a blob is one row of a table with no index, and a new blob takes over the row of an unused one where it can.
 */
export class Blobs {
  readonly #platform: Platform;
  readonly #slices: Slices;
  readonly #collectBy: (dataset: string, time: number) => void;
  /** For each dataset, the keys of unused blobs that new ones may overwrite. Forgetting them only costs a few writes. */
  readonly #spares = new Map<string, Set<string>>();

  /** `collectBy` is told of each time at which one of a dataset's blobs may become unused. */
  constructor(platform: Platform, slices: Slices, collectBy: (dataset: string, time: number) => void) {
    this.#platform = platform;
    this.#slices = slices;
    this.#collectBy = collectBy;
  }

  put(dataset: string, { hash, text }: Blob, summary?: ShardSummary, kv: number = InKv.NO): void {
    const { sql } = this.#platform;
    const key = blobKey(dataset, hash);
    const body = deflateRawSync(text, COMPRESSION);
    const values = [key, text.length, summary ? JSON.stringify(summary) : null, kv, this.#beginGrace(dataset), 0, body];
    const spare = this.#takeSpareFor(key);
    if (spare) {
      const columns = 'key, size, summary, kv, keep_until, is_retired, body';
      sql(`UPDATE blob_rows SET (${columns}) = (?, ?, ?, ?, ?, ?, ?) WHERE key = ?`, ...values, spare);
    } else {
      sql(
        `INSERT INTO blob_rows VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET size = excluded.size,
         summary = coalesce(excluded.summary, summary), keep_until = excluded.keep_until, body = excluded.body`,
        ...values,
      );
    }
    dropUnmigratedText(this.#platform.sql, spare ?? key);
  }

  /** Records a key that was found in KV. It may have been uploaded since, and be thought not to be there. */
  noteFound(key: string): void {
    const dataset = datasetOf(key);
    this.#spares.get(dataset)?.delete(key);
    this.#platform.sql(
      `INSERT INTO blob_rows (key, kv, keep_until) VALUES (?, ?, ?)
       ON CONFLICT DO UPDATE SET kv = excluded.kv WHERE kv < excluded.kv`,
      ...[key, InKv.MAYBE, this.#beginGrace(dataset)],
    );
  }

  /** Starts the grace period of a manifest that has been let go, and with it that of all its shards. */
  retire(dataset: string, hash: string): void {
    const update = 'UPDATE blob_rows SET is_retired = 1, keep_until = ? WHERE key = ?';
    this.#platform.sql(update, this.#beginGrace(dataset), blobKey(dataset, hash));
  }

  /** Ends every grace period by the end of one that begins now. Only a clock that has gone back leaves a later one. */
  limitGrace(): void {
    const end = this.#platform.clock.now() + GRACE_MS;
    this.#platform.sql('UPDATE blob_rows SET keep_until = ? WHERE keep_until > ?', end, end);
  }

  text(key: string): string | undefined {
    const { sql } = this.#platform;
    const [row] = sql<{ body: ArrayBuffer | null }>('SELECT body FROM blob_rows WHERE key = ?', key);
    if (row?.body) return inflateRawSync(row.body).toString();
    return unmigratedText(sql, key);
  }

  manifest<Kind extends Manifest = Manifest>(dataset: string, hash: string | undefined): Kind | undefined {
    const text = hash && this.text(blobKey(dataset, hash));
    return text ? (JSON.parse(text) as Kind) : undefined;
  }

  /** Gives the rows of some shards, and passes over any shard that is not stored. */
  entries<Row>(dataset: string, hashes: string[]): Map<string, Row[]> {
    const parsed = (key: string): Shard<Row> | undefined => {
      const text = this.text(key);
      return text === undefined ? undefined : JSON.parse(text);
    };
    const keys = hashes.map((hash) => blobKey(dataset, hash));
    return mergeShards(keys.flatMap((key) => this.#slices.step(key, () => parsed(key)) ?? []));
  }

  /** The keys of a manifest and of all that it lists. */
  keysOf(dataset: string, hash: string): string[] {
    const manifest = this.manifest(dataset, hash);
    return [...(manifest ? allShardsOf(manifest) : []), hash].map((each) => blobKey(dataset, each));
  }

  /** Gives the rows of those `keys` whose text is stored. A spare is left out, since any put may overwrite it. */
  stored(keys: string[]): Map<string, BlobRow> {
    const wanted = keys.filter((key) => !this.#spares.get(datasetOf(key))?.has(key));
    const query = `SELECT ${COLUMNS} FROM blob_rows WHERE ${IN_LIST} AND size IS NOT NULL`;
    return new Map(this.#platform.sql<BlobRow>(query, JSON.stringify(wanted)).map((row) => [row.key, row]));
  }

  rowsOf(dataset: string): BlobRow[] {
    return this.#platform.sql(`SELECT ${COLUMNS} FROM blob_rows WHERE ${OF_DATASET}`, ...keyRangeOf(dataset));
  }

  bytesOf(dataset: string): number {
    const query = `SELECT total(size) AS bytes FROM blob_rows WHERE ${OF_DATASET}`;
    return this.#platform.sql<{ bytes: number }>(query, ...keyRangeOf(dataset))[0]?.bytes ?? 0;
  }

  setKv(keys: string[], kv: number): void {
    this.#platform.sql(`UPDATE blob_rows SET kv = ? WHERE ${IN_LIST} AND kv != ?`, kv, JSON.stringify(keys), kv);
  }

  /** Stops trusting that KV holds a dataset's blobs, apart from those with the `certain` keys. */
  doubtKv(dataset: string, certain: Set<string>): void {
    const doubted = this.rowsOf(dataset).filter(({ key, kv }) => kv === InKv.YES && !certain.has(key));
    const keys = doubted.map(({ key }) => key);
    this.setKv(keys, InKv.MAYBE);
  }

  /** These blobs must be unused, and not in KV. */
  setSpares(dataset: string, keys: string[]): void {
    if (keys.length > 0) this.#spares.set(dataset, new Set(keys));
    else this.#spares.delete(dataset);
  }

  /** Deletes a blob that KV does not have. */
  delete(key: string): void {
    this.#platform.sql('DELETE FROM blob_rows WHERE key = ?', key);
    dropUnmigratedText(this.#platform.sql, key);
  }

  /** Drops the text. From here on a commit that lists the blob is told to send it again. */
  dropText(key: string): void {
    const update = 'UPDATE blob_rows SET size = NULL, body = NULL, kv = min(kv, ?) WHERE key = ? AND size IS NOT NULL';
    this.#platform.sql(update, InKv.MAYBE, key);
    dropUnmigratedText(this.#platform.sql, key);
  }

  /** Call this once KV no longer has the blob. Its row stays if it has been uploaded again meanwhile. */
  forget(key: string): void {
    this.#platform.sql('DELETE FROM blob_rows WHERE key = ? AND size IS NULL', key);
    this.setKv([key], InKv.NO);
  }

  erase(): void {
    this.#spares.clear();
    for (const table of ['blob_rows', 'bodies']) this.#platform.sql(`DELETE FROM ${table}`);
  }

  /** Gives the end of a grace period that begins now, and sees to it that collection follows. */
  #beginGrace(dataset: string): number {
    const end = this.#platform.clock.now() + GRACE_MS;
    this.#collectBy(dataset, end);
    return end;
  }

  /** Gives the key of a row to overwrite, unless there is none or the blob has a row already. */
  #takeSpareFor(key: string): string | undefined {
    const spares = this.#spares.get(datasetOf(key));
    if (!spares) return undefined;
    spares.delete(key);
    const [spare] = spares;
    if (!spare || this.#platform.sql('SELECT 1 FROM blob_rows WHERE key = ?', key).length > 0) return undefined;
    spares.delete(spare);
    return spare;
  }
}

export function datasetOf(key: string): string {
  return key.slice(BLOB_PREFIX.length, key.lastIndexOf('/'));
}

export function hashOf(key: string): string {
  return key.slice(key.lastIndexOf('/') + 1);
}
