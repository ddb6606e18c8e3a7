import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import type { CatalogVersion } from '../snapshot/catalog.ts';
import { compareVersions } from '../snapshot/catalog.ts';
import { Alarm } from './alarm.ts';
import { dropAbandonedRestore, restoreEndDueAt } from './backup/restore.ts';
import { CatalogHistory } from './catalog-history.ts';
import { drainEndDueAt, endDueDrains } from './drains/expiry.ts';
import { checkpoint, checkpointDueAt } from './kv/checkpoint.ts';
import { collect, collectionDueAt } from './kv/collection.ts';
import { mustRecover } from './kv/rollback.ts';
import { Liveness } from './liveness.ts';
import { perform } from './operations.ts';
import type { Platform } from './platform.ts';
import { PollPacer } from './poll-pacer.ts';
import { StartUp } from './start-up.ts';
import type { State } from './state.ts';
import { addQueries } from './status.ts';
import { addTokenUses } from './tokens.ts';

/** The only writer. Each call is one transaction with no await in it, and all that writes to KV runs from the alarm. */
export class Registry {
  readonly #startUp: StartUp;
  readonly #alarm: Alarm;
  readonly #pacer = new PollPacer();
  #liveness: Liveness | undefined;
  #isWritingKv = false;
  /** The count of writes when the alarm was last scheduled. */
  #scheduledAtWrites: number | undefined;
  #history: CatalogHistory | undefined;

  constructor(platform: Platform) {
    this.#startUp = new StartUp(platform);
    this.#alarm = new Alarm(platform);
  }

  async call(call: RegistryCall): Promise<RegistryReply> {
    const state = await this.#ready(call.seen);
    if (state instanceof Problem) return { problem: state.document };

    const reply = { ...run(state, this.#livenessOf(state), call), ...this.#catalogFor(call, state) };
    const { freshnessSeconds } = state.get('config');
    const pollAfterMs = this.#pacer.advise(call.operation === 'poll', state.clock.now(), freshnessSeconds);
    if (pollAfterMs) reply.pollAfterMs = pollAfterMs;

    if (state.writes !== this.#scheduledAtWrites) await this.#schedule(state);
    return reply;
  }

  async alarm(): Promise<void> {
    this.#alarm.noteRung();
    this.#scheduledAtWrites = undefined;
    const state = await this.#ready(undefined);
    if (state instanceof Problem) return;
    state.rowCount.addAlarm();
    if (this.#isWritingKv) return;
    this.#isWritingKv = true;
    try {
      state.transaction(() => this.#livenessOf(state).beginAlarm());
      state.transaction(() => endDueDrains(state));
      state.transaction(() => dropAbandonedRestore(state));
      await checkpoint(state);
      await collect(state);
    } finally {
      this.#isWritingKv = false;
      this.#livenessOf(state).endAlarm();
      await this.#schedule(state);
    }
  }

  async #ready(seen: CatalogVersion | undefined): Promise<State | Problem> {
    const state = await this.#startUp.ready(seen, () => !this.#isWritingKv);
    const { recoveryDueAt } = this.#startUp;
    if (recoveryDueAt < Infinity) await this.#alarm.ringBy(recoveryDueAt);
    // A Registry that has just woken notes the version that isolates most likely have, before it makes the next.
    if (!(state instanceof Problem)) this.#historyOf(state);
    return state;
  }

  #livenessOf(state: State): Liveness {
    this.#liveness ??= new Liveness(state);
    return this.#liveness;
  }

  #historyOf(state: State): CatalogHistory {
    const { epoch, version } = state.get('meta');
    if (this.#history?.current.epoch !== epoch) this.#history = new CatalogHistory(state.catalog());
    else if (this.#history.current.version !== version) this.#history.add(state.catalog());
    return this.#history;
  }

  /** Gives as much of the catalog as the caller lacks. */
  #catalogFor({ operation, have }: RegistryCall, state: State): Pick<RegistryReply, 'catalog' | 'changes'> {
    if (operation === 'readBlob') return {};
    const history = this.#historyOf(state);
    if (have && compareVersions(have, history.current) === 0) return {};
    const changes = have && history.changesSince(have);
    return changes ? { changes } : { catalog: history.wholeText() };
  }

  async #schedule(state: State): Promise<void> {
    if (this.#isWritingKv) return;
    if (mustRecover(state)) {
      await this.#alarm.ringBy(this.#startUp.recoveryDueAt);
      return;
    }
    this.#scheduledAtWrites = state.writes;
    const tickDueAt = this.#livenessOf(state).tickDueAt();
    const jobs = [checkpointDueAt, collectionDueAt, drainEndDueAt, restoreEndDueAt];
    const hasReplacedOne = await this.#alarm.ringBy(Math.min(tickDueAt, ...jobs.map((dueAt) => dueAt(state))));
    if (hasReplacedOne) state.rowCount.addAlarm();
  }
}

/** Runs one call. What the call shows of the Registry's own health is kept even if the operation is refused. */
function run(state: State, liveness: Liveness, call: RegistryCall): RegistryReply {
  state.transaction(() => {
    liveness.beginCall(call);
    liveness.markStale();
    if (call.queries) addQueries(state, call.queries);
    if (call.tokenUses) addTokenUses(state, call.tokenUses);
  });
  try {
    const result = state.transaction(() => perform(state, call));
    return result instanceof Problem ? { problem: result.document } : { result };
  } catch (error) {
    if (error instanceof Problem) return { problem: error.document };
    throw error;
  } finally {
    liveness.endCall();
  }
}
