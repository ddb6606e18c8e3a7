import type { FeedRequest } from '../api/feed.ts';
import { Problem } from '../api/problem.ts';
import type { RegistryCall, RegistryReply } from '../api/registry.ts';
import { type CatalogVersion, compareVersions } from '../snapshot/catalog.ts';
import { dropAbandonedRestore, restoreEndDueAt } from './backup/restore.ts';
import { CatalogHistory } from './catalog-history.ts';
import { checkpoint, checkpointAtOnce, checkpointDueAt } from './checkpoints/checkpoint.ts';
import { collect, collectionDueAt } from './checkpoints/collection.ts';
import { mustRecover } from './checkpoints/rollback.ts';
import { ClockWatch } from './clock-steps.ts';
import { drainEndDueAt, endDueDrains } from './commands/drains.ts';
import { addTokenUses } from './commands/tokens.ts';
import { notePollOverHttp } from './feed/replicas.ts';
import { FeedSockets } from './feed/sockets.ts';
import { conditionsDueAt, recordConditions } from './index/condition-changes.ts';
import { Liveness } from './liveness.ts';
import { perform } from './operations.ts';
import { lapseDueAt, lapseReports } from './probes/verdicts.ts';
import { addQueries } from './reports/clusters.ts';
import { StartUp } from './start-up.ts';
import { trimDueAt, trimEvents } from './store/event-table.ts';
import type { FeedSocket, Platform, Subscriber } from './store/platform.ts';
import type { State } from './store/state.ts';

/** Polls may use half of what one Durable Object can take, which leaves the rest for pushes and shard reads. */
const COMFORTABLE_POLLS_PER_SECOND = 500;
const WINDOW_MS = 5000;
const MAX_POLL_AFTER_MS = 60_000;

/** Tells isolates to poll less when there are so many that they would crowd out the writes. */
class PollPacer {
  #windowStart = 0;
  #polls = 0;
  /** How many times longer than usual isolates should wait between polls. */
  #stretch = 1;

  /** Gives the least time until a caller's next poll, or 0 while the load is comfortable. */
  advise(isPoll: boolean, now: number, freshnessSeconds: number): number {
    this.#windowStart = Math.min(this.#windowStart, now);
    if (now - this.#windowStart >= WINDOW_MS) {
      const load = (this.#polls * 1000) / (now - this.#windowStart) / COMFORTABLE_POLLS_PER_SECOND;
      this.#stretch = Math.min(Math.max(1, this.#stretch * load), MAX_POLL_AFTER_MS / 1000);
      this.#windowStart = now;
      this.#polls = 0;
    }
    if (isPoll) this.#polls++;
    return this.#stretch > 1 ? Math.min(MAX_POLL_AFTER_MS, Math.round(this.#stretch * freshnessSeconds * 1000)) : 0;
  }
}

/** Changes that come within this time of each other share a checkpoint. */
const MIN_DELAY_MS = 1000;
/** An alarm that is this late is taken to be lost, and set again. */
const LOST_AFTER_MS = 60_000;

/** The Durable Object's one alarm. It is only ever brought forward, so that steady traffic cannot put it off. */
class Alarm {
  readonly #platform: Platform;
  /** This is Infinity when no alarm is set, and undefined until the platform has been asked. */
  #setFor: number | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  noteRung(): void {
    this.#setFor = Infinity;
  }

  /** Gives true if an alarm that was set had to be replaced. */
  async ringBy(dueAt: number): Promise<boolean> {
    // The alarm outlives the Registry's memory, so one may be set already.
    const stored = this.#setFor ?? (await this.#platform.getAlarm());
    this.#setFor ??= stored ?? Infinity;
    const now = this.#platform.clock.now();
    const time = Math.ceil(Math.max(dueAt, now + MIN_DELAY_MS));
    if (this.#setFor <= time && now < this.#setFor + LOST_AFTER_MS) return false;
    const isReplacing = this.#setFor < Infinity && time < Infinity;
    this.#setFor = time;
    if (time < Infinity) await this.#platform.setAlarm(time);
    return isReplacing;
  }
}

/** The only writer. Each call is one transaction with no await in it, and all that writes to KV runs from the alarm. */
export class Registry {
  readonly #platform: Platform;
  readonly #startUp: StartUp;
  readonly #alarm: Alarm;
  readonly #pacer = new PollPacer();
  readonly #clockWatch = new ClockWatch();
  #liveness: Liveness | undefined;
  #isWritingKv = false;
  /** The count of writes when the alarm was last scheduled. */
  #scheduledAtWrites: number | undefined;
  #history: CatalogHistory | undefined;
  #feed: FeedSockets | undefined;

  constructor(platform: Platform) {
    this.#platform = platform;
    this.#startUp = new StartUp(platform);
    this.#alarm = new Alarm(platform);
  }

  async call(call: RegistryCall): Promise<RegistryReply> {
    const state = await this.#ready(call.seen);
    if (state instanceof Problem) return { problem: state.document };

    const outcome = run(state, this.#livenessOf(state), call);
    const reply = { ...(outcome instanceof Promise ? await outcome : outcome), ...this.#catalogFor(call, state) };
    // A rehearsal runs the resolver, whose functions are asynchronous. It writes nothing, and waits for no I/O.
    if (reply.result instanceof Promise) reply.result = await reply.result;
    this.#feedOf(state).sendChanges();
    if (call.operation === 'readFeed' && call.credential && !reply.problem) {
      notePollOverHttp(state, call.credential, call.input as FeedRequest);
    }
    const { freshnessSeconds } = state.get('config');
    const pollAfterMs = this.#pacer.advise(call.operation === 'poll', state.clock.now(), freshnessSeconds);
    if (pollAfterMs) reply.pollAfterMs = pollAfterMs;

    if (state.writes !== this.#scheduledAtWrites) await this.#schedule(state);
    return reply;
  }

  /** Accepts a replica's socket by calling `accept`, or else says why not. */
  async subscribe(subscriber: Subscriber, accept: () => void): Promise<Problem | undefined> {
    const state = await this.#ready(undefined);
    if (state instanceof Problem) return state;
    try {
      this.#feedOf(state).admit(subscriber);
    } catch (error) {
      if (error instanceof Problem) return error;
      throw error;
    }
    accept();
    return undefined;
  }

  /** Takes one message from a replica's socket. */
  async hear(socket: FeedSocket, text: string): Promise<void> {
    const state = await this.#ready(undefined);
    if (state instanceof Problem) return;
    this.#feedOf(state).answer(socket, text);
    this.#feedOf(state).sendChanges();
    if (state.writes !== this.#scheduledAtWrites) await this.#schedule(state);
  }

  /** Is told that a replica's socket has closed, which starts the time after which its report lapses. */
  async noteClosedSocket(): Promise<void> {
    const state = await this.#ready(undefined);
    if (state instanceof Problem) return;
    state.transaction(() => lapseReports(state));
    this.#feedOf(state).sendChanges();
    if (state.writes !== this.#scheduledAtWrites) await this.#schedule(state);
  }

  async alarm(): Promise<void> {
    this.#alarm.noteRung();
    this.#scheduledAtWrites = undefined;
    const state = await this.#ready(undefined);
    if (state instanceof Problem) return;
    state.rowCount.addAlarm();
    if (this.#isWritingKv) return;
    const endAlarm = this.#livenessOf(state).beginAlarm();
    this.#isWritingKv = true;
    try {
      state.transaction(() => endDueDrains(state));
      state.transaction(() => lapseReports(state));
      this.#feedOf(state).sendChanges();
      if (this.#livenessOf(state).isAnyOverdue) this.#feedOf(state).askForPoll();
      await state.slices.run(() => state.transaction(() => recordConditions(state)));
      state.transaction(() => dropAbandonedRestore(state));
      await state.slices.run(() => state.transaction(() => trimEvents(state)));
      await checkpoint(state);
      await collect(state);
    } finally {
      this.#isWritingKv = false;
      endAlarm();
      if (!mustRecover(state)) this.#feedOf(state).sendChanges();
      await this.#schedule(state);
    }
  }

  /** Writes all that KV lacks, at once. `serve` asks this of a copy of its storage, before it answers from KV alone. */
  async flushToKv(): Promise<void> {
    const state = await this.#startUp.ready(undefined, () => false);
    if (!(state instanceof Problem)) await checkpointAtOnce(state);
  }

  async #ready(seen: CatalogVersion | undefined): Promise<State | Problem> {
    const state = await this.#startUp.ready(seen, () => !this.#isWritingKv);
    const { recoveryDueAt } = this.#startUp;
    if (recoveryDueAt < Infinity) await this.#alarm.ringBy(recoveryDueAt);
    if (state instanceof Problem) {
      // Their pings would otherwise go on vouching for a version that the Registry no longer stands by.
      for (const socket of this.#platform.sockets.all()) socket.close('unavailable');
      return state;
    }
    // A Registry that has just woken notes the version that isolates most likely have, before it makes the next.
    this.#historyOf(state);
    this.#feedOf(state);
    if (this.#clockWatch.check(state)) this.#liveness = undefined;
    return state;
  }

  #livenessOf(state: State): Liveness {
    this.#liveness ??= new Liveness(state);
    return this.#liveness;
  }

  #historyOf(state: State): CatalogHistory {
    this.#history = CatalogHistory.upTo(state.get('meta'), this.#history, () => state.catalog());
    return this.#history;
  }

  #feedOf(state: State): FeedSockets {
    this.#feed ??= new FeedSockets(state);
    return this.#feed;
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
    const jobs = [
      checkpointDueAt,
      collectionDueAt,
      drainEndDueAt,
      restoreEndDueAt,
      trimDueAt,
      lapseDueAt,
      conditionsDueAt,
    ];
    const hasReplacedOne = await this.#alarm.ringBy(Math.min(tickDueAt, ...jobs.map((dueAt) => dueAt(state))));
    if (hasReplacedOne) state.rowCount.addAlarm();
  }
}

/** Runs one call. What the call shows of the Registry's own health is kept even if the operation is refused. */
function run(state: State, liveness: Liveness, call: RegistryCall): RegistryReply | Promise<RegistryReply> {
  state.transaction(() => {
    liveness.beginCall(call);
    if (call.queries) addQueries(state, call.queries);
    if (call.tokenUses) addTokenUses(state, call.tokenUses);
  });
  liveness.markStale();
  return state.slices.run((): RegistryReply => {
    try {
      const result = state.transaction(() => perform(state, call));
      return result instanceof Problem ? { problem: result.document } : { result };
    } catch (error) {
      if (error instanceof Problem) return { problem: error.document };
      throw error;
    } finally {
      liveness.endCall();
    }
  });
}
