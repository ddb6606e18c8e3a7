const READ_EVERY_MS = 10_000;

/** Keeps the token in memory, so that a query does not cost a read of its file. */
export class KeptToken {
  readonly #read: () => Promise<string | undefined>;
  #token: string | undefined;
  #readAt = -Infinity;
  #reading: Promise<string | undefined> | undefined;

  constructor(read: () => Promise<string | undefined>) {
    this.#read = read;
  }

  async current(): Promise<string | undefined> {
    return performance.now() - this.#readAt < READ_EVERY_MS ? this.#token : this.reread();
  }

  reread(): Promise<string | undefined> {
    this.#reading ??= this.#readOrKeep().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #readOrKeep(): Promise<string | undefined> {
    try {
      this.#token = await this.#read();
    } catch (error) {
      // A file may be empty or missing while it is being replaced, and the token that it held may still be good.
      if (this.#token === undefined) throw error;
    }
    this.#readAt = performance.now();
    return this.#token;
  }
}
