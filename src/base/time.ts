// Clocks, waiting, and durations as people write them.

/** Time and chance are passed as an argument, so that a simulation can own both. */
export interface Clock {
  now(): number;
  random(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  random: () => Math.random(),
  after(ms, callback) {
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
};

/** A clock that goes back by more than this has been set back. Anything less is the skew between two machines. */
export const CLOCK_STEP_MS = 2000;

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

export function withTimeout<Value>(clock: Clock, ms: number, work: Promise<Value>): Promise<Value> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => reject(new Error(`no answer within ${Math.round(ms)} ms`)));
    work.then(resolve, reject).finally(cancel);
  });
}

/** The wait doubles with each failure, up to `mostMs`. Up to half is taken off at random, so that callers spread out. */
export function backoffMs(clock: Clock, failures: number, firstMs: number, mostMs: number): number {
  return Math.min(mostMs, firstMs * 2 ** (failures - 1)) * (1 - clock.random() / 2);
}

/** Writes a time, given in milliseconds since 1970, as the API and messages show it. */
export function isoTime(time: number): string {
  return new Date(time).toISOString();
}

export const DAY_MS = 86_400_000;
const UNIT_MS: Readonly<Record<string, number>> = { d: DAY_MS, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

export const DURATION_PATTERN = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

/** Reads a duration as Go writes it, with days: `500ms`, `1m30s`, `90d`. Gives milliseconds, or NaN. */
export function parseDuration(text: string): number {
  if (!DURATION_PATTERN.test(text)) return Number.NaN;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g)) {
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
  }
  return Math.round(total);
}

/** Rounds down to the largest unit that fits: `90s` is `1m`. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).find(([, size]) => ms >= size && size > 1) ?? ['s', 1000];
  return `${Math.max(0, Math.floor(ms / size))}${unit}`;
}

/** Writes a duration that somebody has set, with nothing rounded away: 90 seconds are `1m30s`. */
export function exactDuration(ms: number): string {
  const parts = Object.entries(UNIT_MS).map(([unit, size], at, units) => {
    const amount = Math.floor((ms % (units[at - 1]?.[1] ?? Infinity)) / size);
    return amount > 0 ? `${amount}${unit}` : '';
  });
  return parts.join('') || '0s';
}

const CLOCK_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d:\d\d))?)?$/i;

/** Reads a date, with or without a time of day. Without an offset it is in UTC, as every time that kubedoh shows is. */
export function parseClockTime(text: string): number | undefined {
  const [, date, time = '00:00', offset = 'Z'] = CLOCK_TIME.exec(text.trim()) ?? [];
  const parsed = date ? Date.parse(`${date}T${time}${offset}`) : NaN;
  return Number.isNaN(parsed) ? undefined : parsed;
}
