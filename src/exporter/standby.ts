import { isProblem } from '../api/problem.ts';
import type { Head } from '../api/push.ts';
import { parseDuration } from '../base/duration.ts';
import { type ExporterConfig, intervalMsOf } from '../config/exporter.ts';
import type { Snapshot } from './model.ts';
import type { Pusher } from './push.ts';

/** The lease's owner has this long to push a change, on top of `minPushInterval`. */
const OWNER_TIME_MS = 6000;
const CLAIM_RETRY_MS = 1000;
/** An owner that keeps its lease for this long after a change is alive, and sees the cluster differently. */
const CLAIM_FOR_MS = 25_000;

/**
 * Asks for the lease on behalf of a watcher that lacks it. While nothing changes, it asks three times in an interval.
 * When a change stays unpushed, it claims the lease, which the Registry grants if the owner has fallen silent.
 */
export class Standby {
  readonly #pusher: Pusher;
  readonly #pollMs: number;
  readonly #ownerTimeMs: number;
  #pollAt = 0;
  /** At this time, the standby looks at whether the owner has pushed the changes that the standby has seen. */
  #lookAt = Infinity;
  #lastChangeAt = 0;
  #seenRevision = 0;
  /**
   * A watcher that has lost the lease may not claim it back until it has agreed with the head. So two watchers that
   * see different things cannot take it from each other by turns.
   */
  #mayClaim = true;

  constructor(pusher: Pusher, config: ExporterConfig) {
    this.#pusher = pusher;
    this.#pollMs = intervalMsOf(config) / 3;
    this.#ownerTimeMs = parseDuration(config.minPushInterval) + OWNER_TIME_MS;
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
    this.#lookAt = Math.min(this.#lookAt, this.#lastChangeAt + this.#ownerTimeMs);
  }

  noteLeaseLost(): void {
    this.#mayClaim = false;
    this.#lookAt = performance.now() + CLAIM_RETRY_MS;
  }

  /** Gives the head if this watcher now owns the lease. It rejects with `lease-held` if another one does. */
  async takeLease(snapshot: Snapshot): Promise<Head> {
    const isLookDue = performance.now() >= this.#lookAt;
    const shouldClaim = isLookDue && (await this.#look(snapshot));
    const head = await this.#pusher.takeLease(snapshot.uid, shouldClaim ? { claim: true } : {}).catch((error) => {
      if (isProblem(error, 'lease-held')) this.#pollAt = performance.now() + this.#pollMs;
      throw error;
    });
    this.#pollAt = 0;
    return head;
  }

  /** Compares the snapshot with the head, plans the next look, and says whether to claim the lease now. */
  async #look({ blob }: Snapshot): Promise<boolean> {
    const startedAt = performance.now();
    const head = await this.#pusher.head();
    const ownerHasPushed = head.revision !== this.#seenRevision;
    this.#seenRevision = head.revision;
    const now = performance.now();
    if (head.manifest === blob.hash) {
      this.#mayClaim = true;
      this.#lookAt = this.#lastChangeAt > startedAt ? now + this.#ownerTimeMs : Infinity;
      return false;
    }
    if (now - this.#lastChangeAt > this.#ownerTimeMs + CLAIM_FOR_MS) this.#lookAt = Infinity;
    else this.#lookAt = now + (ownerHasPushed || !this.#mayClaim ? OWNER_TIME_MS : CLAIM_RETRY_MS);
    return this.#mayClaim && !ownerHasPushed;
  }
}
