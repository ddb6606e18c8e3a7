import type { ShardSummary } from '../api/push-checks.ts';
import { BLOB_PREFIX, blobKey } from '../snapshot/catalog.ts';
import { allShardsOf, type Manifest, mergeShards, type Shard } from '../snapshot/manifest.ts';
import type { Blob } from '../snapshot/partition.ts';
import type { Platform } from './platform.ts';

/** An unused blob is kept this long, which outlasts any push, and any isolate's catalog while the stores answer. */
export const GRACE_MS = 10 * 60_000;

/** Whether KV holds a blob. A write or delete that failed leaves it at `MAYBE`. */
export const InKv = { NO: 0, MAYBE: 1, YES: 2 } as const;

export interface BlobRow {
  key: string;
  /** The size is null when the Registry does not store the text. */
  size: number | null;
  summary: string | null;
  kv: number;
}

const IN_LIST = 'key IN (SELECT value FROM json_each(?))';

/**
 * Stores shards and manifests. A blob that may be unreferenced has a `check_at`, which is when collection looks at it.
 * That time is set on upload, and again whenever the last manifest that lists the blob is let go.
 */
export class Blobs {
  readonly #platform: Platform;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  put(owner: string, { hash, text }: Blob, summary?: ShardSummary, kv: number = InKv.NO): void {
    const { sql, clock } = this.#platform;
    const key = blobKey(owner, hash);
    sql('INSERT OR IGNORE INTO bodies VALUES (?, ?)', key, text);
    sql(
      `INSERT INTO blobs VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
       SET size = excluded.size, summary = coalesce(excluded.summary, summary), check_at = excluded.check_at`,
      ...[key, text.length, summary ? JSON.stringify(summary) : null, kv, clock.now() + GRACE_MS],
    );
  }

  /** Records a key that was found in KV. It may have been uploaded since, and be thought not to be there. */
  noteFound(key: string): void {
    const { sql, clock } = this.#platform;
    const upsert =
      'INSERT INTO blobs VALUES (?, NULL, NULL, ?, ?) ON CONFLICT DO UPDATE SET kv = excluded.kv WHERE kv < excluded.kv';
    sql(upsert, key, InKv.MAYBE, clock.now() + GRACE_MS);
  }

  text(key: string): string | undefined {
    return this.#platform.sql<{ text: string }>('SELECT text FROM bodies WHERE key = ?', key)[0]?.text;
  }

  manifest<Kind extends Manifest = Manifest>(owner: string, hash: string | undefined): Kind | undefined {
    const text = hash && this.text(blobKey(owner, hash));
    return text ? (JSON.parse(text) as Kind) : undefined;
  }

  /** Gives the rows of some shards, and passes over any shard that is not stored. */
  entries<Row>(owner: string, hashes: string[]): Map<string, Row[]> {
    const texts = hashes.flatMap((hash) => this.text(blobKey(owner, hash)) ?? []);
    return mergeShards(texts.map((text) => JSON.parse(text) as Shard<Row>));
  }

  /** The keys of a manifest and of all that it lists. */
  keysOf(owner: string, hash: string): string[] {
    const manifest = this.manifest(owner, hash);
    return [...(manifest ? allShardsOf(manifest) : []), hash].map((each) => blobKey(owner, each));
  }

  /** Gives the rows of those `keys` whose text is stored. */
  stored(keys: string[]): Map<string, BlobRow> {
    const query = `SELECT key, size, summary, kv FROM blobs WHERE ${IN_LIST} AND size IS NOT NULL`;
    return new Map(this.#platform.sql<BlobRow>(query, JSON.stringify(keys)).map((row) => [row.key, row]));
  }

  bytesOf(owner: string): number {
    const query = 'SELECT total(size) AS bytes FROM blobs WHERE key > ? AND key < ?';
    return this.#platform.sql<{ bytes: number }>(query, blobKey(owner, ''), blobKey(owner, '~'))[0]?.bytes ?? 0;
  }

  setKv(keys: string[], kv: number): void {
    this.#platform.sql(`UPDATE blobs SET kv = ? WHERE ${IN_LIST} AND kv != ?`, kv, JSON.stringify(keys), kv);
  }

  setCheckAt(keys: string[], time: number | null): void {
    if (keys.length > 0)
      this.#platform.sql(`UPDATE blobs SET check_at = ? WHERE ${IN_LIST}`, time, JSON.stringify(keys));
  }

  nextCheckAt(): number {
    const query = 'SELECT min(check_at) AS time FROM blobs WHERE check_at IS NOT NULL';
    return this.#platform.sql<{ time: number | null }>(query)[0]?.time ?? Infinity;
  }

  due(now: number, limit: number): BlobRow[] {
    return this.#platform.sql(
      'SELECT key, size, summary, kv FROM blobs WHERE check_at <= ? ORDER BY check_at LIMIT ?',
      now,
      limit,
    );
  }

  /** Drops the text. From here on a commit that lists the blob is told to send it again. */
  dropText(key: string): void {
    this.#platform.sql('DELETE FROM bodies WHERE key = ?', key);
    this.#platform.sql(
      'UPDATE blobs SET size = NULL, kv = min(kv, ?) WHERE key = ? AND size IS NOT NULL',
      InKv.MAYBE,
      key,
    );
  }

  /** Call this once KV no longer has the blob. Its row stays if it has been uploaded again meanwhile. */
  forget(key: string): void {
    this.#platform.sql('DELETE FROM blobs WHERE key = ? AND size IS NULL', key);
    this.setKv([key], InKv.NO);
  }
}

export function ownerOf(key: string): string {
  return key.slice(BLOB_PREFIX.length, key.lastIndexOf('/'));
}
