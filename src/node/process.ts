// How a long-running command treats its own process.

import { setFlagsFromString } from 'node:v8';

/** Aborts on the first SIGTERM or SIGINT, in place of dying at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  return stop.signal;
}

/** Left alone, V8 lets the heap grow to several times what is live, and a pod has a memory limit. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=25');
}

/** A single export is soon over, so it gives up some speed for a lower peak: V8 then shrinks the heap as it collects. */
export function keepHeapSmallest(): void {
  keepHeapSmall();
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--no-maglev');
  setFlagsFromString('--no-turbo-inlining');
}
