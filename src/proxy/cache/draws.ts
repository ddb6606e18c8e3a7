import { LRUCache } from 'lru-cache';
import type { Clock } from '../../base/clock.ts';
import { StoredAnswer } from './stored-answer.ts';

const MAX_DRAWS = 200;
const MAX_BYTES = 4 * 2 ** 20;
const BYTES_PER_STRING = 32;
/** An older draw may name a cluster that has since been drained. */
const MAX_SPAN_MS = 5 * 60_000;

const unpacked = (draw: string): StoredAnswer => new StoredAnswer(Buffer.from(draw, 'latin1'));

/** Keeps the latest answers for each weighted name, so that stale answers split as the Worker's did. */
export class Draws {
  /** Draws are kept as strings, because a small Buffer holds on to the whole pool that it was cut from. */
  readonly #samples = new LRUCache<string, string[]>({ maxSize: MAX_BYTES });
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(id: string, answer: StoredAnswer): void {
    const sample = [...(this.#samples.get(id) ?? []), answer.bytes.toString('latin1')].slice(-MAX_DRAWS);
    const isRecent = (draw: StoredAnswer): boolean =>
      answer.storedAt - draw.storedAt <= MAX_SPAN_MS && draw.generation >= answer.generation;
    const recent = sample.slice(sample.findIndex((draw) => isRecent(unpacked(draw))));
    this.#samples.set(id, recent, { size: recent.reduce((sum, draw) => sum + draw.length + BYTES_PER_STRING, 0) });
  }

  pick(id: string): StoredAnswer | undefined {
    const sample = this.#samples.get(id) ?? [];
    const draw = sample[Math.floor(this.#clock.random() * sample.length)];
    return draw === undefined ? undefined : unpacked(draw);
  }

  forget(id: string): void {
    this.#samples.delete(id);
  }
}
