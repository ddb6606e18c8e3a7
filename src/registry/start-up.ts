import { Problem } from '../api/problem.ts';
import { messageOf } from '../base/errors.ts';
import { backoffMs, withTimeout } from '../base/time.ts';
import type { CatalogVersion } from '../snapshot/catalog.ts';
import { dropUnreferenced } from './checkpoints/collection.ts';
import { recover } from './checkpoints/recovery.ts';
import { compareWithCaller, compareWithKv, mustRecover } from './checkpoints/rollback.ts';
import { learnNewFamilies } from './family-migration.ts';
import { migrate } from './store/migrations.ts';
import type { Platform } from './store/platform.ts';
import { State } from './store/state.ts';

/** A poll gives up after 500 ms, so the first call waits for KV for less than that. */
const KV_WAIT_MS = 300;
/** KV may be down or out of date when it is read, so it is read again this often. */
const COMPARE_AGAIN_MS = 30_000;
const FIRST_RETRY_MS = 2000;
const LAST_RETRY_MS = 5 * 60_000;

/** Stands between the Registry's storage and its calls, until that storage is migrated, whole and up to date. */
export class StartUp {
  readonly #platform: Platform;
  #state: State | undefined;
  #firstComparison: Promise<void> | undefined;
  #compareAt = 0;
  #recovering: Promise<void> | undefined;
  #hasCaughtUp = false;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  /** When a recovery that is under way can take its next step. */
  get recoveryDueAt(): number {
    const { readAt = Infinity, notBefore = 0 } = this.#state?.find('recovery') ?? {};
    return Math.max(readAt, notBefore);
  }

  /**
   * Gives the state if it may be used, and otherwise the problem that is still in the way. `mayRecover` is false while
   * a checkpoint is running, because a recovery would erase the state under it.
   */
  async ready(seen: CatalogVersion | undefined, mayRecover: () => boolean): Promise<State | Problem> {
    const state = this.#state ?? this.#open();
    if (state instanceof Problem) return state;
    compareWithCaller(state, seen);
    if (!mustRecover(state)) await this.#compareWithKv(state);

    const obstacle = mustRecover(state) && mayRecover() ? await this.#recover(state) : undefined;
    if (mustRecover(state)) {
      // An empty Registry has only now got a record of its recovery, in which to note the caller's epoch.
      compareWithCaller(state, seen);
      return new Problem(
        'unavailable',
        obstacle ?? 'the Registry is recovering what KV holds: try again in a few minutes',
      );
    }
    if (!this.#hasCaughtUp) state.transaction(() => catchUp(state));
    this.#hasCaughtUp = true;
    return state;
  }

  #open(): State | Problem {
    try {
      migrate(this.#platform);
      this.#state = new State(this.#platform);
      return this.#state;
    } catch (error) {
      this.#platform.log('the Registry could not open its storage', error);
      return new Problem('unavailable', `the Registry cannot open its storage: ${messageOf(error)}`);
    }
  }

  /** Only the first comparison is waited for. The Registry goes on without it if KV is slow or down. */
  #compareWithKv(state: State): Promise<void> | undefined {
    const { clock, log } = this.#platform;
    const hasClockGoneBack = this.#compareAt > clock.now() + COMPARE_AGAIN_MS;
    if (clock.now() >= this.#compareAt || hasClockGoneBack) {
      this.#compareAt = clock.now() + COMPARE_AGAIN_MS;
      const comparison = compareWithKv(state).catch((error) => log('KV refused a read', error));
      this.#firstComparison ??= withTimeout(clock, KV_WAIT_MS, comparison).catch(() => undefined);
    }
    return this.#firstComparison;
  }

  /** Takes one step of recovery, and says why if it fails. */
  async #recover(state: State): Promise<string | undefined> {
    this.#hasCaughtUp = false;
    // A recovery reads KV itself, so there is nothing to compare straight afterwards.
    this.#compareAt = state.clock.now() + COMPARE_AGAIN_MS;
    try {
      this.#recovering ??= recover(state).finally(() => {
        this.#recovering = undefined;
      });
      await this.#recovering;
      return undefined;
    } catch (error) {
      this.#platform.log('the Registry could not recover what KV holds', error);
      backOffRecovery(state);
      return `the Registry cannot start until it has read KV: ${messageOf(error)}`;
    }
  }
}

/** A call may try a recovery at any time, which writes nothing. Each alarm costs rows, so those come ever more seldom. */
function backOffRecovery(state: State): void {
  const { clock } = state;
  const recovery = state.find('recovery');
  if (!recovery || clock.now() < recovery.notBefore) return;
  const failures = recovery.failures + 1;
  const notBefore = clock.now() + backoffMs(clock, failures, FIRST_RETRY_MS, LAST_RETRY_MS);
  state.update('recovery', { failures, notBefore });
}

function catchUp(state: State): void {
  learnNewFamilies(state);
  // An old copy of the Registry may believe that KV still has blobs which have been collected since.
  dropUnreferenced(state);
}
