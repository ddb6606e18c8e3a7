// On a server of one's own, the Registry shares its thread with every query, and a large push takes seconds. A
// transaction cannot pause, so one that has had its time is undone, and begun again once the queries have had a turn.
// The costly steps that it has finished are remembered, so each attempt gets further, and the last one only writes.

import { sleep } from '../../base/time.ts';
import type { Platform } from './platform.ts';

/** Other changes can keep outdating the finished steps, so after this many attempts the work runs to its end. */
const MAX_ATTEMPTS = 200;

/** A query takes several turns of the thread, and this lets those that are waiting have them all. */
const PAUSE_MS = 10;

class OutOfTime extends Error {}

interface Attempt {
  finishedSteps: Map<string, unknown>;
  allowedMs: number;
  /** The time runs from the first new step, because going over the finished ones again is no progress. */
  startedAt?: number;
}

export class Slices {
  readonly #platform: Platform;
  #attempt: Attempt | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** Runs a transaction until it gets to its end. It is a promise only if the first attempt ran out of time. */
  run<Result>(transaction: () => Result, finishedSteps = new Map(), attempts = 1): Result | Promise<Result> {
    const { clock, sliceMs } = this.#platform;
    if (sliceMs === undefined) return transaction();
    this.#attempt = { finishedSteps, allowedMs: attempts < MAX_ATTEMPTS ? sliceMs : Infinity };
    try {
      return transaction();
    } catch (error) {
      if (!(error instanceof OutOfTime)) throw error;
      return sleep(clock, PAUSE_MS).then(() => this.run(transaction, finishedSteps, attempts + 1));
    } finally {
      this.#attempt = undefined;
    }
  }

  /** `compute` must write nothing, and `key` must name all that its result depends on, apart from the call's input. */
  step<Result>(key: string, compute: () => Result): Result {
    const attempt = this.#attempt;
    if (!attempt) return compute();
    if (attempt.finishedSteps.has(key)) return attempt.finishedSteps.get(key) as Result;
    const now = this.#platform.clock.now();
    if (now - (attempt.startedAt ?? Infinity) >= attempt.allowedMs) throw new OutOfTime();
    const result = compute();
    if (result === undefined) return result;
    attempt.finishedSteps.set(key, result);
    attempt.startedAt ??= now;
    return result;
  }
}
