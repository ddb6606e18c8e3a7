// Runs workerd on behalf of `kubedoh serve`. It is a process of its own so that it outlives a SIGKILL of its
// parent by the moment that it takes to stop workerd, which would otherwise keep the port and the data.

import { Failure, messageOf } from '../base/errors.ts';
import { printable } from '../base/quoting.ts';
import { pause } from '../node/http.ts';
import { tell } from '../node/terminal.ts';
import type { HostReply, HostRequest, Started } from './runtime.ts';
import { Storage } from './storage.ts';
import { Workerd } from './workerd/process.ts';

const CHECK_EVERY_MS = 2000;
/** This keeps a workerd that crashes at once from using a whole core. */
const RESTART_AFTER_MS = 250;
/** A line like this is only a reason to look at the files. What is found there decides. */
const STORAGE_ERROR = /SQLITE_|No space left|quota exceeded|internal error/i;
/** workerd prints this for every failed call. It names no file, and its stack is a list of addresses. */
const NATIVE_NOISE = /^stack: |\.c\+\+:\d+: .*SQLITE_/;

let workerd: Workerd | undefined;
let storage: Storage | undefined;
/** This is the request that workerd now runs for, with the port that it got. */
let running: HostRequest | undefined;
let sawStorageError = false;
let isStopping = false;
let lastTurn: Promise<unknown> = Promise.resolve();

function relayLog(line: string): void {
  if (STORAGE_ERROR.test(line)) sawStorageError = true;
  if (!NATIVE_NOISE.test(line)) tell(line);
}

async function start(request: HostRequest): Promise<Started> {
  running = undefined;
  await workerd?.kill();
  storage ??= new Storage(request.dataDir, request.peers !== undefined);
  const { path, kvOnly } = storage.open();
  workerd = new Workerd({ ...request, store: path, kvOnly }, relayLog);
  const port = await workerd.listening();
  running = { ...request, port };
  void restartWhenEnded(workerd, running);
  return { port, kvOnly };
}

async function restartWhenEnded(watched: Workerd, request: HostRequest): Promise<void> {
  const how = await watched.ended;
  // An end that was asked for is no crash.
  if (running !== request) return;
  running = undefined;
  tell(`kubedoh: workerd ${how}, and is being restarted`);
  await pause(RESTART_AFTER_MS);
  while (!running && !isStopping) {
    try {
      await inTurn(async () => running ?? start(request));
      tell('kubedoh: workerd is running again');
    } catch (error) {
      // workerd ends itself when it cannot reach the bucket, and a bucket may come back.
      if (!request.peers) giveUp(error);
      tell(`kubedoh: ${printable(explain(error))}`);
      await pause(CHECK_EVERY_MS);
    }
  }
}

async function stop(): Promise<void> {
  isStopping = true;
  running = undefined;
  await workerd?.drain();
  process.exit();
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

function giveUp(error: unknown): never {
  tell(`kubedoh: ${printable(explain(error))}`);
  process.exit(1);
}

/** Moves workerd to a copy of KV when its storage fails, and back when a full disk has room again. */
async function followStorage(): Promise<void> {
  const sawError = sawStorageError;
  sawStorageError = false;
  if (running && storage?.shouldReopen(sawError)) await start(running);
}

process.on('message', async (request: HostRequest | 'stop') => {
  if (request === 'stop') return stop();
  const reply = await inTurn(() => start(request)).catch((error): HostReply => ({ error: explain(error) }));
  if (process.connected) process.send?.(reply);
});

// A supervisor may signal every process of the service. The parent decides when this one stops.
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => {});
// The lock on the data goes with this process, so workerd must be gone first.
process.on('disconnect', async () => {
  isStopping = true;
  running = undefined;
  await workerd?.kill();
  process.exit();
});
process.on('exit', () => {
  void workerd?.kill();
  storage?.removeCopy();
});
if (!process.connected) process.exit();

for (;;) {
  await pause(CHECK_EVERY_MS);
  await inTurn(followStorage).catch(giveUp);
}
