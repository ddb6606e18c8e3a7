// Two ways to spend less time waiting: sharing one piece of work among those who want it, and trying several at once.

import { type Clock, sleep, withTimeout } from './time.ts';

const FIRST_LOOK_MS = 4;
const SLOWEST_LOOK_MS = 10;
const BEAT_MS = 50;
/** Silence is counted in a follower's own waits, so that a busy isolate does not make a leader look cancelled. */
const MAX_SILENCE_MS = 200;

/** One piece of work that some caller, its leader, is doing. */
interface Flight<Value> {
  /** The leader raises this for as long as it runs. */
  beats: number;
  /** This is the leader's deadline. */
  until: number;
  value?: Value;
  /** This settles when the leader has ended. Only Node may wait for it. */
  landed: Promise<void>;
}

export interface Work<Value> {
  deadline: number;
  run(): Promise<Value>;
  /** Says whether followers may take the leader's value. If not, or if the leader rejects, one of them leads next. */
  isShareable?(value: Value): boolean;
}

/**
 * Lets callers that want the same thing share one attempt at it. On workerd a promise dies with the request that made
 * it, and a cancelled request runs no `finally`. So followers there watch a plain value on timers of their own, and
 * replace a leader that has gone silent.
 */
export class SingleFlight<Value extends NonNullable<unknown>> {
  readonly #clock: Clock;
  readonly #sharesPromises: boolean;
  readonly #flights = new Map<string, Flight<Value>>();

  /** A program that runs only on Node sets `sharesPromises`, and needs no timers. */
  constructor(clock: Clock, { sharesPromises = false } = {}) {
    this.#clock = clock;
    this.#sharesPromises = sharesPromises;
  }

  get size(): number {
    this.#dropOverdue();
    return this.#flights.size;
  }

  /** Runs the work unless another caller is running it. Gives nothing if the deadline passes while it waits. */
  async share(key: string, work: Work<Value>): Promise<Value | undefined> {
    this.#dropOverdue();
    while (this.#clock.now() < work.deadline) {
      const flight = this.#flights.get(key);
      if (!flight) return this.#lead(key, work);
      await (this.#sharesPromises ? flight.landed : this.#watch(key, flight, work.deadline));
      if (flight.value !== undefined) return flight.value;
    }
    return undefined;
  }

  /** From now on, nobody joins the work that is under way. */
  clear(): void {
    this.#flights.clear();
  }

  async #lead(key: string, { deadline, run, isShareable }: Work<Value>): Promise<Value> {
    const { promise: landed, resolve: land } = Promise.withResolvers<void>();
    const flight: Flight<Value> = { beats: 0, until: deadline, landed };
    this.#flights.set(key, flight);
    let stopBeating: (() => void) | undefined;
    const beat = (): void => {
      flight.beats++;
      stopBeating = this.#clock.after(BEAT_MS, beat);
    };
    if (!this.#sharesPromises) beat();
    try {
      const value = await run();
      if (isShareable?.(value) ?? true) flight.value = value;
      return value;
    } finally {
      stopBeating?.();
      this.#drop(key, flight);
      land();
    }
  }

  /** Waits until the flight has ended, its leader has gone silent, or the deadline has passed. */
  async #watch(key: string, flight: Flight<Value>, deadline: number): Promise<void> {
    let silentMs = 0;
    let stepMs = FIRST_LOOK_MS;
    while (this.#flights.get(key) === flight && this.#clock.now() < deadline) {
      const beatsBefore = flight.beats;
      await sleep(this.#clock, stepMs);
      silentMs = flight.beats === beatsBefore ? silentMs + stepMs : 0;
      if (silentMs >= MAX_SILENCE_MS) this.#drop(key, flight);
      stepMs = Math.min(stepMs + 1, SLOWEST_LOOK_MS);
    }
  }

  #drop(key: string, flight: Flight<Value>): void {
    if (this.#flights.get(key) === flight) this.#flights.delete(key);
  }

  /** A cancelled leader that had no followers leaves its flight behind. The oldest flights come first. */
  #dropOverdue(): void {
    for (const [key, { until }] of this.#flights) {
      if (this.#clock.now() <= until + BEAT_MS) break;
      this.#flights.delete(key);
    }
  }
}

/** One try. Its signal aborts when another has succeeded, or at the deadline. */
export type Attempt<Result> = (signal: AbortSignal) => Promise<Result>;

/**
 * Gives the result of the first attempt to succeed, or rejects with an AggregateError. The next attempt is taken only
 * once the one before it has failed or has had its head start, and a slow one goes on beside it.
 */
export async function hedged<Result>(
  clock: Clock,
  attempts: Iterable<Attempt<Result>>,
  { headStartMs, deadline }: { headStartMs: number; deadline: AbortSignal },
): Promise<Result> {
  const started: Promise<Result>[] = [];
  const running = new Set<AbortController>();
  let isOver = deadline.aborted;
  function end(): void {
    isOver = true;
    for (const controller of running) controller.abort();
  }
  deadline.addEventListener('abort', end);
  const { promise: won, resolve: noteWin } = Promise.withResolvers<void>();
  for (const attempt of isOver ? [] : attempts) {
    const controller = new AbortController();
    running.add(controller);
    const result = attempt(controller.signal).finally(() => running.delete(controller));
    started.push(result);
    result.then(end).then(noteWin, () => {});
    await withTimeout(clock, headStartMs, Promise.race([result, won])).catch(() => {});
    if (isOver) break;
  }
  return Promise.any(started).finally(() => deadline.removeEventListener('abort', end));
}
