// Keeps a copy in a folder: `kubedoh-copy.json`, and each blob in `kubedoh-blobs/` under its hash. The folder may
// hold somebody else's files too, hence those names.

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, UsageError } from '../../base/errors.ts';
import { takeLock } from '../../node/lock.ts';
import type { CopyStore } from '../../replica/following/link.ts';

/** The copy lists every name of the fleet, so it is for its owner alone. */
const FOLDER_MODE = 0o700;
export const FILE_MODE = 0o600;
const BLOB_NAME = /^[0-9a-f]{32}$/;

export function textOf(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return undefined;
  }
}

/** A file that cannot be deleted does no harm, since nothing refers to it. */
function remove(path: string): void {
  try {
    rmSync(path, { force: true, recursive: true });
  } catch {}
}

async function flush(path: string): Promise<void> {
  const file = await open(path).catch(() => undefined);
  await file?.sync().finally(() => file.close());
}

export class DiskStore implements CopyStore {
  readonly #saved: string;
  readonly #blobs: string;
  readonly #lock: string;
  readonly #unflushed = new Set<string>();

  /** Makes the folder if need be, and keeps any other replica out of it for as long as this process runs. */
  constructor(folder: string) {
    this.#saved = join(folder, 'kubedoh-copy.json');
    this.#blobs = join(folder, 'kubedoh-blobs');
    this.#lock = join(folder, 'kubedoh.lock');
    let isOurs: boolean;
    try {
      isOurs = this.#claimFolder();
    } catch (error) {
      throw new UsageError(
        `--replica: ${folder} cannot be used (${messageOf(error)}). Give a folder that can be written`,
      );
    }
    if (!isOurs)
      throw new UsageError(`--replica: another kubedoh is using ${folder}. Give each replica its own folder`);
  }

  open(): { saved: string | undefined; sizes: Map<string, number> } {
    const hashes = readdirSync(this.#blobs).filter((name) => BLOB_NAME.test(name));
    const sizes = new Map(hashes.map((hash) => [hash, statSync(join(this.#blobs, hash)).size]));
    return { saved: textOf(this.#saved), sizes };
  }

  read(hash: string): string | undefined {
    return textOf(join(this.#blobs, hash));
  }

  write(hash: string, text: string): void {
    mkdirSync(this.#blobs, { recursive: true, mode: FOLDER_MODE });
    writeFileSync(join(this.#blobs, hash), text, { mode: FILE_MODE });
    this.#unflushed.add(hash);
  }

  remove(hash: string): void {
    this.#unflushed.delete(hash);
    remove(join(this.#blobs, hash));
  }

  async save(text: string): Promise<void> {
    for (const hash of [...this.#unflushed]) {
      await flush(join(this.#blobs, hash));
      this.#unflushed.delete(hash);
    }
    await flush(this.#blobs);
    await writeFile(`${this.#saved}.new`, text, { mode: FILE_MODE, flush: true });
    await rename(`${this.#saved}.new`, this.#saved);
  }

  removeSaved(): void {
    remove(this.#saved);
  }

  reopenIfEmptied(): boolean {
    if (existsSync(this.#lock) && existsSync(this.#blobs)) return false;
    try {
      this.#claimFolder();
    } catch {
      // The next write fails too, and says why.
    }
    return true;
  }

  #claimFolder(): boolean {
    mkdirSync(this.#blobs, { recursive: true, mode: FOLDER_MODE });
    return takeLock(this.#lock);
  }
}
