// Probes the addresses that a replica may answer with. Each probe has its own timer, and one loop does the rest:
//
//   1. Plan again if the copy has changed, and share out the budget.
//   2. Save what has been found, and report it to the Registry, if that has changed.

import { messageOf } from '../base/errors.ts';
import type { Clock } from '../base/time.ts';
import { DAY_MS, sleep } from '../base/time.ts';
import type { ProbeTarget } from '../fleet/probes.ts';
import { outagesIn, targetOfProbe } from '../fleet/probes.ts';
import type { CopySetting } from '../replica/following/copy.ts';
import type { FollowingReplica } from '../replica/following/replica.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Observer } from '../resolver/context.ts';
import type { Outage } from '../snapshot/catalog.ts';
import type { Means } from './attempt.ts';
import { attempt } from './attempt.ts';
import type { Demand } from './budget.ts';
import { INTERVAL_MS, intervalsOf } from './budget.ts';
import type { Outcome } from './dial.ts';
import type { Watched } from './findings.ts';
import { downSince, parseMemory } from './findings.ts';
import type { Failing } from './history.ts';
import { FAILURES_UNTIL_DOWN, History } from './history.ts';
import type { Plan } from './plan.ts';
import { Planner } from './plan.ts';
import { Publisher } from './publisher.ts';

const TURN_MS = 500;
/** Only an answer that is made afresh shows which addresses are in use, so all answers are made again this often. */
const REFRESH_MS = 5 * 60_000;
const IN_USE_FOR_MS = 2 * REFRESH_MS;
const RETRY_MS = 5000;
/** A timer that is set for longer than 24 days rings at once. */
const LONGEST_WAIT_MS = DAY_MS;

export interface ProberSetting extends Means {
  /** This holds the probes that have answered. A write that fails rejects. */
  memory: { read(): string | undefined; write(text: string): Promise<void> };
  /** Whether this replica's clients are outside its cluster, so that its passes there say nothing of what they get. */
  servesOutsiders?: boolean;
  log: CopySetting['log'];
}

interface Running extends Watched, Pick<Demand, 'payer'> {
  target: ProbeTarget;
  usedAt: number;
  intervalMs: number;
  /** The budget has paid for its tries up to this time. Quick tries of a doubtful probe put this ahead. */
  paidUntil: number;
  /** This is set while it waits for its next try. */
  cancel?: (() => void) | undefined;
}

export class Prober implements Observer {
  generation = 0;
  readonly counts = { passed: 0, failed: 0 };
  readonly #setting: ProberSetting;
  readonly #clock: Clock;
  #running = new Map<string, Running>();
  /** These have answered before the replica's start. They steer its clients even before the first plan is made. */
  #remembered = new Map<string, Failing | undefined>();
  #view: CatalogView | undefined;
  #hasFindings = false;
  #hasNewUses = false;
  #isClosed = false;

  constructor(setting: ProberSetting) {
    this.#setting = setting;
    this.#clock = setting.clock;
    try {
      const text = setting.memory.read();
      if (text !== undefined) this.#remembered = parseMemory(text);
    } catch (error) {
      setting.log.warn(`the record of earlier probes cannot be used, and is begun again: ${messageOf(error)}`);
    }
  }

  get watched(): Watched[] {
    return [...this.#running.values()];
  }

  outageOf(probe: string, ofFleet: Outage | undefined): Outage | undefined {
    const running = this.#running.get(probe);
    const failing = running ? downSince(running) : this.#remembered.get(probe);
    if (failing) return { probe, ...failing, sites: ['this replica'] };
    const isTrusted = running?.history.state === 'up' && !(running.isOwn && this.#setting.servesOutsiders);
    return isTrusted ? undefined : ofFleet;
  }

  noteUse(probes: string[]): void {
    const now = this.#clock.now();
    for (const running of probes.flatMap((probe) => this.#running.get(probe) ?? [])) {
      this.#hasNewUses ||= !this.#isInUse(running);
      running.usedAt = now;
    }
  }

  /** Probes for a replica until `close`. It never rejects. */
  async run(replica: FollowingReplica): Promise<void> {
    const planner = new Planner(replica, this.#setting);
    const publisher = new Publisher(this.#setting, replica.subscription);
    let refreshedAt = this.#clock.now();
    while (!this.#isClosed) {
      const view = replica.admit()?.view;
      const isRefreshDue = Math.abs(this.#clock.now() - refreshedAt) >= REFRESH_MS;
      if (isRefreshDue) {
        refreshedAt = this.#clock.now();
        this.generation++;
      }
      if (view && (isRefreshDue || !view.hasSameIndexAs(this.#view))) await this.#follow(view, planner, replica);
      else this.#view = view ?? this.#view;
      if (this.#hasNewUses) this.#shareBudget();

      if (this.#hasFindings) publisher.take(this.watched);
      this.#hasFindings = false;
      publisher.flush();
      await sleep(this.#clock, TURN_MS);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const { cancel } of this.#running.values()) cancel?.();
  }

  async #follow(view: CatalogView, planner: Planner, { subscription: { copy } }: FollowingReplica): Promise<void> {
    // While the index cannot be read, the probes that are known go on.
    const plan = await planner.planFor(view).catch(() => undefined);
    if (!plan) return sleep(this.#clock, RETRY_MS);

    const homes = [copy.home, copy.whereabouts.home];
    const before = this.#running;
    this.#running = new Map();
    for (const planned of plan) {
      const isOwn = planned.clusters.some((cluster) => homes.includes(cluster));
      const running = before.get(planned.probe) ?? this.#begin(planned);
      if (running) this.#running.set(planned.probe, Object.assign(running, planned, { isOwn }));
    }
    const ended = [...before.values()].filter(({ probe }) => !this.#running.has(probe));
    for (const { cancel } of ended) cancel?.();
    // New probes must hear of their uses, and one that has ended may have been steering.
    if (ended.length > 0 || this.#running.size !== before.size || this.#remembered.size > 0) this.generation++;
    this.#remembered.clear();
    this.#view = view;
    this.#hasFindings = true;
    this.#shareBudget();
  }

  #begin(planned: Plan[number]): Running | undefined {
    const target = targetOfProbe(planned.probe);
    const history = new History();
    if (this.#remembered.has(planned.probe)) history.restore(this.#remembered.get(planned.probe));
    return target && { ...planned, target, history, isOwn: false, usedAt: -Infinity, intervalMs: 0, paidUntil: 0 };
  }

  #isInUse({ usedAt }: Running): boolean {
    return this.#clock.now() - usedAt < IN_USE_FOR_MS;
  }

  #shareBudget(): void {
    this.#hasNewUses = false;
    const all = [...this.#running.values()];
    const demands = all.map((running) => ({ ...running, isInUse: this.#isInUse(running) }));
    const intervals = intervalsOf(demands, this.#view?.clusters.size ?? 1);
    for (const running of all) {
      const [before, after] = [running.intervalMs, intervals.get(running.probe) as number];
      if (before === after) continue;
      running.intervalMs = after;
      // A new probe starts at a random moment, and one that waits keeps its place in its interval.
      const shareLeft = before === 0 ? this.#clock.random() : (running.paidUntil - this.#clock.now()) / before;
      running.paidUntil = this.#clock.now() + Math.max(0, shareLeft) * after;
      if (before === 0 || (running.cancel && !running.history.isInDoubt)) this.#tryAt(running, running.paidUntil);
    }
  }

  #tryAt(running: Running, time: number): void {
    running.cancel?.();
    if (this.#isClosed) return;
    const waitMs = Math.min(
      Math.max(0, time - this.#clock.now()),
      FAILURES_UNTIL_DOWN * running.intervalMs,
      LONGEST_WAIT_MS,
    );
    running.cancel = this.#clock.after(waitMs, () => void this.#try(running));
  }

  async #try(running: Running): Promise<void> {
    const { probe, target, history, intervalMs } = running;
    const startedAt = this.#clock.now();
    running.cancel = undefined;
    const mostAhead = startedAt + (FAILURES_UNTIL_DOWN - 1) * intervalMs;
    running.paidUntil = Math.min(Math.max(running.paidUntil, startedAt), mostAhead) + intervalMs;

    const outcome = this.#view?.config.probes ? await attempt(target, this.#setting) : undefined;
    if (this.#running.get(probe) !== running) return;
    if (outcome) this.counts[outcome.passed ? 'passed' : 'failed']++;
    this.#note(running, outcome, startedAt);
    this.#tryAt(running, history.isInDoubt ? startedAt + INTERVAL_MS : running.paidUntil);
  }

  #note({ probe, history }: Running, outcome: Outcome, startedAt: number): void {
    const { log } = this.#setting;
    const findings = (): string =>
      [history.state, history.failures > 0, history.isUnanswered, history.badCertificate].join();
    const [stateBefore, findingsBefore] = [history.state, findings()];
    history.note(outcome, startedAt);
    this.#hasFindings ||= findings() !== findingsBefore;
    if (history.state === stateBefore) return;

    if (history.state === 'down') log.warn(`the probe ${probe} is down: ${history.failing?.cause}`);
    if (history.state === 'up' && stateBefore === 'down') log.info(`the probe ${probe} is up again`);
    const isDownInFleet = this.#view && outagesIn(this.#view.catalog.outages)(probe);
    if (isDownInFleet || history.state === 'down' || stateBefore === 'down') this.generation++;
  }
}
