import { BUSY } from './resolver.ts';

/**
 * Starting a request takes as long as answering thirty queries from memory, and one turn of the event loop reads about
 * thirty datagrams. Starting many in one turn would leave the queries that need no request unread.
 */
const STARTS_PER_TURN = 2;
/** Work that has waited this long could not finish before its client gives up. */
const LONGEST_WAIT_MS = 1000;

interface Waiting {
  since: number;
  start(): void;
  shed(error: Error): void;
}

/** Paces the slow work that goes to one place, and sheds what cannot be done in time. */
export class Turns {
  readonly #mostRunning: number;
  readonly #waiting: Waiting[] = [];
  #running = 0;
  #startsLeft = STARTS_PER_TURN;
  #isNextTurnDue = false;

  constructor(mostRunning: number) {
    this.#mostRunning = mostRunning;
  }

  /** Runs the work in its turn, or rejects with `Busy`. */
  async take<Result>(work: () => Promise<Result>): Promise<Result> {
    await new Promise<void>((start, shed) => {
      this.#waiting.push({ since: performance.now(), start, shed });
      this.#advance();
    });
    try {
      return await work();
    } finally {
      this.#running--;
      this.#advance();
    }
  }

  #advance(): void {
    const waiting = this.#waiting;
    const tooOld = performance.now() - LONGEST_WAIT_MS;
    while (waiting[0] && waiting[0].since < tooOld) waiting.shift()?.shed(BUSY);
    // The newest goes first. Under overload the oldest has little time left, so serving in order would make all slow.
    while (waiting.length > 0 && this.#startsLeft > 0 && this.#running < this.#mostRunning) {
      this.#startsLeft--;
      this.#running++;
      waiting.pop()?.start();
    }
    if (this.#startsLeft === STARTS_PER_TURN || this.#isNextTurnDue) return;
    this.#isNextTurnDue = true;
    setImmediate(() => {
      this.#isNextTurnDue = false;
      this.#startsLeft = STARTS_PER_TURN;
      this.#advance();
    });
  }
}
