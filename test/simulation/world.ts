import { Problem } from '../../src/api/problem.ts';
import { resolverConfig } from '../../src/config/resolver.ts';
import { Rcode, rcodeName, Type } from '../../src/dns/codes.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { Pusher } from '../../src/exporter/push.ts';
import { Coverage } from '../../src/prober/coverage.ts';
import { Prober } from '../../src/prober/prober.ts';
import { checkManifest, checkShard } from '../../src/registry/commands/push-checks.ts';
import { grantOf } from '../../src/registry/roles.ts';
import { FollowingReplica } from '../../src/replica/following/replica.ts';
import { PollingReplica } from '../../src/replica/polling/replica.ts';
import { Caller } from '../../src/resolver/context.ts';
import { kvFeed, RegistryLink } from '../../src/worker/registry-link.ts';
import { seededRandom, snapshotOf } from '../support/objects.ts';
import { FakeClock } from './fake-clock.ts';
import { FakeKv } from './fake-kv.ts';
import { ADMIN, RegistryHost } from './registry-host.ts';

const BACKGROUND = { waitUntil() {} };

async function askReplica({ replica, clock }, admitting, name, type) {
  const startedAt = clock.trueNow();
  const admitted = await admitting;
  const reply = admitted ? await replica.answer(admitted, { name, type: Type[type] }) : emptyReply(Rcode.SERVFAIL);
  const data = [...reply.answers, ...reply.rrset].map((record) => record.data);
  return {
    ...reply,
    catalog: admitted?.view.catalog,
    text: [rcodeName(reply.rcode), ...data.sort()].join(' '),
    errors: reply.errors.map(({ code, text }) => `${code} ${text}`).join('\n'),
    elapsedMs: clock.trueNow() - startedAt,
  };
}

/** One isolate of the Worker: the real reader, with the push routes' checks in front of the Registry. */
export class Isolate {
  /** Work belongs to the generation in which it began, and never ends once that is cancelled. */
  #generation = 0;

  constructor({ clock, kv, registry, nearCaches }, location) {
    this.clock = clock;
    const cancellable =
      (work) =>
      async (...args) => {
        const generation = this.#generation;
        const result = work(...args);
        await result.catch(() => {});
        return generation === this.#generation ? result : new Promise(() => {});
      };
    const after = (ms, callback) => {
      const generation = this.#generation;
      return clock.after(ms, () => generation === this.#generation && callback());
    };
    const common = { clock: { now: clock.now, random: clock.random, after }, log() {} };
    this.link = new RegistryLink({
      ...common,
      send: cancellable((call) => registry.call(call)),
      nearCache: nearCaches && {
        get: async (key) => nearCaches.get(`${location} ${key}`) ?? null,
        put: (key, text) => nearCaches.set(`${location} ${key}`, text),
      },
    });
    this.replica = new PollingReplica({
      ...common,
      feed: this.link,
      checkpoints: kvFeed(cancellable(kv.at(location).get)),
    });
  }

  /** Ends every request in flight as workerd does: its timers and reads never come back, and no `finally` runs. */
  cancelRequests() {
    this.#generation++;
    this.cancelledAt = this.clock.trueNow();
  }

  async accepts(tokenHash) {
    const view = await this.replica.catalog.current(BACKGROUND);
    return grantOf(tokenHash, { tokens: view?.catalog.tokens ?? [] }, this.clock.now()) !== undefined;
  }

  call = (operation, input) => this.link.clientFor(this.replica, ADMIN)(operation, input);

  /** The catalog that it would answer from just now, without waiting. */
  peek = () => this.replica.catalog.peek(this.clock.now(), BACKGROUND)?.catalog;

  async ask(name, { type = 'A', ...caller } = {}) {
    const asking = { askedAt: this.clock.now(), background: BACKGROUND };
    return askReplica(
      this,
      this.replica.admit(asking, () => new Caller(caller)),
      name,
      type,
    );
  }

  /** The real exporter's side of the protocol. `beforeRequest` may throw, as a dying exporter would. */
  pusher(cluster, { beforeRequest, intervalMs = 86_400_000, ...options } = {}) {
    const call = async (operation, input) => {
      beforeRequest?.();
      if (operation === 'upload') return this.call('storeShards', { cluster, shards: input.shards.map(checkShard) });
      if (operation === 'commit') checkManifest(input.manifest);
      return this.call(operation, input);
    };
    return new Pusher({ call, bytesSent: 0 }, { cluster, intervalMs, ...options });
  }
}

/** A proxy's replica: the real subscription and copy, on a disk that outlasts the process. */
export class Follower {
  disk = { saved: undefined, blobs: new Map() };
  /** This is the share of the socket's messages that vanish. */
  lossRate = 0;
  isCutOff = false;
  hasSockets = true;
  logs = [];
  /** Told of each request that goes by way of the Worker. */
  onRequest = () => {};
  /** This replica alone has no path to these addresses. */
  blocked = new Set();
  replica;
  prober;
  #world;
  #options;
  #probe;
  #life;

  /** With `probe`, which is true or a list of CIDRs, it probes the world's `network`. */
  constructor(world, { credential = ADMIN, probe, ...options } = {}) {
    this.#world = world;
    this.#probe = probe;
    this.#options = options;
    this.clock = world.clock;
    this.credential = credential;
  }

  get isRunning() {
    return this.#life !== undefined;
  }

  start(onChange = () => {}) {
    const { clock, registry, random } = this.#world;
    const life = {};
    this.#life = life;
    const isAlive = () => this.#life === life;
    const mortal = async (work) => {
      await work.catch(() => {});
      return isAlive() ? work : new Promise(() => {});
    };
    const overHttp = async (operation, input) => {
      if (this.isCutOff) throw new Error('unreachable');
      this.onRequest();
      const { problem, result } = await registry.call({ operation, input, credential: this.credential });
      if (problem) throw Problem.from(problem);
      return result;
    };
    const connect = async ({ onMessage, onClose }) => {
      if (this.isCutOff || !this.hasSockets) throw new Error('unreachable');
      this.onRequest();
      const listener = { onMessage: (text) => isAlive() && onMessage(text), onClose: () => isAlive() && onClose() };
      return registry.connect(this.credential, listener, () => this.isCutOff || random() < this.lossRate);
    };
    const link = {
      call: (...args) => mortal(overHttp(...args)),
      connect: (listener) => mortal(connect(listener)),
      answersQueries: async () => !this.isCutOff && registry.mode === 'up',
    };
    const say = (message) => this.logs.push(message);
    const common = {
      clock: { ...clock, after: (ms, callback) => clock.after(ms, () => isAlive() && callback()) },
      log: { info: say, warn: say },
    };
    this.prober = this.#probe ? new Prober({ ...common, ...this.#proberMeans(mortal) }) : undefined;
    this.replica = new FollowingReplica({
      name: 'proxy',
      clients: { observer: this.prober },
      forwardUnder: () => undefined,
      ...this.#options,
      ...common,
      store: this.#store(mortal),
      link,
    });
    void this.replica.subscription.run(onChange);
    void this.prober?.run(this.replica);
    return this;
  }

  /** Ends the process as `kill -9` does. The other end of its socket is not told. */
  kill() {
    this.#life = undefined;
  }

  ask(name, type = 'A') {
    return askReplica(this, this.replica.admit(), name, type);
  }

  #proberMeans(mortal) {
    const { network } = this.#world;
    const write = async (text) => {
      this.disk.probes = text;
    };
    return {
      coverage: new Coverage(this.#probe === true ? [] : this.#probe),
      dial: (target) => mortal(network.dial(target, this.blocked)),
      lookUp: async (hostname) => network.hostnames.get(hostname),
      memory: { read: () => this.disk.probes, write },
    };
  }

  #store(mortal) {
    const { disk, clock } = this;
    return {
      open: () => ({ saved: disk.saved, sizes: new Map([...disk.blobs].map(([hash, text]) => [hash, text.length])) }),
      read: (hash) => disk.blobs.get(hash),
      write: (hash, text) => disk.blobs.set(hash, text),
      remove: (hash) => disk.blobs.delete(hash),
      async save(text) {
        await mortal(clock.sleep(30));
        disk.saved = text;
      },
      removeSaved: () => Object.assign(disk, { saved: undefined }),
    };
  }
}

/** Stands in for the dialler, so that nothing is ever sent to an address in a test. */
class Network {
  /** These addresses drop packets. An entry may go on to name a port, and then a host. */
  dead = new Set();
  hostnames = new Map();
  dialled = [];
  #clock;

  constructor(clock) {
    this.#clock = clock;
  }

  async dial(target, blocked) {
    const { address, port, host } = target;
    this.dialled.push(target);
    const isDead = [address, `${address} ${port}`, `${address} ${port} ${host}`].some((each) => this.dead.has(each));
    const isLost = isDead || blocked.has(address);
    await this.#clock.sleep(isLost ? 1000 : 20);
    return isLost ? { passed: false, cause: 'timed out' } : { passed: true };
  }
}

/** The real Registry, reader and resolver, on a fake clock and a KV that misbehaves as the real one may. */
export class World {
  /** Set this to a Map to give each location a Cache API, as on a custom domain. */
  nearCaches;

  constructor(seed = 1) {
    this.random = seededRandom(seed);
    this.clock = new FakeClock(this.random);
    this.kv = new FakeKv({ ...this.clock, now: this.clock.trueNow });
    this.registry = new RegistryHost(this.clock, this.kv);
    this.network = new Network(this.clock);
    this.home = this.isolate('home');
  }

  isolate(location = 'elsewhere') {
    return new Isolate(this, location);
  }

  follower(options) {
    return new Follower(this, options);
  }

  // The rest each run to their end, through one isolate.

  call(operation, input) {
    return this.clock.run(this.home.call(operation, input));
  }

  configure(config) {
    return this.call(
      'applyConfig',
      resolverConfig.parse({ apiVersion: 'kubedoh/v1alpha1', kind: 'ResolverConfiguration', ...config }),
    );
  }

  push(cluster, objects, { force, intervalMs, holder, looksUp, ...settings } = {}) {
    const pusher = this.home.pusher(cluster, { force, intervalMs, holder, looksUp });
    const snapshot = Array.isArray(objects) ? snapshotOf(objects, settings) : objects;
    return this.clock.run(pusher.head().then((head) => pusher.push(snapshot, head)));
  }

  ask(name, options, isolate = this.home) {
    return this.clock.run(isolate.ask(name, options));
  }
}
