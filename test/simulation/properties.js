import assert from 'node:assert/strict';
import { blobKey, compareVersions, FLEET } from '../../src/snapshot/catalog.ts';
import { MAX_SHARD_BYTES } from '../../src/snapshot/limits.ts';
import { allShardsOf } from '../../src/snapshot/manifest.ts';
import { LATENCY_MS } from './fake-kv.js';
import { CLUSTERS } from './scenario.js';

export const FRESHNESS_MS = 5000;
/** After a fault, how long isolates may still be backing off, and slow calls still be under way. */
const RECOVERY_MS = 12_000;
const DAY_MS = 86_400_000;

const ownersIn = ({ clusters, fleet }) => [
  ...clusters.map((each) => [each.id, each]),
  ...(fleet ? [[FLEET, fleet]] : []),
];

/** Watches a world from outside, and throws as soon as one of the design's properties does not hold. */
export class Properties {
  /** By cluster: `{state, at, revision}` for each commit, removal (no state) and loss. Only `temp` is ever absent. */
  history = new Map(CLUSTERS.map((cluster) => [cluster, cluster === 'temp' ? [{ at: 0 }] : []]));
  /** Since when the Registry has been well, and since when KV has been too. */
  registryWellSince = 0;
  kvWellSince = 0;
  violations = [];
  #world;
  #stateByManifest = new Map();
  #seenByIsolate = new WeakMap();
  #putsByDay = new Map();
  #adopting = false;

  constructor(world, budget) {
    this.#world = world;
    world.registry.onCall = (call, reply) => this.guard(() => this.#onCall(call, reply));
    world.kv.onPut = (key, value) =>
      this.guard(() => {
        const day = Math.floor(world.clock.now() / DAY_MS);
        this.#putsByDay.set(day, (this.#putsByDay.get(day) ?? 0) + 1);
        assert.ok(this.#putsByDay.get(day) <= budget, 'checkpoints stay within kvWritesPerDay');
        assert.ok(
          value.length <= MAX_SHARD_BYTES && value.startsWith('{"format":1,'),
          `${key} is small and has a format`,
        );
      });
  }

  /** Keeps a failure for the end of the step, since the product would swallow one thrown inside it. */
  guard(check) {
    try {
      check();
    } catch (error) {
      this.violations.push(error);
    }
  }

  /** Notes which state a snapshot is. */
  listed(snapshot, state) {
    this.#stateByManifest.set(snapshot.blob.hash, state);
    this.#stateByManifest.set(snapshot.blob.text, state);
  }

  wiped() {
    this.#adopting = true;
    this.registryWellSince = Infinity;
    // The count of the day's writes goes with the Registry.
    this.#putsByDay.clear();
  }

  #onCall({ operation, input }, { result, problem }) {
    const { clock, kv } = this.#world;
    if (this.#adopting && problem?.code !== 'unavailable') this.#onAdopted(JSON.parse(kv.latest('catalog')));
    if (problem) return;
    const history = this.history.get(input?.cluster);
    if (operation === 'removeCluster') history.push({ at: clock.now(), revision: history.at(-1).revision });
    if (operation !== 'commit' || !result.changed || !history) return;
    assert.equal(input.base, result.revision - 1, 'a commit follows the revision that its listing began at');
    history.push({ state: this.#stateByManifest.get(input.manifest), at: clock.now(), revision: result.revision });
  }

  /** From here on, what was last checkpointed is what must not be lost. */
  #onAdopted(catalog) {
    const { clock, registry } = this.#world;
    this.#adopting = false;
    if (registry.mode === 'up') this.registryWellSince = clock.now();
    for (const [id, history] of this.history) {
      const kept = catalog.clusters.find((cluster) => cluster.id === id);
      const isWhole = kept && !registry.document('contact', id)?.incomplete;
      history.push({
        state: this.#stateByManifest.get(kept?.manifest),
        at: clock.now(),
        revision: kept?.revision,
        broken: kept && !isWhole,
      });
      assert.ok(isWhole || !kept?.checkpoints.length, `the checkpoint of ${id} is adopted whole`);
    }
  }

  get isAdopting() {
    return this.#adopting;
  }

  #wellFor(since) {
    return this.#world.clock.now() - since > RECOVERY_MS;
  }

  /** `askedAt` is when the query came. `kind` is 'cold' for an isolate's first, and 'warm' for a repeat. */
  checkAnswer({ name, cluster, answer }, reply, askedAt, kind) {
    const history = this.history.get(cluster);
    const answerOf = ({ state }) => (state === undefined ? 'NXDOMAIN' : answer(state));
    const said = `${name} answered ${reply.text} (${reply.errors})`;
    // Only the cluster that comes and goes may be missing, even from the fleet index alone.
    const mayBeGone = cluster === 'temp' && reply.text === 'NXDOMAIN';
    assert.ok(
      reply.text === 'SERVFAIL' || mayBeGone || history.some((entry) => answerOf(entry) === reply.text),
      `no revision says so: ${said}`,
    );

    const isWell = this.#wellFor(this.kvWellSince);
    const recent = history.slice(
      Math.max(
        0,
        history.findLastIndex(({ at }) => at < askedAt - FRESHNESS_MS),
      ),
    );
    if (askedAt - this.registryWellSince > RECOVERY_MS && !recent.some(({ broken }) => broken)) {
      assert.ok(
        recent.some((entry) => answerOf(entry) === reply.text),
        `with the Registry well, answers are fresh: ${said}`,
      );
      if (isWell && kind === 'cold')
        assert.ok(reply.elapsedMs <= 4 * LATENCY_MS, `a cold query took ${reply.elapsedMs} ms: ${said}`);
      if (isWell && kind === 'warm') assert.equal(reply.elapsedMs, 0, `a warm query waits for no store: ${said}`);
    }
  }

  /** Called with the catalog that an isolate would answer from just now. */
  checkForwards(isolate, catalog) {
    const before = this.#seenByIsolate.get(isolate);
    this.#seenByIsolate.set(isolate, catalog);
    if (!before) return;
    assert.ok(compareVersions(catalog, before) >= 0, "an isolate's catalog never moves backwards");
    for (const [owner, { revision }] of catalog.epoch === before.epoch ? ownersIn(before) : []) {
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
    if (this.#adopting) return;

    const read = (key) => registry.sql('SELECT text FROM bodies WHERE key = ?', key)[0]?.text;
    for (const [id, history] of this.history) {
      const cluster = registry.document('cluster', id);
      const last = history.at(-1);
      assert.equal(this.#stateByManifest.get(cluster?.manifest), last?.state, `no acknowledged push of ${id} is lost`);
      if (!cluster || last.broken) continue;
      assert.equal(cluster.revision, last.revision);
      for (const key of keysOf(id, cluster.manifest, read))
        assert.ok(read(key), `the Registry lacks ${key}, which is in use`);
    }
  }

  checkNothingIsLeftOver() {
    const { kv, registry } = this.#world;
    const catalog = JSON.parse(kv.latest('catalog'));
    assert.equal(catalog.version, registry.document('meta').version, 'KV has the last catalog');
    const wanted = ownersIn(catalog)
      .flatMap(([owner, { manifest }]) => keysOf(owner, manifest, (key) => kv.latest(key)))
      .sort();
    assert.deepEqual(
      kv
        .keys()
        .filter((key) => key !== 'catalog')
        .sort(),
      wanted,
      'KV holds only what is referred to',
    );
    for (const table of ['blobs', 'bodies']) {
      assert.deepEqual(
        registry.sql(`SELECT key FROM ${table} ORDER BY key`).map(({ key }) => key),
        wanted,
        `${table} holds only what is referred to`,
      );
    }
  }
}

function keysOf(owner, manifest, read) {
  const text = read(blobKey(owner, manifest));
  return [manifest, ...(text ? allShardsOf(JSON.parse(text)) : [])].map((hash) => blobKey(owner, hash));
}
