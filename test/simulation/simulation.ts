import assert from 'node:assert/strict';
import { Problem } from '../../src/api/problem.ts';
import { downloadRecords, restoreRecords } from '../../src/cli/backup.ts';
import { exportOnce } from '../../src/exporter/once.ts';
import { LATENCY_MS } from './fake-kv.ts';
import { Oracle } from './oracle.ts';
import { FRESHNESS_MS, Properties } from './properties.ts';
import { CLUSTERS, HOST_ZONE, MERGED_NAMES, questionsFor, STATES, snapshotFor } from './scenario.ts';
import { World } from './world.ts';

const STEPS = 60;
const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const PAUSES = [0, 3, 20, 200, 1000, 3000, 7000, 20_000, 70_000, 4 * MINUTE, 11 * MINUTE];
const QUESTIONS = CLUSTERS.flatMap(questionsFor);
const QUIET_LOG = { info() {} };
/** How often `west` reports, without fail. */
const STEADY_INTERVAL_MS = MINUTE;
/** `temp` promises to report often, but reports only when it changes, so it keeps going stale. */
const INTERVALS_MS = { east: DAY, west: STEADY_INTERVAL_MS, temp: 40_000 };
const CLOCK_STEPS = [-365 * DAY, -DAY, -60 * MINUTE, 5 * MINUTE, 60 * MINUTE, DAY];
const TOKENS = ['one', 'two'];

class Died extends Error {}

class Simulation {
  constructor(seed) {
    this.world = new World(seed);
    this.random = this.world.random;
    this.clock = this.world.clock;
    this.filler = seed % 10 === 0 ? 600 : 24;
    this.budget = this.random.pick([120, 800, 100_000]);
    // Some Registries lose their memory between any two calls.
    if (seed % 7 === 0) this.world.registry.evictAfterMs = 0;
    if (seed % 3 === 0) this.world.nearCaches = new Map();
    this.oracle = new Oracle(this.world);
    this.properties = new Properties(this.world, this.oracle, this.budget);
    this.isolates = ['a', 'a', 'b', 'c'].map((location) => this.world.isolate(location));
    this.followers = [{ home: 'east' }, {}].map((options) => this.world.follower(options));
    this.states = new Map(CLUSTERS.map((cluster) => [cluster, 0]));
    const counted = [
      'answers',
      'servfails',
      'unreadable',
      'commits',
      'failovers',
      'wipes',
      'rollbacks',
      'restores',
      'jumps',
      'copies',
      'answersFromCopies',
    ];
    this.stats = Object.fromEntries(counted.map((name) => [name, 0]));
  }

  /** Starts work that runs beside the next steps. A refusal or a death is part of life; anything else is a bug. */
  spawn(work) {
    work.catch((error) => error instanceof Problem || error instanceof Died || this.properties.violations.push(error));
  }

  list(cluster) {
    const state = this.states.get(cluster);
    const snapshot = snapshotFor(cluster, state, this.filler);
    this.oracle.listed(snapshot, state);
    return snapshot;
  }

  async export(cluster, { listingMs = 0, requestsLeft = Infinity, intervalMs = INTERVALS_MS[cluster] } = {}) {
    const isolate = this.random.pick(this.isolates);
    const beforeRequest = () => {
      if (requestsLeft-- <= 0) throw new Died();
    };
    const source = async () => {
      const snapshot = this.list(cluster);
      await this.clock.sleep(listingMs);
      return snapshot;
    };
    const { losses } = this.oracle;
    const { pushed } = await exportOnce(source, isolate.pusher(cluster, { beforeRequest, intervalMs }), QUIET_LOG);
    this.stats.commits += Number(pushed.changed);
    const catalog = isolate.peek();
    const seen = catalog?.clusters.find(({ id }) => id === cluster)?.revision ?? Infinity;
    assert.ok(seen >= pushed.revision || this.oracle.losses > losses, 'the isolate that took a write sees it at once');
  }

  async ask(isolate, question, kind) {
    const askedAt = this.clock.trueNow();
    const reply = await isolate.ask(question.name);
    if (isolate.peek()) this.properties.checkForwards(isolate, isolate.peek());
    this.stats.answers++;
    this.stats.servfails += Number(reply.text === 'SERVFAIL');
    this.stats.unreadable += Number(reply.errors.includes('unreadable'));
    this.properties.checkAnswer(isolate, question, reply, askedAt, kind);
    return reply;
  }

  async askMerged(isolate) {
    const askedAt = this.clock.trueNow();
    const name = this.random.pick(MERGED_NAMES);
    const reply = await isolate.ask(name);
    this.stats.answers++;
    this.stats.failovers += this.properties.checkMergedAnswer(isolate, name, reply, askedAt).length;
  }

  startFollower(follower) {
    const check = () => this.properties.checkCopy(follower);
    follower.start(() => {
      this.stats.copies++;
      this.properties.guard(check);
    });
    this.properties.guard(check);
  }

  /** A replica runs for a while, over a link that comes and goes, and is then killed wherever it has got to. */
  async runFollower() {
    const { random } = this;
    const follower = random.pick(this.followers);
    if (follower.isRunning) return;
    follower.hasSockets = random() < 0.8;
    this.startFollower(follower);
    for (let turns = 2 + random.below(8); turns > 0 && !this.ended; turns--) {
      Object.assign(follower, { lossRate: random.pick([0, 0, 0.3]), isCutOff: random() < 0.2 });
      const cluster = random.pick(CLUSTERS);
      this.states.set(cluster, random.pick(STATES));
      this.spawn(this.export(cluster));
      await this.clock.sleep(random.pick([30, 70, 110, 150, 1000, 6000]));
      await Promise.all(questionsFor(cluster).map((question) => this.askFollower(follower, question)));
    }
    follower.kill();
  }

  async askFollower(follower, question) {
    const askedAt = this.clock.trueNow();
    const reply = await follower.ask(question.name);
    this.stats.answersFromCopies += Number(reply.text !== 'SERVFAIL');
    this.properties.checkTruth(question, reply, askedAt);
    return reply;
  }

  async tryToken(isolate, id) {
    const askedAt = this.clock.trueNow();
    this.properties.checkToken(isolate, id, await isolate.accepts(id), askedAt);
  }

  /** Calls that come just after each eviction must not put off the moment at which a silent cluster goes stale. */
  async watchClusterGoSilent() {
    const isolate = this.world.isolate('a');
    await this.export('temp');
    for (let calls = 0; calls < 12 && !this.ended; calls++) {
      await this.clock.sleep(13_000);
      await this.askMerged(isolate);
    }
  }

  /** The first time, this copies the Registry's storage. The next time, it puts the copy back. */
  copyOrRollBack() {
    const { oracle, world } = this;
    if (!this.copy) {
      if (!oracle.loss && !this.isMovingBackup) this.copy = { facts: oracle.now, putBack: world.registry.copy() };
      return;
    }
    this.stats.rollbacks++;
    this.copy.putBack();
    oracle.rolledBack(this.copy.facts, world.kv.mode === 'up');
    this.copy = undefined;
  }

  /** The first time, this takes a backup. The next time, it restores that over the running fleet. */
  async backUpOrRestore() {
    if (this.isMovingBackup) return;
    const isolate = this.random.pick(this.isolates);
    const call = async (operation, input) => {
      // The oracle could not tell the new epoch of a restore from that of a recovery.
      if (this.oracle.loss) throw new Died();
      return isolate.call(operation, input);
    };
    const { backup } = this;
    this.backup = undefined;
    this.isMovingBackup = true;
    if (backup) {
      await restoreRecords({ call }, backup, { force: true }).finally(() => this.#endMove());
      this.stats.restores++;
    } else this.backup = await Array.fromAsync(downloadRecords({ call })).finally(() => this.#endMove());
  }

  #endMove() {
    this.isMovingBackup = false;
  }

  stepClock() {
    // A leap would cut short a recovery's wait for KV to settle, which nothing but the clock can measure.
    if (this.oracle.loss) return;
    this.stats.jumps++;
    this.clock.step(this.random.pick(CLOCK_STEPS));
    this.properties.clockStepped();
  }

  setDistance(roundTripMs) {
    if (roundTripMs === this.world.registry.roundTripMs) return;
    this.world.registry.roundTripMs = roundTripMs;
    this.properties.registryNearSince = roundTripMs === LATENCY_MS ? this.clock.trueNow() : Infinity;
  }

  /** A new isolate that is far from the Registry starts from KV, which has not heard of the latest push. */
  async askFromAfarAfterPush() {
    const cluster = this.random.pick(CLUSTERS);
    this.states.set(cluster, this.random.pick([1, 1, 2]));
    await this.export(cluster);
    await this.clock.sleep(FRESHNESS_MS + 1000);
    if (this.ended) return;
    this.setDistance(700);
    const isolate = this.world.isolate('d');
    await Promise.all(questionsFor(cluster).map((question) => this.ask(isolate, question)));
    this.setDistance(LATENCY_MS);
  }

  /** Cancels requests while they are refreshing the catalog or loading shards, and then asks again. */
  async cancelAndAskAgain() {
    const { random } = this;
    const isolate = random.pick(this.isolates);
    const question = random.pick(QUESTIONS);
    this.spawn(this.ask(isolate, question));
    await this.clock.sleep(random.pick([1, 15, 25, 600]));
    if (this.ended) return;
    isolate.cancelRequests();
    await this.ask(isolate, question);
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
    this.properties.registryUpSince = Infinity;
    // Only a caller that saw the cut can tell the Registry of it, and lost calls are not the Registry's to excuse.
    if (mode === 'cut off') this.mayBeStaleUntil = Infinity;
    else if (this.mayBeStaleUntil === Infinity) this.mayBeStaleUntil = this.clock.trueNow();
  }

  /** Calls that are in flight never get their replies. */
  restartRegistry() {
    this.world.registry.restart();
    this.properties.registryUpSince = Infinity;
  }

  setKv(mode) {
    if (mode === this.world.kv.mode) return;
    this.world.kv.mode = mode;
    if (mode !== 'up') this.oracle.kvFailed();
    this.properties.kvWellSince = mode === 'up' ? this.clock.trueNow() : Infinity;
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
    const { random, world, oracle } = this;
    const anyIsolate = () => random.pick(this.isolates);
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
      oracle.wiped();
    };
    const drainOrUndrainName = () =>
      anyIsolate().call(random() < 0.4 ? 'drainName' : 'undrainName', {
        cluster: random.pick(CLUSTERS),
        name: 'web.app',
      });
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
      [4, () => this.spawn(this.runFollower())],
      [4, () => this.setRegistry(random.pick(['up', 'up', 'up', 'up', 'slow', 'lossy', 'down', 'down', 'cut off']))],
      [3, () => this.setKv(random.pick(['up', 'up', 'up', 'slow', 'flaky', 'down']))],
      [1, () => Object.assign(world.kv, { dailyQuota: random.pick([0, 60, Infinity]) })],
      [2, () => this.spawn(this.failAfterPush())],
      [2, () => this.restartRegistry()],
      [0.5, wipe],
      [1.5, () => this.copyOrRollBack()],
      [2.5, () => this.spawn(this.backUpOrRestore())],
      [1, () => this.stepClock()],
      [2, () => this.setDistance(random.pick([LATENCY_MS, LATENCY_MS, LATENCY_MS, 280, 700]))],
      [2, () => this.spawn(this.cancelAndAskAgain())],
      [1, () => this.spawn(this.askFromAfarAfterPush())],
      [4, () => this.spawn(this.askMerged(anyIsolate()))],
      [1.5, () => this.spawn(this.watchClusterGoSilent())],
      [
        2,
        () =>
          this.spawn(
            anyIsolate().call(random() < 0.4 ? 'drainCluster' : 'undrainCluster', { cluster: random.pick(CLUSTERS) }),
          ),
      ],
      [2, () => this.spawn(drainOrUndrainName())],
      [2, () => this.spawn(this.addOrRevokeToken(anyIsolate(), random.pick(TOKENS)))],
      [2, () => this.spawn(this.tryToken(anyIsolate(), random.pick(TOKENS)))],
      [1, () => this.spawn(random.pick(this.isolates).call('removeCluster', { cluster: 'temp' }))],
      [
        0.5,
        () =>
          this.spawn(this.mustRefuse(snapshotFor('east', 6, this.filler, 'impostor'), 'another cluster took the id')),
      ],
      [0.5, () => this.spawn(this.mustRefuse(corrupt(), 'a shard with the wrong hash was committed'))],
      [0.5, () => this.spawn(this.tryMassDeletion())],
    ];
  }

  async addOrRevokeToken(isolate, id) {
    if (this.oracle.now.tokens.includes(id)) await isolate.call('revokeToken', { id });
    else await isolate.call('addToken', { id, hash: id, role: 'query', expiresAt: null });
    await this.clock.sleep(6000);
    await this.tryToken(this.random.pick(this.isolates), id);
  }

  /** This drops only the filler, so the scenario's own names must answer as before, whether or not it is held. */
  async tryMassDeletion() {
    const pusher = this.random.pick(this.isolates).pusher('east');
    const head = await pusher.head();
    const state = this.oracle.stateOf(head.manifest);
    if (state === undefined) return;
    const snapshot = snapshotFor('east', state, 0);
    this.oracle.listed(snapshot, state);
    const isFirst = !this.triedMassDeletion;
    this.triedMassDeletion = true;
    await pusher.push(snapshot, head);
    // A second one a minute later is let through, as it should be.
    assert.ok(!isFirst, 'a mass deletion was not held');
  }

  async reportSteadily() {
    while (!this.ended) {
      const startedAt = this.clock.trueNow();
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
    const hasLostData = this.oracle.loss || !this.oracle.reports.has('west');
    if (world.registry.mode === 'lossy' || hasLostData) this.mayBeStaleUntil ??= clock.trueNow();
    if (this.mayBeStaleUntil === undefined)
      assert.ok(!world.registry.document('cluster', 'west').stale, 'a cluster that reports on time is stale');
  }

  async run() {
    const { world, clock, random, properties } = this;
    await world.configure({ kvWritesPerDay: this.budget, hostZones: [{ domain: HOST_ZONE, unclaimed: 'nxdomain' }] });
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
    this.setDistance(LATENCY_MS);
    await clock.advance(MINUTE);
    for (const isolate of this.isolates) this.spawn(isolate.call('poll'));
    await clock.advance(70 * MINUTE);
    for (const cluster of CLUSTERS) await clock.run(this.export(cluster, { intervalMs: 300 * DAY }));
    await clock.advance(this.budget > 1000 ? 90 * MINUTE : 2 * DAY);
    this.check();
    properties.checkNothingIsLeftOver();

    const converged = async (ask, denial) => {
      for (const question of QUESTIONS) {
        const { text } = await clock.run(ask(question));
        assert.equal(
          text,
          question.answer(this.states.get(question.cluster)).replace('NXDOMAIN', denial),
          `${question.name} converges`,
        );
      }
    };
    for (const isolate of this.isolates) await converged((question) => this.ask(isolate, question), 'NXDOMAIN');
    for (const follower of this.followers) {
      this.startFollower(Object.assign(follower, { lossRate: 0, isCutOff: false }));
      await clock.advance(3000);
      await converged((question) => this.askFollower(follower, question), 'NXDOMAIN');
      await clock.advance(3000);
      follower.kill();
    }
    this.setRegistry('down');
    // KV alone answers every name that exists, but cannot know that one does not.
    const farAway = world.isolate('far away');
    await converged((question) => this.ask(farAway, question), 'SERVFAIL');
    // So does the copy on a replica's disk.
    for (const follower of this.followers) {
      this.startFollower(follower);
      await converged((question) => this.askFollower(follower, question), 'SERVFAIL');
    }
    properties.checkStores();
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
