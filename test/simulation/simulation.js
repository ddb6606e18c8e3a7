import assert from 'node:assert/strict';
import { Problem } from '../../src/api/problem.ts';
import { exportOnce } from '../../src/exporter/once.ts';
import { Properties } from './properties.js';
import { CLUSTERS, questionsFor, STATES, snapshotFor } from './scenario.js';
import { World } from './world.js';

const STEPS = 60;
const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const PAUSES = [0, 3, 20, 200, 1000, 3000, 7000, 20_000, 70_000, 4 * MINUTE, 11 * MINUTE];
const QUESTIONS = CLUSTERS.flatMap(questionsFor);
const QUIET_LOG = { info() {} };
/** How often `west` reports, without fail. */
const STEADY_INTERVAL_MS = MINUTE;

class Died extends Error {}

class Simulation {
  constructor(seed) {
    this.world = new World(seed);
    this.random = this.world.random;
    this.clock = this.world.clock;
    this.filler = seed % 10 === 0 ? 600 : 24;
    this.budget = this.random.pick([120, 800, 100_000]);
    this.properties = new Properties(this.world, this.budget);
    this.isolates = ['a', 'a', 'b', 'c'].map((location) => this.world.isolate(location));
    this.states = new Map(CLUSTERS.map((cluster) => [cluster, 0]));
    this.stats = { answers: 0, servfails: 0, unreadable: 0, commits: 0, wipes: 0 };
  }

  /** Starts work that runs beside the next steps. A refusal or a death is part of life; anything else is a bug. */
  spawn(work) {
    work.catch((error) => error instanceof Problem || error instanceof Died || this.properties.violations.push(error));
  }

  list(cluster) {
    const state = this.states.get(cluster);
    const snapshot = snapshotFor(cluster, state, this.filler);
    this.properties.listed(snapshot, state);
    return snapshot;
  }

  async export(
    cluster,
    { listingMs = 0, requestsLeft = Infinity, intervalMs = cluster === 'west' ? STEADY_INTERVAL_MS : DAY } = {},
  ) {
    const isolate = this.random.pick(this.isolates);
    const beforeRequest = () => {
      if (requestsLeft-- <= 0) throw new Died();
    };
    const source = async () => {
      const snapshot = this.list(cluster);
      await this.clock.sleep(listingMs);
      return snapshot;
    };
    const { pushed } = await exportOnce(source, isolate.pusher(cluster, { beforeRequest, intervalMs }), QUIET_LOG);
    this.stats.commits += Number(pushed.changed);
    const catalog = isolate.peek();
    const seen = catalog?.clusters.find(({ id }) => id === cluster)?.revision ?? Infinity;
    assert.ok(seen >= pushed.revision, 'the isolate that took a write sees it at once');
  }

  async ask(isolate, question, kind) {
    const askedAt = this.clock.now();
    const reply = await isolate.ask(question.name);
    if (isolate.peek()) this.properties.checkForwards(isolate, isolate.peek());
    this.stats.answers++;
    this.stats.servfails += Number(reply.text === 'SERVFAIL');
    this.stats.unreadable += Number(reply.errors.includes('unreadable'));
    this.properties.checkAnswer(question, reply, askedAt, kind);
    return reply;
  }

  /** A push that must be refused, whatever else is going on. */
  async mustRefuse(snapshot, why) {
    const pusher = this.random.pick(this.isolates).pusher('east');
    await pusher.push(snapshot, await pusher.head());
    assert.fail(why);
  }

  setRegistry(mode) {
    const { registry } = this.world;
    if (mode === registry.mode) return;
    registry.setMode(mode);
    this.properties.registryWellSince = mode === 'up' && !this.properties.isAdopting ? this.clock.now() : Infinity;
    // Only a caller that saw the cut can tell the Registry of it, and lost calls are not the Registry's to excuse.
    if (mode === 'cut off') this.mayBeStaleUntil = Infinity;
    else if (this.mayBeStaleUntil === Infinity) this.mayBeStaleUntil = this.clock.now();
  }

  setKv(mode) {
    if (mode === this.world.kv.mode) return;
    this.world.kv.mode = mode;
    this.properties.kvWellSince = mode === 'up' ? this.clock.now() : Infinity;
  }

  /** The worst moment to fail: an isolate has heard of a revision, and has read none of it. Chance rarely finds it. */
  async failAfterPush() {
    const { random } = this;
    const cluster = random.pick(CLUSTERS);
    const isolate = random() < 0.5 ? random.pick(this.isolates) : this.world.isolate('a');
    this.states.set(cluster, random.pick(STATES));
    await this.export(cluster);
    await isolate.call('poll');
    if (this.ended) return;
    this.setRegistry('down');
    if (random() < 0.5) this.setKv('down');
    for (const question of questionsFor(cluster)) this.spawn(this.ask(isolate, question));
    await this.clock.sleep(random.pick([500, 5000]));
    this.setRegistry('up');
    this.setKv('up');
  }

  actions() {
    const { random, world, properties } = this;
    const change = () => {
      const cluster = random.pick(CLUSTERS);
      this.states.set(cluster, random.pick(STATES));
      const requestsLeft = random() < 0.15 ? random.below(3) : Infinity;
      this.spawn(this.export(cluster, { listingMs: random.pick([0, 0, 50, 4000, 12 * MINUTE]), requestsLeft }));
    };
    const queries = () => {
      for (let count = 0; count < 4; count++) this.spawn(this.ask(random.pick(this.isolates), random.pick(QUESTIONS)));
    };
    const coldThenWarm = async () => {
      const isolate = world.isolate(random.pick(['a', 'b', 'c', 'd']));
      const question = random.pick(QUESTIONS);
      const { catalog } = await this.ask(isolate, question, 'cold');
      const isSameCatalog = isolate.peek() === catalog;
      await this.ask(isolate, question, isSameCatalog ? 'warm' : undefined);
      this.isolates[random.below(this.isolates.length)] = isolate;
    };
    const wipe = () => {
      this.stats.wipes++;
      world.registry.wipe();
      properties.wiped();
    };
    const corrupt = () => {
      const { blob, shards, ...rest } = snapshotFor('east', 7, this.filler);
      return {
        ...rest,
        blob,
        shards: shards.map(({ hash, text }) => ({ hash, text: text.replace('10.1.7.', '10.1.8.') })),
      };
    };
    return [
      [12, change],
      [14, queries],
      [5, () => this.spawn(coldThenWarm())],
      [4, () => this.setRegistry(random.pick(['up', 'up', 'up', 'up', 'slow', 'lossy', 'down', 'down', 'cut off']))],
      [3, () => this.setKv(random.pick(['up', 'up', 'up', 'slow', 'flaky', 'down']))],
      [1, () => Object.assign(world.kv, { dailyQuota: random.pick([0, 60, Infinity]) })],
      [2, () => this.spawn(this.failAfterPush())],
      [2, () => world.registry.restart()],
      [0.5, wipe],
      [1, () => this.spawn(random.pick(this.isolates).call('removeCluster', { cluster: 'temp' }))],
      [
        0.5,
        () =>
          this.spawn(this.mustRefuse(snapshotFor('east', 6, this.filler, 'impostor'), 'another cluster took the id')),
      ],
      [0.5, () => this.spawn(this.mustRefuse(corrupt(), 'a shard with the wrong hash was committed'))],
      [0.5, () => this.tryMassDeletion()],
    ];
  }

  tryMassDeletion() {
    // A second one a minute later would be let through, as it should be.
    if (this.triedMassDeletion) return;
    this.triedMassDeletion = true;
    this.spawn(this.mustRefuse(snapshotFor('east', 0, 0), 'a mass deletion was not held'));
  }

  async reportSteadily() {
    while (!this.ended) {
      const startedAt = this.clock.now();
      this.spawn(
        this.export('west').then(() => {
          if (startedAt > this.mayBeStaleUntil) this.mayBeStaleUntil = undefined;
        }),
      );
      await this.clock.sleep(STEADY_INTERVAL_MS);
    }
  }

  check() {
    const { properties, world, clock } = this;
    properties.checkStores();
    for (const isolate of this.isolates) {
      const catalog = isolate.peek();
      if (catalog) properties.checkForwards(isolate, catalog);
    }
    if (world.registry.mode === 'lossy' || properties.isAdopting) this.mayBeStaleUntil ??= clock.now();
    if (this.mayBeStaleUntil === undefined)
      assert.ok(!world.registry.document('cluster', 'west').stale, 'a cluster that reports on time is stale');
  }

  async run() {
    const { world, clock, random, properties } = this;
    await world.configure({ kvWritesPerDay: this.budget });
    for (const cluster of ['east', 'west']) await clock.run(this.export(cluster, { intervalMs: DAY }));
    await clock.advance(2 * MINUTE);
    for (const isolate of this.isolates) await clock.run(isolate.call('poll'));
    void this.reportSteadily();

    const actions = this.actions();
    const total = actions.reduce((sum, [weight]) => sum + weight, 0);
    for (let step = 0; step < STEPS; step++) {
      let ticket = random() * total;
      actions.find(([weight]) => {
        ticket -= weight;
        return ticket < 0;
      })[1]();
      await clock.advance(random.pick(PAUSES));
      this.check();
    }

    this.ended = true;
    this.setRegistry('up');
    this.setKv('up');
    world.kv.dailyQuota = Infinity;
    this.spawn(world.home.call('poll'));
    await clock.advance(70 * MINUTE);
    for (const cluster of CLUSTERS) await clock.run(this.export(cluster, { intervalMs: 300 * DAY }));
    await clock.advance(this.budget > 1000 ? 90 * MINUTE : 2 * DAY);
    this.check();
    properties.checkNothingIsLeftOver();

    const converged = async (isolate) => {
      for (const question of QUESTIONS) {
        const { text } = await clock.run(this.ask(isolate, question));
        assert.equal(text, question.answer(this.states.get(question.cluster)), `${question.name} converges`);
      }
    };
    for (const isolate of this.isolates) await converged(isolate);
    this.setRegistry('down');
    await converged(world.isolate('far away'));
    return this.stats;
  }
}

/** Runs one seed. It throws if a property is broken, and otherwise says how much happened. */
export async function simulate(seed) {
  const simulation = new Simulation(seed);
  try {
    return await simulation.run();
  } catch (error) {
    throw new Error(`seed ${seed}: ${error.message}`, { cause: error });
  } finally {
    simulation.world.registry.close();
  }
}
