import type { Platform } from './platform.ts';

type Sql = Platform['sql'];

/**
 * One step from a format to the next. It sees only SQL, because the types and schemas elsewhere describe the newest
 * format and will change under it.
 */
type Migration = (sql: Sql) => void;

function createTables(sql: Sql): void {
  sql(
    'CREATE TABLE IF NOT EXISTS documents (kind TEXT, id TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, id)) WITHOUT ROWID',
  );
  sql(
    'CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, size INTEGER, summary TEXT, kv INTEGER NOT NULL, check_at INTEGER) WITHOUT ROWID',
  );
  sql('CREATE INDEX IF NOT EXISTS blobs_to_check ON blobs (check_at) WHERE check_at IS NOT NULL');
  sql('CREATE TABLE IF NOT EXISTS bodies (key TEXT PRIMARY KEY, text TEXT NOT NULL)');
  sql('CREATE TABLE IF NOT EXISTS conflicts (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID');
}

/** 0.1.0 called recovery adoption, and recorded neither which shard families it knew nor which catalog it last sent to KV. */
function upgradeFirstRelease(sql: Sql): void {
  sql("UPDATE documents SET kind = 'recovery' WHERE kind = 'adoption'");
  const version = "(SELECT json_extract(json, '$.version') FROM documents WHERE kind = 'meta')";
  sql(`UPDATE documents SET json = json_set(json, '$.attemptedVersion', ${version}) WHERE kind = 'publishing'`);
  const families = ['namespaces', 'services', 'reverse', 'pods', 'imports', 'shared', 'labels', 'parents'];
  sql(
    "UPDATE documents SET json = json_set(json, '$.families', json(?)) WHERE kind = 'meta'",
    JSON.stringify(families),
  );
}

function createEvents(sql: Sql): void {
  sql(
    'CREATE TABLE IF NOT EXISTS events (pool TEXT, id INTEGER, total INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (pool, id)) WITHOUT ROWID',
  );
}

function createConfigHistory(sql: Sql): void {
  sql(
    'CREATE TABLE IF NOT EXISTS config_revisions (revision INTEGER PRIMARY KEY, summary TEXT NOT NULL, config TEXT NOT NULL)',
  );
}

function createRestoreTables(sql: Sql): void {
  sql('CREATE TABLE IF NOT EXISTS revoked_tokens (id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE)');
  sql(
    'CREATE TABLE IF NOT EXISTS staged (kind TEXT, id TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, id)) WITHOUT ROWID',
  );
}

/** Documents that change together come to share a row, and the config leaves the row that every push writes. */
function shareDocumentRows(sql: Sql): void {
  sql(`INSERT INTO documents SELECT 'config', '', json_extract(json, '$.config') FROM documents WHERE kind = 'meta'`);
  sql("UPDATE documents SET json = json_remove(json, '$.config', '$.format') WHERE kind = 'meta'");
  const shared = {
    status: "('meta', 'uptime', 'queries')",
    kv: "('publishing', 'budget', 'collection')",
    owner: "('cluster', 'contact', 'collectionDue')",
  };
  for (const [row, kinds] of Object.entries(shared)) {
    const joined = `SELECT ?, id, json_group_object(kind, json(json)) FROM documents WHERE kind IN ${kinds} GROUP BY id`;
    sql(`INSERT INTO documents ${joined}`, row);
    sql(`DELETE FROM documents WHERE kind IN ${kinds}`);
  }
  sql(
    "UPDATE documents SET json = json_object(kind, json(json)) WHERE kind NOT IN ('status', 'kv', 'owner', 'format')",
  );
}

/** A blob comes to take one row, with no index. The texts stay in `bodies`, since there may be gigabytes of them. */
function writeFewerRows(sql: Sql): void {
  sql(`CREATE TABLE blob_rows (key TEXT PRIMARY KEY, size INTEGER, summary TEXT, kv INTEGER NOT NULL,
       keep_until INTEGER NOT NULL, is_retired INTEGER NOT NULL DEFAULT 0, body BLOB) WITHOUT ROWID`);
  sql('INSERT INTO blob_rows SELECT key, size, summary, kv, coalesce(check_at, 0), 0, NULL FROM blobs');
  // A key is blob/<owner>/<hash>.
  const owner = "substr(key, 6, instr(substr(key, 6), '/') - 1)";
  sql(`INSERT INTO documents SELECT 'collectionDue', owner, json_object('owner', owner, 'at', min(check_at))
       FROM (SELECT ${owner} AS owner, check_at FROM blobs WHERE check_at IS NOT NULL) GROUP BY owner`);
  sql('DROP TABLE blobs');
  shareDocumentRows(sql);
  // 0.1.0 looks for the format only in this row, before it refuses a newer Registry.
  sql("INSERT INTO documents VALUES ('meta', '', '{}')");
}

function createLookUps(sql: Sql): void {
  sql(
    'CREATE TABLE look_ups (cluster TEXT, position INTEGER, name TEXT, PRIMARY KEY (cluster, position, name)) WITHOUT ROWID',
  );
}

/** 0.2.0 put a prefix on the hash of a token that is limited to namespaces. Documents lose it when they are loaded. */
function plainRevokedHashes(sql: Sql): void {
  sql("UPDATE OR IGNORE revoked_tokens SET hash = replace(hash, 'limited:', '') WHERE hash LIKE 'limited:%'");
}

/** A Registry's format is the number of these that have run on it. Never change one that has been released. */
export const MIGRATIONS: readonly Migration[] = [
  createTables,
  upgradeFirstRelease,
  createEvents,
  createConfigHistory,
  createRestoreTables,
  writeFewerRows,
  createLookUps,
  plainRevokedHashes,
];

/** Brings the Registry's storage to the newest format. Each step is a transaction, so a failure loses nothing. */
export function migrate({ sql, transaction }: Platform): void {
  const stored = storedFormat(sql);
  if (stored > MIGRATIONS.length) {
    throw new Error(`it has format ${stored}, and this release reads up to ${MIGRATIONS.length}: upgrade the Worker`);
  }
  for (const [index, migration] of MIGRATIONS.entries()) {
    if (index < stored) continue;
    transaction(() => {
      migration(sql);
      recordFormat(sql, index + 1);
    });
  }
}

/** 0.1.0 kept its format in the `meta` document, which a Registry lacks until it has recovered what KV holds. */
function storedFormat(sql: Sql): number {
  if (sql("SELECT name FROM sqlite_master WHERE name = 'documents'").length === 0) return 0;
  const query = "SELECT max(json_extract(json, '$.format')) AS format FROM documents WHERE kind IN ('format', 'meta')";
  const [row] = sql<{ format: number | null }>(query);
  return row?.format ?? 0;
}

function recordFormat(sql: Sql, format: number): void {
  sql("INSERT OR REPLACE INTO documents VALUES ('format', '', ?)", JSON.stringify({ format }));
  sql("UPDATE documents SET json = json_set(json, '$.format', CAST(? AS INTEGER)) WHERE kind = 'meta'", format);
}

/** 0.1.0 kept the texts of blobs in a table of their own. They are too many to move, so each stays until it is collected. */
export function unmigratedText(sql: Sql, key: string): string | undefined {
  return sql<{ text: string }>('SELECT text FROM bodies WHERE key = ?', key)[0]?.text;
}

export function dropUnmigratedText(sql: Sql, key: string): void {
  sql('DELETE FROM bodies WHERE key = ?', key);
}
