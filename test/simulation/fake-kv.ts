const DAY_MS = 86_400_000;
const MAX_LAG_MS = 30_000;
export const LATENCY_MS = 10;

/** KV as Cloudflare documents it: writes reach locations late, misses are cached too, and writes are limited. */
export class FakeKv {
  /** 'up', 'down', 'slow', or 'flaky', where a write that fails may have been made all the same. */
  mode = 'up';
  dailyQuota = Infinity;
  counts = { get: 0, put: 0, delete: 0, list: 0 };
  onPut = () => {};
  #clock;
  #history = new Map();
  #cache = new Map();
  #writesByDay = new Map();

  constructor(clock) {
    this.#clock = clock;
  }

  /** What KV holds once everything has spread. */
  latest(key) {
    return this.#history.get(key)?.at(-1).value ?? null;
  }

  keys() {
    return [...this.#history.keys()].filter((key) => this.latest(key) !== null);
  }

  /** Changes a key everywhere at once, behind the Registry's back. */
  tamper(key, value) {
    this.#history.set(key, [{ value, at: 0, lags: new Map() }]);
    this.#cache.clear();
  }

  at(location) {
    return {
      get: async (key, cacheSeconds = 60) => {
        await this.#reach('get');
        const now = this.#clock.now();
        const cached = this.#cache.get(`${location} ${key}`);
        const read = cached && now < cached.until ? cached : { value: this.#visible(location, key), until: Infinity };
        read.until = Math.min(read.until, now + cacheSeconds * 1000);
        this.#cache.set(`${location} ${key}`, read);
        return read.value;
      },
      put: (key, value) => this.#write('put', key, value),
      delete: (key) => this.#write('delete', key, null),
      list: async (prefix, cursor = '') => {
        await this.#reach('list');
        const all = [...this.#history.keys()].filter(
          (key) => key.startsWith(prefix) && key > cursor && this.#visible(location, key) !== null,
        );
        const keys = all.sort().slice(0, 25);
        return { keys, cursor: all.length > keys.length ? keys.at(-1) : undefined };
      },
    };
  }

  #visible(location, key) {
    const hasArrived = ({ at, lags }) => {
      if (!lags.has(location)) lags.set(location, this.#clock.random() * MAX_LAG_MS);
      return at + lags.get(location) <= this.#clock.now();
    };
    return this.#history.get(key)?.findLast(hasArrived)?.value ?? null;
  }

  async #reach(operation) {
    this.counts[operation]++;
    await this.#clock.sleep(this.mode === 'slow' ? this.#clock.random() * 3000 : LATENCY_MS);
    if (this.mode === 'down' || (this.mode === 'flaky' && this.#clock.random() < 0.2))
      throw new Error('KV is unavailable');
  }

  async #write(operation, key, value) {
    if (operation === 'put') this.onPut(key, value);
    await this.#reach(operation);
    const now = this.#clock.now();
    const history = this.#history.get(key) ?? [];
    const tooSoon = now - (history.at(-1)?.at ?? 0) < 1000;
    if (tooSoon || (this.mode === 'flaky' && this.#clock.random() < 0.2))
      throw new Error('KV PUT failed: 429 Too Many Requests');
    const day = `${operation} ${Math.floor(now / DAY_MS)}`;
    this.#writesByDay.set(day, (this.#writesByDay.get(day) ?? 0) + 1);
    if (this.#writesByDay.get(day) > this.dailyQuota) throw new Error('KV limit exceeded for the day');
    const settled = history.findLastIndex(({ at }) => at + MAX_LAG_MS <= now);
    this.#history.set(key, [...history.slice(Math.max(0, settled)), { value, at: now, lags: new Map() }]);
    if (this.mode === 'flaky' && this.#clock.random() < 0.2) throw new Error('the reply was lost');
  }
}
