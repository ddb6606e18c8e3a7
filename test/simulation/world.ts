import { resolverConfig } from '../../src/config/resolver.ts';
import { Rcode, rcodeName, Type } from '../../src/dns/codes.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { Pusher } from '../../src/exporter/push.ts';
import { checkManifest, checkShard } from '../../src/registry/commands/push-checks.ts';
import { grantOf } from '../../src/registry/roles.ts';
import { PollingReplica } from '../../src/replica/polling/replica.ts';
import { Caller } from '../../src/resolver/context.ts';
import { kvFeed, RegistryLink } from '../../src/worker/registry-link.ts';
import { seededRandom, snapshotOf } from '../support/objects.ts';
import { FakeClock } from './fake-clock.ts';
import { FakeKv } from './fake-kv.ts';
import { ADMIN, RegistryHost } from './registry-host.ts';

const BACKGROUND = { waitUntil() {} };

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
    const startedAt = this.clock.trueNow();
    const admitted = await this.replica.admit(
      { askedAt: this.clock.now(), background: BACKGROUND },
      () => new Caller(caller),
    );
    const reply = admitted
      ? await this.replica.answer(admitted, { name, type: Type[type] })
      : emptyReply(Rcode.SERVFAIL);
    const data = [...reply.answers, ...reply.rrset].map((record) => record.data);
    return {
      ...reply,
      catalog: admitted?.view.catalog,
      text: [rcodeName(reply.rcode), ...data.sort()].join(' '),
      errors: reply.errors.map(({ code, text }) => `${code} ${text}`).join('\n'),
      elapsedMs: this.clock.trueNow() - startedAt,
    };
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

/** The real Registry, reader and resolver, on a fake clock and a KV that misbehaves as the real one may. */
export class World {
  /** Set this to a Map to give each location a Cache API, as on a custom domain. */
  nearCaches;

  constructor(seed = 1) {
    this.random = seededRandom(seed);
    this.clock = new FakeClock(this.random);
    this.kv = new FakeKv({ ...this.clock, now: this.clock.trueNow });
    this.registry = new RegistryHost(this.clock, this.kv);
    this.home = this.isolate('home');
  }

  isolate(location = 'elsewhere') {
    return new Isolate(this, location);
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
