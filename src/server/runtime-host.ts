// Runs workerd on behalf of `kubedoh serve`. It is a process of its own so that it outlives a SIGKILL of its
// parent by the moment that it takes to stop workerd, which would otherwise keep the port and the data.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Miniflare } from 'miniflare';
import { messageOf } from '../base/errors.ts';
import { miniflareOptions } from './miniflare-options.ts';
import type { HostReply, HostRequest } from './runtime.ts';

/** This is long enough for the host of a `serve` that was just killed to let go. */
const LOCK_WAIT_MS = 3000;

const script = readFileSync(new URL('./worker.js', import.meta.url), 'utf8');
let miniflare: Miniflare | undefined;
let lock: DatabaseSync | undefined;

/** SQLite's lock is the operating system's, so it goes with the process however that ends. */
function lockDataDir(dataDir: string): DatabaseSync {
  const database = new DatabaseSync(join(dataDir, 'lock'), { timeout: LOCK_WAIT_MS });
  try {
    database.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
  } catch {
    throw new Error(`another kubedoh serve is using ${dataDir}: stop it, or choose another --data-dir`);
  }
  return database;
}

async function start(request: HostRequest): Promise<HostReply> {
  if (!lock?.isOpen) lock = lockDataDir(request.dataDir);
  await miniflare?.dispose();
  miniflare = new Miniflare({
    ...miniflareOptions({ ...request, script }),
    handleStructuredLogs: ({ message }: { message: string }) => console.error(message),
  });
  return { port: Number((await miniflare.unsafeGetDirectURL()).port) };
}

process.on('message', async (request: HostRequest) => {
  const reply = await start(request).catch((error): HostReply => ({ error: messageOf(error) }));
  if (process.connected) process.send?.(reply);
});

// Miniflare's exit hook kills workerd. All that was acknowledged is already on disk.
process.on('disconnect', () => process.exit());
if (!process.connected) process.exit();
