// Runs workerd on behalf of `kubedoh serve`. It is a process of its own so that it outlives a SIGKILL of its
// parent by the moment that it takes to stop workerd, which would otherwise keep the port and the data.

import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { Miniflare } from 'miniflare';
import { Failure, messageOf } from '../base/errors.ts';
import { printable } from '../base/printable.ts';
import { pause } from '../node/http.ts';
import { tell } from '../node/terminal.ts';
import { miniflareOptions } from './miniflare-options.ts';
import type { HostReply, HostRequest, Started } from './runtime.ts';
import { Storage } from './storage.ts';

const CHECK_EVERY_MS = 2000;
/** A line like this is only a reason to look at the files. What is found there decides. */
const STORAGE_ERROR = /SQLITE_|No space left|quota exceeded|internal error/i;
/** workerd prints this for every failed call. It names no file, and its stack is a list of addresses. */
const NATIVE_NOISE = /^stack: |^\w+ = .*workerd\/.*SQLITE_/;

const script = readFileSync(new URL('./worker.js', import.meta.url), 'utf8');
const usualTempFolder = tmpdir();
let miniflare: Miniflare | undefined;
let storage: Storage | undefined;
/** This is the request that workerd now runs for, with the port that it got. */
let running: HostRequest | undefined;
let sawStorageError = false;
let lastTurn: Promise<unknown> = Promise.resolve();

function relayLog({ message }: { message: string }): void {
  if (STORAGE_ERROR.test(message)) sawStorageError = true;
  const lines = message.split('\n').filter((line) => !NATIVE_NOISE.test(line));
  if (lines.length > 0) tell(lines.join('\n'));
}

async function start(request: HostRequest): Promise<Started> {
  running = undefined;
  await miniflare?.dispose();
  storage ??= new Storage(request.dataDir);
  const { path, kvOnly } = storage.open();
  // Miniflare writes temporary files too, and the copy of KV is known to be where there is room.
  process.env.TMPDIR = kvOnly ? path : usualTempFolder;
  miniflare = new Miniflare({
    ...miniflareOptions({ ...request, dataDir: path, kvOnly, script }),
    handleStructuredLogs: relayLog,
  });
  const port = Number((await miniflare.unsafeGetDirectURL()).port);
  running = { ...request, port };
  return { port, kvOnly };
}

/** The parent and the storage may both ask for a start, and two must never overlap. */
function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
  const turn = lastTurn.then(work);
  lastTurn = turn.catch(() => {});
  return turn;
}

function explain(error: unknown): string {
  return error instanceof Failure ? error.message : `cannot start workerd: ${messageOf(error)}`;
}

/** Moves workerd to a copy of KV when its storage fails, and back when a full disk has room again. */
async function followStorage(): Promise<void> {
  const sawError = sawStorageError;
  sawStorageError = false;
  if (running && storage?.shouldReopen(sawError)) await start(running);
}

process.on('message', async (request: HostRequest) => {
  const reply = await inTurn(() => start(request)).catch((error): HostReply => ({ error: explain(error) }));
  if (process.connected) process.send?.(reply);
});

// Miniflare's exit hook kills workerd. All that was acknowledged is already on disk.
process.on('disconnect', () => process.exit());
process.on('exit', () => storage?.removeCopy());
if (!process.connected) process.exit();

for (;;) {
  await pause(CHECK_EVERY_MS);
  await inTurn(followStorage).catch((error) => {
    tell(`kubedoh: ${printable(explain(error))}`);
    process.exit(1);
  });
}
