import { existsSync, truncateSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';

/** This is long enough for a process that was just killed to let go. */
const LOCK_WAIT_MS = 3000;
const SQLITE = { BUSY: 5, NOT_A_DATABASE: 26 };

/** A database that is collected lets go of its lock. */
const held = new Map<string, DatabaseSync>();

/**
 * Locks a file for as long as this process runs, and gives false if another has it. SQLite's lock is the operating
 * system's, so it goes with the process however that ends.
 */
export function takeLock(file: string): boolean {
  if (held.has(file) && existsSync(file)) return true;
  const database = new DatabaseSync(file, { timeout: LOCK_WAIT_MS });
  try {
    // A journal on disk would need room there.
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
    held.set(file, database);
    return true;
  } catch (error) {
    database.close();
    const { errcode } = error as { errcode?: number };
    if (errcode === SQLITE.BUSY) return false;
    if (errcode !== SQLITE.NOT_A_DATABASE) throw error;
    // The file holds no records, so a damaged one need only be emptied.
    truncateSync(file);
    return takeLock(file);
  }
}
