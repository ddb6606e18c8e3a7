import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { messageOf } from '../base/errors.ts';
import { compareVersions } from '../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../snapshot/formats.ts';
import { checkpoint, checkpointDueAt } from './kv/checkpoint.ts';
import { collect, collectionDueAt } from './kv/collection.ts';
import { adopt } from './kv/recovery.ts';
import { Liveness } from './liveness.ts';
import { perform } from './operations.ts';
import type { Platform } from './platform.ts';
import { PollPacer } from './poll-pacer.ts';
import { State } from './state.ts';
import { addQueries } from './status.ts';

/** Changes that come within this time of each other share a checkpoint. */
const MIN_ALARM_DELAY_MS = 1000;
/** An alarm that is this late is taken to be lost, and set again. */
const LOST_ALARM_MS = 60_000;

/** The only writer. Each call is one transaction with no await in it; all that touches KV runs from the alarm. */
export class Registry {
  readonly #state: State;
  readonly #pacer = new PollPacer();
  #liveness: Liveness | undefined;
  #adopting: Promise<void> | undefined;
  #alarmAt: number | undefined;
  #inAlarm = false;
  #catalog: { version: number; text: string } | undefined;

  constructor(platform: Platform) {
    this.#state = new State(platform);
  }

  async call(call: RegistryCall): Promise<RegistryReply> {
    const state = this.#state;
    const obstacle = state.find('meta')?.format === PUSH_FORMAT ? undefined : await this.#start();
    if (obstacle) return { problem: new Problem('unavailable', obstacle).document };

    const writesBefore = state.writes;
    const reply = this.#run(call);
    const meta = state.get('meta');
    if (!call.have || compareVersions(call.have, meta) !== 0) {
      if (this.#catalog?.version !== meta.version)
        this.#catalog = { version: meta.version, text: JSON.stringify(state.catalog()) };
      reply.catalog = this.#catalog.text;
    }
    const pollAfterMs = this.#pacer.advise(call.operation === 'poll', state.clock.now(), meta.config.freshnessSeconds);
    if (pollAfterMs) reply.pollAfterMs = pollAfterMs;
    if (this.#alarmAt === undefined || state.writes !== writesBefore || call.operation === 'upload')
      await this.#schedule();
    return reply;
  }

  async alarm(): Promise<void> {
    const state = this.#state;
    this.#alarmAt = undefined;
    if (this.#inAlarm) return;
    if (state.find('meta')?.format !== PUSH_FORMAT && (await this.#start())) return;
    this.#inAlarm = true;
    try {
      state.transaction(() => this.#watch().tick());
      await checkpoint(state);
      await collect(state);
    } finally {
      this.#inAlarm = false;
      await this.#schedule();
    }
  }

  #watch(): Liveness {
    this.#liveness ??= new Liveness(this.#state);
    return this.#liveness;
  }

  #run(call: RegistryCall): RegistryReply {
    const { unreachableMs, queries } = call;
    const state = this.#state;
    state.transaction(() => {
      this.#watch().noteCall(unreachableMs);
      this.#watch().markStale();
      if (queries) addQueries(state, queries);
    });
    try {
      const result = state.transaction(() => perform(state, call));
      return result instanceof Problem ? { problem: result.document } : { result };
    } catch (error) {
      if (error instanceof Problem) return { problem: error.document };
      throw error;
    }
  }

  /** Takes a step towards being ready, and says what is still in the way. */
  async #start(): Promise<string | undefined> {
    const state = this.#state;
    const format = state.find('meta')?.format;
    if (format !== undefined)
      return `the Registry has format ${format}, and this release reads ${PUSH_FORMAT}: upgrade it`;
    let obstacle = 'the Registry is new, and is adopting what KV holds: try again in a few minutes';
    try {
      this.#adopting ??= adopt(state).finally(() => {
        this.#adopting = undefined;
      });
      await this.#adopting;
    } catch (error) {
      state.platform.log('the Registry could not adopt what KV holds', error);
      obstacle = `the Registry is new, and cannot start until it has read KV: ${messageOf(error)}`;
    }
    if (state.find('meta')) return undefined;
    await this.#wakeAt(state.find('adoption')?.readAt ?? Infinity);
    return obstacle;
  }

  async #schedule(): Promise<void> {
    if (this.#inAlarm) return;
    await this.#wakeAt(Math.min(checkpointDueAt(this.#state), collectionDueAt(this.#state), this.#watch().tickDueAt()));
  }

  /** Only ever brings the alarm forward, so that steady traffic cannot put it off. */
  async #wakeAt(dueAt: number): Promise<void> {
    const { clock, platform } = this.#state;
    const time = Math.ceil(Math.max(dueAt, clock.now() + MIN_ALARM_DELAY_MS));
    const isPending = this.#alarmAt !== undefined && clock.now() < this.#alarmAt + LOST_ALARM_MS;
    if (isPending && (this.#alarmAt as number) <= time) return;
    this.#alarmAt = time;
    if (time < Infinity) await platform.setAlarm(time);
  }
}
