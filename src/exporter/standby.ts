import { isProblem } from '../api/problem.ts';
import type { Head } from '../api/push.ts';
import { parseDuration } from '../base/time.ts';
import { type ExporterConfig, intervalMsOf } from '../config/exporter.ts';
import type { Snapshot } from './model.ts';
import type { Pusher } from './push.ts';

/** The leader has this long to push a change, on top of `minPushInterval`. */
const LEADER_TIME_MS = 6000;
const SEIZE_RETRY_MS = 1000;
/** A leader that keeps its lease for this long after a change is alive, and sees the cluster differently. */
const SEIZE_FOR_MS = 25_000;

/**
 * Asks for the lease on behalf of a watcher that lacks it. While nothing changes, it asks three times in an interval.
 * When a change stays unpushed, it seizes the lease, which the Registry grants if the leader has fallen silent.
 */
export class Standby {
  readonly #pusher: Pusher;
  readonly #pollMs: number;
  readonly #leaderTimeMs: number;
  #pollAt = 0;
  /** At this time, the standby looks at whether the leader has pushed the changes that the standby has seen. */
  #lookAt = Infinity;
  #lastChangeAt = 0;
  #seenRevision = 0;
  /**
   * A watcher that has lost the lease may not seize it back until it has agreed with the head. So two watchers that
   * see different things cannot take it from each other by turns.
   */
  #maySeize = true;

  constructor(pusher: Pusher, config: ExporterConfig) {
    this.#pusher = pusher;
    this.#pollMs = intervalMsOf(config) / 3;
    this.#leaderTimeMs = parseDuration(config.minPushInterval) + LEADER_TIME_MS;
  }

  get dueAt(): number {
    return Math.min(this.#pollAt, this.#lookAt);
  }

  /** Each session starts with this, and then asks for the lease at once. */
  begin(head: Head): void {
    this.#seenRevision = head.revision;
    this.#pollAt = 0;
    this.#lookAt = Infinity;
  }

  noteChange(): void {
    this.#lastChangeAt = performance.now();
    this.#lookAt = Math.min(this.#lookAt, this.#lastChangeAt + this.#leaderTimeMs);
  }

  noteLeaseLost(): void {
    this.#maySeize = false;
    this.#lookAt = performance.now() + SEIZE_RETRY_MS;
  }

  /** Gives the head if this watcher now owns the lease. It rejects with `lease-held` if another one does. */
  async takeLease(snapshot: Snapshot): Promise<Head> {
    const isLookDue = performance.now() >= this.#lookAt;
    const shouldSeize = isLookDue && (await this.#look(snapshot));
    const head = await this.#pusher.takeLease(snapshot.uid, shouldSeize ? { claim: true } : {}).catch((error) => {
      if (isProblem(error, 'lease-held')) this.#pollAt = performance.now() + this.#pollMs;
      throw error;
    });
    this.#pollAt = 0;
    return head;
  }

  /** Compares the snapshot with the head, plans the next look, and says whether to seize the lease now. */
  async #look({ blob }: Snapshot): Promise<boolean> {
    const startedAt = performance.now();
    const head = await this.#pusher.head();
    const leaderHasPushed = head.revision !== this.#seenRevision;
    this.#seenRevision = head.revision;
    const now = performance.now();
    if (head.manifest === blob.hash) {
      this.#maySeize = true;
      this.#lookAt = this.#lastChangeAt > startedAt ? now + this.#leaderTimeMs : Infinity;
      return false;
    }
    if (now - this.#lastChangeAt > this.#leaderTimeMs + SEIZE_FOR_MS) this.#lookAt = Infinity;
    else this.#lookAt = now + (leaderHasPushed || !this.#maySeize ? LEADER_TIME_MS : SEIZE_RETRY_MS);
    return this.#maySeize && !leaderHasPushed;
  }
}
