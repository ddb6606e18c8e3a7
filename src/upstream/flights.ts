import { type Clock, sleep } from '../base/clock.ts';
import type { Reply } from '../dns/reply.ts';

const POLL_MS = 10;
const BEAT_MS = 50;
/** Silence is counted in a follower's own polls, so that a busy isolate does not make a leader look cancelled. */
const MAX_SILENT_POLLS = 20;

/** One question that some request, its leader, is asking the upstreams. */
interface Flight {
  /** The leader raises this for as long as it runs. */
  beats: number;
  /** This is the leader's deadline. */
  until: number;
  reply?: Reply;
}

export interface Outcome {
  reply: Reply;
  /** A failure that came only from the leader's own lack of budget is not passed on to others. */
  holdsForOthers: boolean;
}

/**
 * Lets identical questions share one request. On workerd a promise dies with the request that made it, and a cancelled
 * request runs no `finally`. So followers watch a plain value on timers of their own, and replace a silent leader.
 */
export class Flights {
  readonly #clock: Clock;
  readonly #flights = new Map<string, Flight>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Calls `ask` unless another request is already asking. Gives nothing if the deadline passes while it waits. */
  async share(key: string, deadline: number, ask: () => Promise<Outcome>): Promise<Reply | undefined> {
    this.#dropOverdue();
    while (this.#clock.now() < deadline) {
      const flight = this.#flights.get(key);
      if (!flight) return this.#lead(key, deadline, ask);
      await this.#follow(key, flight, deadline);
      if (flight.reply) return flight.reply;
    }
    return undefined;
  }

  async #lead(key: string, deadline: number, ask: () => Promise<Outcome>): Promise<Reply> {
    const flight: Flight = { beats: 0, until: deadline };
    this.#flights.set(key, flight);
    const beat = (): void => {
      flight.beats++;
      stopBeating = this.#clock.after(BEAT_MS, beat);
    };
    let stopBeating = this.#clock.after(BEAT_MS, beat);
    try {
      const { reply, holdsForOthers } = await ask();
      if (holdsForOthers) flight.reply = reply;
      return reply;
    } finally {
      stopBeating();
      this.#drop(key, flight);
    }
  }

  /** Waits until the flight has ended, its leader has gone silent, or the deadline has passed. */
  async #follow(key: string, flight: Flight, deadline: number): Promise<void> {
    let silentPolls = 0;
    while (this.#flights.get(key) === flight && this.#clock.now() < deadline) {
      const beatsBefore = flight.beats;
      await sleep(this.#clock, POLL_MS);
      silentPolls = flight.beats === beatsBefore ? silentPolls + 1 : 0;
      if (silentPolls >= MAX_SILENT_POLLS) this.#drop(key, flight);
    }
  }

  #drop(key: string, flight: Flight): void {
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
