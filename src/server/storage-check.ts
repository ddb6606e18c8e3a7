import { randomBytes } from 'node:crypto';
import { accessSync, constants, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { messageOf } from '../base/errors.ts';
import { shellWord } from '../base/quoting.ts';
import { KV_FOLDER, REGISTRY_FOLDER, STORE_FOLDER } from './data-dir.ts';

/** workerd keeps the alarms of each class of object in a file of this name, and does not start if one is broken. */
export const ALARMS_FILE = 'metadata.sqlite';
/** With less room than this, workerd may be unable even to open KV, because SQLite writes beside what it reads. */
export const LEAST_ROOM_BYTES = 1024 * 1024;

const SQLITE_BUSY = 5;
const SQLITE_CORRUPT = 11;
const SQLITE_NOTADB = 26;

export interface Fault {
  /** A fault in `kv` leaves the Registry to answer. Any other leaves only KV. */
  part: 'disk' | 'registry' | 'kv' | 'other';
  /** This says what is wrong, and the way out. */
  text: string;
}

export function isBusy(error: unknown): boolean {
  return sqliteCodeOf(error) === SQLITE_BUSY;
}

/** An extended result code has the primary one in its lowest byte. */
function sqliteCodeOf(error: unknown): number {
  return ((error as { errcode?: number }).errcode ?? 0) & 0xff;
}

/** Tries a real write, because a count of free blocks knows nothing of quotas or of read-only mounts. */
export function diskFault(dataDir: string, roomBytes: number): Fault | undefined {
  const probe = join(dataDir, 'room-check');
  try {
    writeFileSync(probe, randomBytes(roomBytes));
    return undefined;
  } catch (error) {
    const isFull = ['ENOSPC', 'EDQUOT'].includes((error as NodeJS.ErrnoException).code ?? '');
    const text = isFull
      ? `the disk that holds ${dataDir} is full: free some space`
      : `${dataDir} cannot be written to (${messageOf(error)}): check its permissions and its disk`;
    return { part: 'disk', text };
  } finally {
    if (existsSync(probe)) rmSync(probe);
  }
}

/** Lists a store's databases. Each class of object has a folder of them. */
function databasesIn(store: string): string[] {
  if (!existsSync(store)) return [];
  const folders = readdirSync(store, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const files = folders.flatMap(({ name }) => readdirSync(join(store, name)).map((file) => join(store, name, file)));
  return files.filter((file) => file.endsWith('.sqlite'));
}

/** Says how a database is damaged, if it is. It is opened only to read, so that the damage is kept as it was found. */
export function damageIn(file: string, part: Fault['part']): string | undefined {
  if (statSync(file).size === 0) {
    // SQLite would take this for a new database, and delete its log. An empty Registry recovers, but KV does not.
    const logBytes = statSync(`${file}-wal`, { throwIfNoEntry: false })?.size ?? 0;
    return logBytes > 0 || part === 'kv' ? 'it is empty' : undefined;
  }

  let database: DatabaseSync | undefined;
  try {
    database = new DatabaseSync(file, { readOnly: true });
    const verdict = database.prepare('PRAGMA quick_check(1)').get()?.quick_check;
    return verdict === 'ok' ? undefined : "it fails SQLite's integrity check";
  } catch (error) {
    // A sound database also fails to open when it is in use, or when the disk is full.
    return [SQLITE_CORRUPT, SQLITE_NOTADB].includes(sqliteCodeOf(error)) ? messageOf(error) : undefined;
  } finally {
    database?.close();
  }
}

function checkAccess(database: string, mode: number): void {
  for (const file of [database, `${database}-wal`, `${database}-shm`]) {
    if (existsSync(file)) accessSync(file, mode);
  }
}

function wayOut(file: string, store: string): string {
  if (basename(file) === ALARMS_FILE) {
    return `It holds no records, so move ${basename(file)}* out of ${dirname(file)} and start again`;
  }
  if (basename(store) === KV_FOLDER) return `Stop, and put back ${store} from a backup`;
  const move = `mv ${shellWord(store)} ${shellWord(`${store}.broken`)}`;
  return `Stop, run \`${move}\` and start again: an empty Registry recovers from KV`;
}

function faultsIn(store: string, part: Fault['part'], mode: number): Fault[] {
  const unusable = (path: string, error: unknown): string =>
    `${path} cannot be opened (${messageOf(error)}): check its owner and permissions, and start again`;
  const faultOf = (file: string): Fault[] => {
    const affected = basename(file) === ALARMS_FILE ? 'other' : part;
    try {
      checkAccess(file, mode);
      const damage = damageIn(file, affected);
      return damage ? [{ part: affected, text: `${file} is damaged (${damage}). ${wayOut(file, store)}` }] : [];
    } catch (error) {
      return [{ part: affected, text: unusable(file, error) }];
    }
  };
  try {
    return databasesIn(store).flatMap(faultOf);
  } catch (error) {
    // workerd cannot reach the alarms in a folder that cannot be listed, and so would not start.
    const text = unusable(store, error);
    return [
      { part, text },
      { part: 'other', text },
    ];
  }
}

/** Finds what would keep workerd from using a data directory. It may be called while workerd runs. */
export function findFaults(dataDir: string): Fault[] {
  const disk = diskFault(dataDir, LEAST_ROOM_BYTES);
  // On a read-only disk no file can be written, and that is one fault rather than many.
  const mode = disk ? constants.R_OK : constants.R_OK | constants.W_OK;
  return [
    ...(disk ? [disk] : []),
    ...faultsIn(join(dataDir, STORE_FOLDER, REGISTRY_FOLDER), 'registry', mode),
    ...faultsIn(join(dataDir, STORE_FOLDER, KV_FOLDER), 'kv', mode),
  ];
}
