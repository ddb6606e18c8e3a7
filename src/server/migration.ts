// Release 0.1.0 ran on Miniflare, whose KV has another layout than workerd's own. The old files are only ever read.

import {
  closeSync,
  cpSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Failure, messageOf } from '../base/errors.ts';
import { KV_BLOBS_FOLDER, KV_FOLDER, REGISTRY_FOLDER, STORE_FOLDER } from './data-dir.ts';
import { damageIn } from './storage-check.ts';
import { KV_KEY, KV_OBJECT_ID } from './workerd/config.ts';

const OLD_KV_DATABASE =
  'miniflare-KVNamespaceObject/3bbd00d52323b7c0569a31837f6b9e9abecbb7df22fc9ae7049a82469e553b54.sqlite';
const OLD_KV_VALUES = 'SNAPSHOTS/blobs';

/** This is version 1 of the schema of workerd's KV. A later workerd migrates it as it would its own. */
const KV_SCHEMA = `
  CREATE TABLE schema (v INTEGER NOT NULL);
  INSERT INTO schema VALUES (1);
  CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB, blob TEXT, expiration INTEGER, metadata TEXT);
  CREATE INDEX entries_expiration ON entries(expiration);
  CREATE TABLE garbage (blob TEXT PRIMARY KEY, due INTEGER NOT NULL, key TEXT);
  CREATE TABLE clock (v INTEGER NOT NULL);
  INSERT INTO clock VALUES (0);`;
/** A larger value is kept in a file, which its row names. */
const MAX_INLINE_BYTES = 64 * 1024;

export function needsMigration(dataDir: string): boolean {
  const has = (folder: string): boolean => existsSync(join(dataDir, folder));
  return !has(STORE_FOLDER) && (has(REGISTRY_FOLDER) || has(KV_FOLDER));
}

/** Builds the new store aside, and renames it into place. A start that is killed before that begins again. */
export function migrate(dataDir: string): void {
  const staged = join(dataDir, `${STORE_FOLDER}.new`);
  try {
    rmSync(staged, { recursive: true, force: true });
    mkdirSync(staged);
    const registry = join(dataDir, REGISTRY_FOLDER);
    if (existsSync(registry)) cpSync(registry, join(staged, REGISTRY_FOLDER), { recursive: true, dereference: true });
    convertKv(dataDir, staged);
    flushAll(staged);
    renameSync(staged, join(dataDir, STORE_FOLDER));
  } catch (error) {
    rmSync(staged, { recursive: true, force: true });
    throw new Failure(
      `cannot migrate ${dataDir} (${messageOf(error)}). Nothing was changed: ` +
        'check its permissions, make room for a second copy of it, and start again',
    );
  }
}

function convertKv(dataDir: string, store: string): void {
  const [oldKv, newKv] = [join(dataDir, KV_FOLDER), join(store, KV_FOLDER)];
  const original = join(oldKv, OLD_KV_DATABASE);
  if (!existsSync(original)) return;

  // SQLite writes beside a database that it reads, so a copy is read.
  const file = join(newKv, KV_KEY, `${KV_OBJECT_ID}.sqlite`);
  const parts = ['', '-wal'].filter((suffix) => existsSync(original + suffix));
  for (const suffix of parts) cpSync(original + suffix, file + suffix, { dereference: true });
  // A damaged copy stays, so that it is reported like any damaged KV, and never passes for an empty one.
  if (damageIn(file, 'kv')) return;
  const entries = readOldEntries(file);
  for (const suffix of ['', '-wal', '-shm']) rmSync(file + suffix, { force: true });

  const database = new DatabaseSync(file);
  try {
    database.exec(`BEGIN; ${KV_SCHEMA}`);
    const insert = database.prepare('INSERT INTO entries (key, value, blob) VALUES (?, ?, ?)');
    for (const { key, id } of entries) {
      const valueFile = join(oldKv, OLD_KV_VALUES, id);
      // A value whose file was lost was missing before, too.
      if (!existsSync(valueFile)) continue;
      const value = readFileSync(valueFile);
      if (value.length <= MAX_INLINE_BYTES) insert.run(key, value, null);
      else insert.run(key, null, writeBlob(newKv, id, value));
    }
    database.exec('COMMIT');
  } finally {
    database.close();
  }
}

function readOldEntries(file: string): { key: string; id: string }[] {
  const database = new DatabaseSync(file);
  try {
    const hasTable = database.prepare("SELECT 1 FROM sqlite_master WHERE name = '_mf_entries'").get();
    const rows = hasTable ? database.prepare('SELECT key, blob_id FROM _mf_entries').all() : [];
    return rows.map((row) => ({ key: String(row.key), id: String(row.blob_id) }));
  } finally {
    database.close();
  }
}

/** Gives the name by which a row refers to the new file. */
function writeBlob(kv: string, id: string, value: Buffer): string {
  const name = `${KV_OBJECT_ID}/b/${id}`;
  const file = join(kv, KV_BLOBS_FOLDER, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, value);
  return name;
}

/** Without this, a power cut could keep the rename and lose what was renamed. */
function flushAll(folder: string): void {
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (!entry.isFile()) continue;
    const descriptor = openSync(join(entry.parentPath, entry.name), 'r+');
    fsyncSync(descriptor);
    closeSync(descriptor);
  }
}
