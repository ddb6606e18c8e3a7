import assert from 'node:assert/strict';
import { compareVersions, FLEET, KV_SPREAD_MS } from '../../src/snapshot/catalog.ts';
import { MAX_SHARD_BYTES } from '../../src/snapshot/limits.ts';
import { LATENCY_MS } from './fake-kv.ts';
import { keysOf } from './oracle.ts';
import { balancerOf, CLUSTERS } from './scenario.ts';

export const FRESHNESS_MS = 5000;
/** After a fault, how long isolates may still be backing off, and slow calls still be under way. */
const RECOVERY_MS = 12_000;
const DEADLINE_MS = 1800;
const INTERVALS_UNTIL_STALE = 3;
const DAY_MS = 86_400_000;

const ownersIn = ({ clusters, fleet }) => [
  ...clusters.map((each) => [each.id, each]),
  ...(fleet ? [[FLEET, fleet]] : []),
];

const nameOfVersion = ({ epoch, version, madeAt }) => `${epoch} ${version} ${madeAt}`;

const gistOf = ({ clusters, fleet }) =>
  [
    fleet?.manifest,
    ...clusters.map(({ id, manifest, drained, stale }) => [id, manifest, !drained, !stale].join()).sort(),
  ].join(' ');

/** Watches a world from outside, and throws as soon as one of the design's properties does not hold. */
export class Properties {
  /** Since when the Registry has answered every call, since when it has also been near, and since when KV has been well. */
  registryUpSince = 0;
  registryNearSince = 0;
  kvWellSince = 0;
  violations = [];
  #world;
  #oracle;
  #seenByIsolate = new WeakMap();
  #putsByDay = new Map();
  /** This has what each version of the catalog said of the clusters and of the index. */
  #versions = new Map();
  /** A query's deadline goes by the clock, so it does not hold across a step. */
  #steppedAt = 0;

  constructor(world, oracle, budget) {
    this.#world = world;
    this.#oracle = oracle;
    oracle.onReplaced = () => {
      // The count of the day's writes goes with the Registry's data.
      this.#putsByDay.clear();
      this.registryUpSince = Infinity;
    };
    world.registry.onCall = (call, reply) => this.guard(() => this.#onCall(call, reply));
    world.registry.onTransaction = () => {
      this.guard(() => oracle.checkForRecovery());
      this.#noteVersion();
    };
    world.kv.onPut = (key, value) => this.guard(() => this.#onPut(key, value, budget));
  }

  /** The clock has just been set forward or back. */
  clockStepped() {
    this.#steppedAt = this.#world.clock.trueNow();
    // The day that the Registry counts its writes in may have changed.
    this.#putsByDay.clear();
    // To the Registry a leap is an outage, and an isolate takes a checkpoint to have spread before it has.
    this.registryUpSince = Infinity;
    this.kvWellSince = Math.max(this.kvWellSince, this.#world.clock.trueNow() + KV_SPREAD_MS);
  }

  /** Keeps a failure for the end of the step, since the product would swallow one thrown inside it. */
  guard(check) {
    try {
      check();
    } catch (error) {
      this.violations.push(error);
    }
  }

  #onPut(key, value, budget) {
    const day = Math.floor(this.#world.clock.now() / DAY_MS);
    this.#putsByDay.set(day, (this.#putsByDay.get(day) ?? 0) + 1);
    assert.ok(this.#putsByDay.get(day) <= budget, 'checkpoints stay within kvWritesPerDay');
    assert.ok(value.length <= MAX_SHARD_BYTES && /^\{"format":\d,/.test(value), `${key} is small and has a format`);
    if (key === 'catalog') this.#oracle.catalogPut();
  }

  #onCall(call, { result, problem }) {
    const { clock, registry } = this.#world;
    if (problem?.code === 'unavailable') {
      if (this.#steppedAt > 0) this.#oracle.allowForLaterEpoch(call.seen);
      assert.ok(this.#oracle.loss, `a Registry that has lost nothing is available: ${problem.detail}`);
      this.registryUpSince = Infinity;
      return;
    }
    if (registry.mode === 'up') this.registryUpSince = Math.min(this.registryUpSince, clock.trueNow());
    if (problem?.head) this.#oracle.held(call, problem.head);
    if (!problem) this.#oracle.acknowledged(call, result);
  }

  /** Whether nothing has been in an isolate's way, so that its answer must be as fresh as `freshnessSeconds` says. */
  #mustBeFresh(isolate, askedAt) {
    // A Registry reads KV each time that it wakes, so a slow KV slows one that wakes for every call.
    const kvMatteredUntil = this.#world.registry.evictAfterMs === 0 ? this.kvWellSince : 0;
    const troubleEndedAt = Math.max(
      this.registryUpSince,
      this.registryNearSince,
      kvMatteredUntil,
      isolate.cancelledAt ?? 0,
    );
    return askedAt - troubleEndedAt > RECOVERY_MS;
  }

  #noteVersion() {
    const { registry } = this.#world;
    const meta = registry.document('meta');
    if (!meta || this.#versions.has(nameOfVersion(meta))) return;
    this.#versions.set(nameOfVersion(meta), gistOf({ fleet: meta.fleet, clusters: registry.documents('cluster') }));
  }

  /** A replica answers from a version that the Registry really had, and has the whole of its index on disk. */
  checkCopy({ replica, disk }) {
    const catalog = replica.subscription.copy.edition?.view.catalog;
    if (!catalog) return;
    assert.equal(gistOf(catalog), this.#versions.get(nameOfVersion(catalog)), 'a replica has mixed two versions');
    if (!catalog.fleet || this.#oracle.losses > 0) return;
    const read = (key) => disk.blobs.get(key.split('/').at(-1));
    for (const key of keysOf(FLEET, catalog.fleet.manifest, read)) assert.ok(read(key), `a replica lacks ${key}`);
  }

  /** These hold for any answer, however much has failed. */
  checkTruth({ name, cluster, answer }, reply, askedAt) {
    const said = `${name} answered ${reply.text} (${reply.errors})`;
    const saysSo = ({ clusters }) => {
      const { state } = clusters[cluster];
      return reply.text === (state === undefined ? 'NXDOMAIN' : answer(state));
    };
    const recent = this.#oracle.since(askedAt - FRESHNESS_MS);
    assert.ok(
      reply.elapsedMs <= DEADLINE_MS || askedAt <= this.#steppedAt,
      `a query took ${reply.elapsedMs} ms: ${said}`,
    );
    assert.ok(reply.text === 'SERVFAIL' || this.#oracle.timeline.some(saysSo), `no revision says so: ${said}`);
    assert.ok(
      reply.text !== 'NXDOMAIN' || recent.some(saysSo),
      `a name is denied after its push was acknowledged: ${said}`,
    );

    return { said, saysSo, recent };
  }

  /** `askedAt` is when the query came. `kind` is 'cold' for an isolate's first, and 'warm' for a repeat. */
  checkAnswer(isolate, question, reply, askedAt, kind) {
    const { cluster, isShared, roundTrips = 4 } = question;
    const { said, saysSo, recent } = this.checkTruth(question, reply, askedAt);
    // A cluster that is partly lost fails its own names, and leaves every shared name that is missing in doubt.
    const isInDoubt = ({ partlyLost }) => partlyLost.includes(cluster) || (partlyLost.length > 0 && isShared);
    if (!this.#mustBeFresh(isolate, askedAt) || (reply.text === 'SERVFAIL' && recent.some(isInDoubt))) return;
    if (recent.some(({ partlyLost }) => partlyLost.includes(cluster))) return;
    assert.ok(recent.some(saysSo), `with the Registry well, answers are fresh: ${said}`);
    if (askedAt - this.kvWellSince <= RECOVERY_MS) return;
    // A Registry reads KV each time that it wakes, which a real one does only once in a query.
    if (kind === 'cold' && this.#world.registry.evictAfterMs > 0)
      assert.ok(reply.elapsedMs <= (roundTrips + 1) * LATENCY_MS, `a cold query took ${reply.elapsedMs} ms: ${said}`);
    if (kind === 'warm') assert.equal(reply.elapsedMs, 0, `a warm query waits for no store: ${said}`);
  }

  /** Gives 'active' or 'stale' if a cluster must have been that throughout a query, and otherwise nothing. */
  #livenessOf(cluster, askedAt) {
    const report = this.#oracle.reports.get(cluster);
    const catalogFrom = askedAt - FRESHNESS_MS;
    if (!report || report.at >= catalogFrom) return undefined;
    const staleAfterMs = INTERVALS_UNTIL_STALE * report.intervalMs;
    if (this.#world.clock.trueNow() - report.at <= staleAfterMs) return 'active';
    // The Registry may excuse the time until it has seen, from its next tick, that an outage is over.
    const silentSince = Math.max(report.at, this.registryUpSince + report.intervalMs);
    return catalogFrom - silentSince > staleAfterMs ? 'stale' : undefined;
  }

  /** Checks a name that has every healthy cluster's address. Gives the clusters that it had to leave out as stale. */
  checkMergedAnswer(isolate, name, reply, askedAt) {
    const said = `${name} answered ${reply.text} (${reply.errors})`;
    const [rcode, ...addresses] = reply.text.split(' ');
    const balancersIn = (facts) =>
      facts.flatMap(({ clusters }) => CLUSTERS.map((id) => balancerOf(id, clusters[id].state)));
    const allFrom = (facts) => addresses.every((address) => balancersIn(facts).includes(address));
    assert.ok(rcode === 'SERVFAIL' || addresses.length > 0, `a name that always exists is denied: ${said}`);
    assert.ok(allFrom(this.#oracle.timeline), `no revision says so: ${said}`);
    if (!this.#mustBeFresh(isolate, askedAt)) return [];

    const recent = this.#oracle.since(askedAt - FRESHNESS_MS);
    if (recent.some(({ partlyLost }) => partlyLost.length > 0)) return [];
    assert.ok(rcode === 'NOERROR' && allFrom(recent), `with the Registry well, answers are fresh: ${said}`);
    const always = (id, holds) => recent.every(({ clusters }) => holds(clusters[id]));
    // The drain of the service also covers the hostname that it is the backend of.
    const isDrained = ({ drained, nameDrained }) => drained || nameDrained;
    const isAnswered = (id) => recent.some(({ clusters }) => addresses.includes(balancerOf(id, clusters[id].state)));
    const healthy = CLUSTERS.filter(
      (id) =>
        always(id, (facts) => facts.state !== undefined && !isDrained(facts)) &&
        this.#livenessOf(id, askedAt) === 'active',
    );
    for (const id of healthy) assert.ok(isAnswered(id), `${id} is healthy, but is left out: ${said}`);
    // With nothing healthy, the name fails open.
    if (healthy.length === 0) return [];
    const stale = CLUSTERS.filter((id) => this.#livenessOf(id, askedAt) === 'stale');
    for (const id of stale)
      assert.ok(!isAnswered(id), `${id} has been silent for three intervals, but answers: ${said}`);
    for (const id of CLUSTERS.filter((each) => always(each, isDrained))) {
      assert.ok(!isAnswered(id), `${id} is drained, but answers: ${said}`);
    }
    return stale;
  }

  checkToken(isolate, id, isAccepted, askedAt) {
    if (!this.#mustBeFresh(isolate, askedAt)) return;
    const agrees = ({ tokens }) => tokens.includes(id) === isAccepted;
    assert.ok(
      this.#oracle.since(askedAt - FRESHNESS_MS).some(agrees),
      `token ${id} is ${isAccepted ? 'accepted' : 'refused'}`,
    );
  }

  /** Called with the catalog that an isolate would answer from just now. */
  checkForwards(isolate, catalog) {
    const before = this.#seenByIsolate.get(isolate);
    this.#seenByIsolate.set(isolate, catalog);
    if (!before) return;
    assert.ok(compareVersions(catalog, before) >= 0, "an isolate's catalog never moves backwards");
    if (catalog.epoch !== before.epoch || this.#oracle.rolledBackEpochs.has(catalog.epoch)) return;
    for (const [owner, { revision }] of ownersIn(before)) {
      const now = ownersIn(catalog).find(([id]) => id === owner)?.[1].revision ?? Infinity;
      assert.ok(now >= revision, `an isolate's revision of ${owner} never moves backwards`);
    }
  }

  checkStores() {
    const { kv, registry } = this.#world;
    if (registry.crashes.length > 0) throw registry.crashes[0];
    if (this.violations.length > 0) throw this.violations[0];

    const catalog = JSON.parse(kv.latest('catalog'));
    for (const [owner, { manifest, checkpoints }] of ownersIn(catalog)) {
      if (checkpoints.length === 0) continue;
      for (const key of keysOf(owner, manifest, (each) => kv.latest(each)))
        assert.ok(kv.latest(key), `KV alone answers every name, but lacks ${key}`);
    }
    // A Registry is empty while it copies what KV holds.
    if (this.#oracle.loss && !registry.document('meta')) return;

    const { clusters, tokens, partlyLost } = this.#oracle.now;
    assert.deepEqual(this.#oracle.factsInRegistry(), { clusters, tokens }, 'nothing that was acknowledged is lost');
    const read = (key) => registry.blobText(key);
    for (const { id, manifest } of registry.documents('cluster')) {
      if (partlyLost.includes(id)) continue;
      for (const key of keysOf(id, manifest, read)) assert.ok(read(key), `the Registry lacks ${key}, which is in use`);
    }
  }

  checkNothingIsLeftOver() {
    const { kv, registry } = this.#world;
    const catalog = JSON.parse(kv.latest('catalog'));
    assert.equal(catalog.version, registry.document('meta').version, 'KV has the last catalog');
    // A rollback that left no trace in any catalog is never noticed, and the blobs that it forgot stay in KV.
    const forgotten = this.#oracle.loss?.keysInKv ?? [];
    const wanted = ownersIn(catalog)
      .flatMap(([owner, { manifest }]) => keysOf(owner, manifest, (key) => kv.latest(key)))
      .sort();
    assert.deepEqual(
      kv
        .keys()
        .filter((key) => key !== 'catalog' && (wanted.includes(key) || !forgotten.includes(key)))
        .sort(),
      wanted,
      'KV holds only what is referred to',
    );
    assert.deepEqual(registry.blobKeys(), wanted, 'the Registry holds only what is referred to');
  }
}
