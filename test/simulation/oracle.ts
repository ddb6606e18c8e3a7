import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { blobKey } from '../../src/snapshot/catalog.ts';
import { allShardsOf } from '../../src/snapshot/manifest.ts';
import { CLUSTERS } from './scenario.ts';

/** By this time a write to KV has reached every location, and outlived every cached read. */
const KV_SPREAD_MS = 60_000;
const NO_CLUSTER = { state: undefined, drained: false, nameDrained: false };

export function keysOf(owner, manifest, read) {
  const text = read(blobKey(owner, manifest));
  return [manifest, ...(text ? allShardsOf(JSON.parse(text)) : [])].map((hash) => blobKey(owner, hash));
}

/**
 * Works out what is true of the fleet from the calls that the Registry acknowledged, and from the faults that were
 * injected. Nothing that the product thinks of its own health goes into it.
 */
export class Oracle {
  /** Each entry is `{at, clusters, tokens, partlyLost}`, and holds from `at` until the next. */
  timeline = [
    { at: 0, clusters: Object.fromEntries(CLUSTERS.map((id) => [id, NO_CLUSTER])), tokens: [], partlyLost: [] },
  ];
  /** Each cluster's last report as `{at, intervalMs}`. A loss of the Registry's data empties this. */
  reports = new Map();
  /** This describes a wipe or a rollback, until the Registry has started a new epoch. */
  loss;
  losses = 0;
  rolledBackEpochs = new Set();
  /** Told whenever the Registry's data is replaced. */
  onReplaced = () => {};
  #world;
  #stateByManifest = new Map();
  #catalogPutAt = 0;
  /** This maps each token that was ever revoked to whether the deployment must still know it. */
  #revoked = new Map();
  /** These are the facts in the latest backup, with the drains that have been ended since. */
  #backup;
  #restores = new Set();
  /** This has the facts of each cluster at its removal, until it is back. */
  #removed = new Map();

  constructor(world) {
    this.#world = world;
  }

  get now() {
    return this.timeline.at(-1);
  }

  /** Everything that has been true at some moment from `time` on. */
  since(time) {
    return this.timeline.slice(
      Math.max(
        0,
        this.timeline.findLastIndex(({ at }) => at < time),
      ),
    );
  }

  /** Notes which of the scenario's states a snapshot is. */
  listed(snapshot, state) {
    this.#stateByManifest.set(snapshot.blob.hash, state);
    this.#stateByManifest.set(snapshot.blob.text, state);
  }

  stateOf(manifest) {
    return this.#stateByManifest.get(manifest);
  }

  /** All of a held push but its deletion takes effect, in a revision that the Registry writes itself. */
  held({ input }, { manifest }) {
    this.#stateByManifest.set(manifest, this.stateOf(input.manifest));
    this.acknowledged({ operation: 'heartbeat', input });
  }

  #change(change) {
    this.timeline.push({ ...this.now, ...change, at: this.#world.clock.trueNow() });
  }

  #changeCluster(id, change, more) {
    const { clusters } = this.now;
    this.#change({ clusters: { ...clusters, [id]: { ...clusters[id], ...change } }, ...more });
  }

  acknowledged({ operation, input }, result) {
    assert.ok(!this.loss?.mustBeNoticed, 'a Registry that has lost what KV knows serves no call before it recovers');
    const { tokens, partlyLost } = this.now;
    const madeWhole = { partlyLost: partlyLost.filter((id) => id !== input?.cluster) };
    if (operation === 'addToken') this.#change({ tokens: [...new Set(tokens).add(input.id)].sort() });
    if (operation === 'revokeToken') this.#change({ tokens: tokens.filter((id) => id !== input.id) });
    if (operation === 'revokeToken') this.#revoked.set(input.id, true);
    if (operation === 'beginBackup') this.#backup = { ...this.now, losses: this.losses, ended: new Set() };
    if (operation === 'finishRestore' && result.outcome) this.#restored(input.id);
    if (operation === 'undrainCluster') this.#noteEnd(input.cluster, 'drained');
    if (operation === 'undrainName') this.#noteEnd(input.cluster, 'nameDrained');
    if (operation === 'drainCluster') this.#changeCluster(input.cluster, { drained: true });
    if (operation === 'undrainCluster') this.#changeCluster(input.cluster, { drained: false });
    if (operation === 'drainName') this.#changeCluster(input.cluster, { nameDrained: true });
    if (operation === 'undrainName') this.#changeCluster(input.cluster, { nameDrained: false });
    if (operation === 'removeCluster') this.#removed.set(input.cluster, { facts: this.now.clusters[input.cluster] });
    if (operation === 'removeCluster') this.#changeCluster(input.cluster, NO_CLUSTER, madeWhole);
    if (operation === 'commit' && result.changed) {
      assert.equal(input.base, result.revision - 1, 'a commit follows the revision that its listing began at');
      const state = this.#stateByManifest.get(input.manifest);
      this.#changeCluster(input.cluster, { ...this.#factsBeforePush(input.cluster), state }, madeWhole);
    }
    if (operation === 'commit' || operation === 'heartbeat') {
      this.reports.set(input.cluster, { at: this.#world.clock.trueNow(), intervalMs: input.intervalSeconds * 1000 });
    }
  }

  /** A cluster that a restore has removed comes back with its drains, unless a loss of data has come between. */
  #factsBeforePush(id) {
    const facts = this.now.clusters[id];
    if (facts.state !== undefined || this.#restores.size === 0) return facts;
    if (this.losses > 0) return this.factsInRegistry().clusters[id];
    return this.#removed.get(id)?.isByRestore ? this.#removed.get(id).facts : facts;
  }

  #noteEnd(id, drain) {
    if (this.now.clusters[id][drain]) this.#backup?.ended.add(`${id} ${drain}`);
  }

  /** A restore brings back the backup's data, but what has been revoked, drained or undrained here outlasts it. */
  #restored(restoreId) {
    if (this.#restores.has(restoreId)) return;
    this.#restores.add(restoreId);
    const backup = this.#backup;
    const found = this.factsInRegistry();
    const restoredCluster = (id) => {
      const saved = backup.clusters[id];
      const isHere = this.now.clusters[id].state !== undefined;
      const live = isHere ? this.now.clusters[id] : (this.#removed.get(id)?.facts ?? NO_CLUSTER);
      if (!isHere || saved.state === undefined) this.reports.delete(id);
      if (isHere && saved.state === undefined) this.#removed.set(id, { facts: live, isByRestore: true });
      if (saved.state === undefined) return saved;
      if (!isHere && this.losses > 0) return { ...found.clusters[id], state: saved.state };
      const after = (drain) => {
        if (live[drain] || !saved[drain]) return live[drain];
        const isSurelyEnded = backup.ended.has(`${id} ${drain}`) && backup.losses === this.losses;
        // A loss of data, or the cluster's removal, ends a drain in a way that the Registry may not remember.
        return isSurelyEnded ? false : found.clusters[id][drain];
      };
      return { state: saved.state, drained: after('drained'), nameDrained: after('nameDrained') };
    };
    const comesBack = (id) => !this.#revoked.has(id) || (!this.#revoked.get(id) && found.tokens.includes(id));
    this.#change({
      clusters: Object.fromEntries(CLUSTERS.map((id) => [id, restoredCluster(id)])),
      tokens: backup.tokens.filter(comesBack),
      partlyLost: [],
    });
  }

  /** The facts in a catalog, in the timeline's form. */
  factsIn({ clusters, tokens }) {
    const factsOf = (id) => {
      const stored = clusters.find((cluster) => cluster.id === id);
      if (!stored) return NO_CLUSTER;
      const { manifest, drained, drainedNames } = stored;
      return { state: this.stateOf(manifest), drained, nameDrained: drainedNames !== undefined };
    };
    return {
      clusters: Object.fromEntries(CLUSTERS.map((id) => [id, factsOf(id)])),
      tokens: tokens.map(({ id }) => id).sort(),
    };
  }

  factsInRegistry() {
    const { registry } = this.#world;
    return this.factsIn({ clusters: registry.documents('cluster'), tokens: registry.documents('token') });
  }

  #kvCatalog() {
    return JSON.parse(this.#world.kv.latest('catalog'));
  }

  #replaced() {
    this.losses++;
    const inKv = this.#kvCatalog().revokedTokens;
    for (const id of this.#revoked.keys()) if (!inKv.includes(id)) this.#revoked.set(id, false);
    this.reports.clear();
    this.onReplaced();
  }

  wiped() {
    this.loss = { epoch: undefined, mustTakeKv: true, mustBeNoticed: true };
    this.#replaced();
  }

  /** `facts` are what was true when the copy that the Registry now holds was made. */
  rolledBack(facts, isKvWell) {
    const { clock, kv, registry } = this.#world;
    const { epoch, version } = registry.document('meta');
    const inKv = this.#kvCatalog();
    const kvKnowsBetter = (inKv.epoch - epoch || inKv.version - version) > 0;
    const mustTakeKv = kvKnowsBetter && clock.trueNow() - this.#catalogPutAt > KV_SPREAD_MS;
    this.loss = { epoch, mustTakeKv, mustBeNoticed: mustTakeKv && isKvWell, keysInKv: kv.keys() };
    this.rolledBackEpochs.add(epoch);
    if (!mustTakeKv || !isKvWell) for (const id of this.#revoked.keys()) this.#revoked.set(id, false);
    this.#change(facts);
    this.#replaced();
  }

  /** While KV is failing, a Registry that has gone back in time has no way of noticing. */
  kvFailed() {
    if (this.loss?.epoch) this.loss.mustBeNoticed = false;
  }

  catalogPut() {
    assert.ok(!this.loss?.mustTakeKv, 'a Registry never overwrites a catalog that knows better than it does');
    this.#catalogPutAt = this.#world.clock.trueNow();
  }

  /** With the clock set back, an isolate may know a later epoch than the Registry's, which must then recover once more. */
  allowForLaterEpoch(seen) {
    const epoch = this.#world.registry.document('meta')?.epoch;
    if (this.loss || !(seen?.epoch > epoch)) return;
    this.loss = { epoch, mustTakeKv: false, mustBeNoticed: false };
    this.#replaced();
  }

  /** A recovery ends in a new epoch. What is true from then on must be what KV held, or else what was true before. */
  checkForRecovery() {
    const { kv, registry } = this.#world;
    if (!this.loss) return;
    const epoch = registry.document('meta')?.epoch;
    if (epoch === undefined || epoch === this.loss.epoch) return;
    const { mustTakeKv } = this.loss;
    this.loss = undefined;

    const catalog = this.#kvCatalog();
    const facts = this.factsInRegistry();
    const { clusters, tokens } = this.now;
    if (isDeepStrictEqual(facts, this.factsIn(catalog))) {
      const lacksBlobs = ({ id, manifest }) =>
        keysOf(id, manifest, (key) => kv.latest(key)).some((key) => !kv.latest(key));
      const partlyLost = catalog.clusters.filter(lacksBlobs).map(({ id }) => id);
      // Where the Registry's facts are the same as KV's, it may have kept its own blobs, whole or not.
      this.#change({ ...facts, partlyLost: mustTakeKv ? partlyLost : [...partlyLost, ...this.now.partlyLost] });
    } else {
      assert.ok(!mustTakeKv, 'the Registry recovers what KV holds');
      assert.deepEqual(facts, { clusters, tokens }, 'a Registry that takes nothing from KV loses nothing');
    }
    this.#replaced();
  }
}
