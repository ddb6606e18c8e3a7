import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Failure, messageOf } from '../base/errors.ts';
import { takeLock } from '../node/lock.ts';
import { tell } from '../node/terminal.ts';
import { CLUSTER_FOLDER, KV_FOLDER, REGISTRY_FOLDER, STORE_FOLDER } from './data-dir.ts';
import { migrate, needsMigration } from './migration.ts';
import { ALARMS_FILE, diskFault, type Fault, findFaults, LEAST_ROOM_BYTES } from './storage-check.ts';

/** This is more than it takes to start, so that a disk on the brink does not restart workerd over and over. */
const ROOM_TO_RESUME_BYTES = 4 * LEAST_ROOM_BYTES;
/** The temporary folder is often on the disk that is full. Linux also has one in memory. */
const PLACES_FOR_A_COPY = [tmpdir(), '/dev/shm'];

/**
 * Decides where workerd keeps its stores. That is the data directory while the Registry can run there. Otherwise it is
 * a temporary copy of KV, which needs no room on a full disk, and leaves damaged files as they are.
 */
export class Storage {
  readonly #dataDir: string;
  readonly #clustered: boolean;
  readonly #said = new Set<string>();
  #faults: Fault[] = [];
  #copy: string | undefined;

  constructor(dataDir: string, clustered: boolean) {
    this.#dataDir = dataDir;
    this.#clustered = clustered;
  }

  /** Gives the folder for a workerd that is about to start. No other may be running. */
  open(): { path: string; kvOnly: boolean } {
    if (this.#clustered) {
      // The bucket has the data, and workerd replaces the copies here from it.
      this.#insistOnLock();
      return { path: join(this.#dataDir, CLUSTER_FOLDER), kvOnly: false };
    }
    if (needsMigration(this.#dataDir)) this.#migrate();

    const wasKvOnly = this.#copy !== undefined;
    this.removeCopy();
    this.#faults = [...this.#takeLock(), ...findFaults(this.#dataDir)];
    this.#sayFaults(this.#faults);

    if (!stopsRegistry(this.#faults)) {
      if (breaksKv(this.#faults)) this.#say('KV cannot be used, so names answer from the Registry alone');
      if (wasKvOnly) {
        this.#said.clear();
        warn('the data directory can be used again, and the Registry is back');
      }
      return { path: join(this.#dataDir, STORE_FOLDER), kvOnly: false };
    }
    if (breaksKv(this.#faults)) throw new Failure('neither the Registry nor KV can be used, so no name could answer');
    this.#copy = copyKv(this.#dataDir);
    const isRegistrySound = this.#faults.every(({ part }) => part === 'disk');
    if (isRegistrySound) copyRegistry(this.#dataDir, this.#copy);
    this.#say("the Registry is down, so names answer from KV's last checkpoint, and pushes and changes are refused");
    return { path: this.#copy, kvOnly: true };
  }

  /** Says whether workerd should start again on other storage. `sawError` is whether a store has failed it lately. */
  shouldReopen(sawError: boolean): boolean {
    if (this.#copy) {
      // Files that are being repaired may look sound when half copied, so only the disk is waited for.
      const onlyDisk = this.#faults.every(({ part }) => part === 'disk');
      return onlyDisk && !diskFault(this.#dataDir, ROOM_TO_RESUME_BYTES);
    }
    if (!sawError || this.#clustered) return false;
    const faults = findFaults(this.#dataDir);
    this.#sayFaults(faults);
    // With KV broken too, a restart would lose the only answers left, which are those in memory.
    return stopsRegistry(faults) && !breaksKv(faults);
  }

  removeCopy(): void {
    if (this.#copy) rmSync(this.#copy, { recursive: true, force: true, maxRetries: 3 });
    this.#copy = undefined;
  }

  #migrate(): void {
    this.#insistOnLock();
    // Another server may have done it while this one waited for the lock.
    if (!needsMigration(this.#dataDir)) return;
    migrate(this.#dataDir);
    warn(
      `the data in ${this.#dataDir} was migrated to ${STORE_FOLDER}/. The old do/ and kv/ are kept, and no longer used`,
    );
  }

  #insistOnLock(): void {
    const [fault] = this.#takeLock();
    if (fault) throw new Failure(fault.text);
  }

  #takeLock(): Fault[] {
    const file = join(this.#dataDir, 'lock');
    try {
      if (takeLock(file)) return [];
    } catch (error) {
      const text = `${file} cannot be locked (${messageOf(error)}). It holds no records, so remove it and start again`;
      return [diskFault(this.#dataDir, LEAST_ROOM_BYTES) ?? { part: 'other', text }];
    }
    throw new Failure(`another kubedoh serve is using ${this.#dataDir}: stop it, or choose another --data-dir`);
  }

  #sayFaults(faults: Fault[]): void {
    for (const { text } of faults) this.#say(text);
  }

  /** The same fault is found at every check, and is worth saying once. */
  #say(text: string): void {
    if (!this.#said.has(text)) warn(text);
    this.#said.add(text);
  }
}

function warn(text: string): void {
  tell(`kubedoh: ${text}`);
}

function stopsRegistry(faults: Fault[]): boolean {
  return faults.some(({ part }) => part !== 'kv');
}

function breaksKv(faults: Fault[]): boolean {
  return faults.some(({ part }) => part === 'kv');
}

/** A copy needs no alarms, and SQLite makes its shared-memory files anew. Either may be what is broken. */
function isWorthCopying(file: string): boolean {
  return !basename(file).startsWith(ALARMS_FILE) && !file.endsWith('-shm');
}

/** Copies KV to the first place that has room, and gives the new folder. */
function copyKv(dataDir: string): string {
  const kv = join(dataDir, STORE_FOLDER, KV_FOLDER);
  if (!existsSync(kv)) throw new Failure(`the Registry cannot run, and there is no ${kv} to answer from`);
  const causes: string[] = [];
  for (const place of PLACES_FOR_A_COPY) {
    let copy: string | undefined;
    try {
      copy = mkdtempSync(join(place, 'kubedoh-kv-'));
      cpSync(kv, join(copy, KV_FOLDER), { recursive: true, filter: isWorthCopying });
      const fault = diskFault(copy, LEAST_ROOM_BYTES);
      if (fault) throw new Error(`${place} is full`);
      return copy;
    } catch (error) {
      causes.push(messageOf(error));
      if (copy) rmSync(copy, { recursive: true, force: true });
    }
  }
  throw new Failure(`cannot copy KV to answer from it (${causes.join('; ')}): set TMPDIR to a folder that has room`);
}

/** KV lacks the last changes, such as a token's revocation. A copy of the Registry beside it can still write them. */
function copyRegistry(dataDir: string, copy: string): void {
  const registry = join(dataDir, STORE_FOLDER, REGISTRY_FOLDER);
  if (!existsSync(registry)) return;
  try {
    cpSync(registry, join(copy, REGISTRY_FOLDER), { recursive: true, filter: isWorthCopying });
    if (diskFault(copy, ROOM_TO_RESUME_BYTES)) throw new Error('there is no room');
  } catch (error) {
    rmSync(join(copy, REGISTRY_FOLDER), { recursive: true, force: true });
    warn(`the Registry cannot be copied (${messageOf(error)}), so its last few seconds of changes are not in effect`);
  }
}
