import { setImmediate as settle } from 'node:timers/promises';

/** Time that moves only when told to. Everything that a timer sets off runs before the next timer does. */
export class FakeClock {
  #time = Date.UTC(2027, 0, 1, 12);
  #timers = [];

  constructor(random) {
    this.random = random;
  }

  #offset = 0;

  now = () => this.#time + this.#offset;

  /** This is the time of the outside world, which no step changes. */
  trueNow = () => this.#time;

  /** Sets the wall clock forward or back. Timers run on as they were, as real ones do. */
  step(ms: number) {
    this.#offset += ms;
  }
  after = (ms, callback) => {
    const timer = { at: this.#time + Math.max(0, Math.ceil(ms)), callback };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  };

  sleep = (ms) => new Promise((resolve) => this.after(ms, resolve));

  async advance(ms) {
    await this.run(this.sleep(ms));
  }

  /** Lets time pass until `promise` settles. */
  async run(promise) {
    let done = false;
    const finish = () => {
      done = true;
    };
    promise.then(finish, finish);
    for (await settle(); !done; await settle()) {
      const timer = this.#timers.pop();
      if (!timer) throw new Error('deadlock: nothing is left that could settle the promise');
      this.#time = timer.at;
      timer.callback();
    }
    return promise;
  }
}
