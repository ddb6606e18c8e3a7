import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { messageOf } from '../base/errors.ts';
import { compareVersions } from '../snapshot/catalog.ts';
import { learnNewFamilies } from './fleet/new-families.ts';
import { checkpoint, checkpointDueAt } from './kv/checkpoint.ts';
import { collect, collectionDueAt } from './kv/collection.ts';
import { recover } from './kv/recovery.ts';
import { Liveness } from './liveness.ts';
import { migrate } from './migrations.ts';
import { perform } from './operations.ts';
import type { Platform } from './platform.ts';
import { PollPacer } from './poll-pacer.ts';
import { State } from './state.ts';
import { addQueries } from './status.ts';

/** Changes that come within this time of each other share a checkpoint. */
const MIN_ALARM_DELAY_MS = 1000;
/** An alarm that is this late is taken to be lost, and set again. */
const LOST_ALARM_MS = 60_000;

interface Running {
  state: State;
  liveness: Liveness;
}

/** The only writer. Each call is one transaction with no await in it, and all that touches KV runs from the alarm. */
export class Registry {
  readonly #platform: Platform;
  readonly #pacer = new PollPacer();
  #state: State | undefined;
  /** This is set once the storage is migrated and recovered. */
  #running: Running | undefined;
  #recovering: Promise<void> | undefined;
  #alarmAt: number | undefined;
  #inAlarm = false;
  #catalog: { version: number; text: string } | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  async call(call: RegistryCall): Promise<RegistryReply> {
    const running = this.#running ?? (await this.#start());
    if (running instanceof Problem) return { problem: running.document };
    const { state } = running;

    const writesBefore = state.writes;
    const reply = run(running, call);
    const meta = state.get('meta');
    if (!call.have || compareVersions(call.have, meta) !== 0) reply.catalog = this.#catalogText(state);
    const pollAfterMs = this.#pacer.advise(call.operation === 'poll', state.clock.now(), meta.config.freshnessSeconds);
    if (pollAfterMs) reply.pollAfterMs = pollAfterMs;

    // An upload writes no document, but its shards will be due for collection.
    const mayHaveWork = state.writes !== writesBefore || call.operation === 'upload';
    if (mayHaveWork || this.#alarmAt === undefined) await this.#schedule(running);
    return reply;
  }

  async alarm(): Promise<void> {
    this.#alarmAt = undefined;
    if (this.#inAlarm) return;
    const running = this.#running ?? (await this.#start());
    if (running instanceof Problem) return;
    const { state, liveness } = running;
    this.#inAlarm = true;
    try {
      state.transaction(() => liveness.tick());
      await checkpoint(state);
      await collect(state);
    } finally {
      this.#inAlarm = false;
      await this.#schedule(running);
    }
  }

  #catalogText(state: State): string {
    const { version } = state.get('meta');
    if (this.#catalog?.version !== version) this.#catalog = { version, text: JSON.stringify(state.catalog()) };
    return this.#catalog.text;
  }

  /** Takes a step towards being ready. If that is not enough, it gives the problem that is still in the way. */
  async #start(): Promise<Running | Problem> {
    try {
      if (!this.#state) migrate(this.#platform);
      this.#state ??= new State(this.#platform);
    } catch (error) {
      this.#platform.log('the Registry could not open its storage', error);
      return new Problem('unavailable', `the Registry cannot open its storage: ${messageOf(error)}`);
    }
    const state = this.#state;
    const obstacle = state.find('meta') ? undefined : await this.#recover(state);
    if (obstacle) return new Problem('unavailable', obstacle);
    state.transaction(() => learnNewFamilies(state));
    this.#running ??= { state, liveness: new Liveness(state) };
    return this.#running;
  }

  /** Takes one step of recovery from KV, and says why the Registry is not ready if it is not. */
  async #recover(state: State): Promise<string | undefined> {
    let obstacle = 'the Registry is new, and is adopting what KV holds: try again in a few minutes';
    try {
      this.#recovering ??= recover(state).finally(() => {
        this.#recovering = undefined;
      });
      await this.#recovering;
    } catch (error) {
      this.#platform.log('the Registry could not recover what KV holds', error);
      obstacle = `the Registry is new, and cannot start until it has read KV: ${messageOf(error)}`;
    }
    if (state.find('meta')) return undefined;
    await this.#wakeAt(state.find('recovery')?.readAt ?? Infinity);
    return obstacle;
  }

  async #schedule({ state, liveness }: Running): Promise<void> {
    if (this.#inAlarm) return;
    await this.#wakeAt(Math.min(checkpointDueAt(state), collectionDueAt(state), liveness.tickDueAt()));
  }

  /** Only ever brings the alarm forward, so that steady traffic cannot put it off. */
  async #wakeAt(dueAt: number): Promise<void> {
    const now = this.#platform.clock.now();
    const time = Math.ceil(Math.max(dueAt, now + MIN_ALARM_DELAY_MS));
    const pending = this.#alarmAt;
    if (pending !== undefined && pending <= time && now < pending + LOST_ALARM_MS) return;
    this.#alarmAt = time;
    if (time < Infinity) await this.#platform.setAlarm(time);
  }
}

/** Runs one call. What the call shows of the Registry's own health is kept even if the operation is refused. */
function run({ state, liveness }: Running, call: RegistryCall): RegistryReply {
  state.transaction(() => {
    liveness.noteCall(call.unreachableMs);
    liveness.markStale();
    if (call.queries) addQueries(state, call.queries);
  });
  try {
    const result = state.transaction(() => perform(state, call));
    return result instanceof Problem ? { problem: result.document } : { result };
  } catch (error) {
    if (error instanceof Problem) return { problem: error.document };
    throw error;
  }
}
