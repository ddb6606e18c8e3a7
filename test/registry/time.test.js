import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { World } from '../simulation/world.js';
import { manyServices, namespace, node, service } from '../support/objects.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const SHARED = 'web.shop.lb.fleet.internal';
const web = (balancer, options) =>
  service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer: [balancer].flat(), ...options });

let world;
beforeEach(() => {
  world = new World();
  onTestFinished(() => {
    world.registry.close();
    expect(world.registry.crashes).toEqual([]);
  });
});

const show = (cluster) => world.call('showCluster', { cluster });

describe('a silent cluster', () => {
  const report = (cluster, options) =>
    world.push(cluster, web(cluster === 'a' ? '192.0.2.1' : '192.0.2.2', options), { intervalMs: 15 * SECOND });
  const states = async () => (await world.call('listClusters')).map(({ state }) => state);
  beforeEach(async () => {
    await report('a');
    await report('b');
  });

  async function onlyAReports(seconds, options) {
    for (let left = seconds; left > 0; left -= 5) {
      await world.clock.advance(5 * SECOND);
      await report('a', options);
    }
  }

  test('goes stale after three intervals, keeps its own names, and comes back', async () => {
    await onlyAReports(40);
    expect(await states()).toEqual(['active', 'active']);
    await onlyAReports(5);
    expect((await world.ask(SHARED)).text).toBe('NOERROR 192.0.2.1');
    expect(await world.ask('web.shop.svc.b.fleet.internal')).toMatchObject({
      text: 'NOERROR 10.96.0.1',
      errors: expect.stringMatching(/^3 cluster b is stale/),
    });
    await report('b');
    expect((await world.ask(SHARED)).text).toBe('NOERROR 192.0.2.1 192.0.2.2');
  });

  test('is the first resort when nothing is healthy', async () => {
    await onlyAReports(50, { endpoints: [] });
    expect(await world.ask(SHARED)).toMatchObject({
      text: 'NOERROR 192.0.2.2',
      errors: expect.stringMatching(/^3 .*ready ones of stale clusters/),
    });
  });

  test('is noticed even when nothing else calls the Registry, or it restarts', async () => {
    await world.clock.advance(20 * SECOND);
    world.registry.restart();
    await world.clock.advance(26 * SECOND);
    expect(await states()).toEqual(['stale', 'stale']);
  });

  test.for([
    ['down', 'a fresh isolate'],
    ['down', 'the isolate that saw it'],
    ['cut off', 'the isolate that saw it'],
  ])('is not blamed for the Registry being %s, when the first call comes from %s', async ([mode, caller]) => {
    await world.clock.advance(14 * SECOND);
    world.registry.setMode(mode);
    for (let tries = 0; tries < 20; tries++) {
      await expect(report('a')).rejects.toThrow('did not answer');
      await world.clock.advance(15 * SECOND);
    }
    world.registry.setMode('up');
    if (caller === 'a fresh isolate') world.home = world.isolate();
    await onlyAReports(15);
    expect(await states()).toEqual(['active', 'active']);
    await onlyAReports(35);
    expect(await states()).toEqual(['active', 'stale']);
  });
});

describe('a mass deletion', () => {
  beforeEach(() => world.push('a', manyServices(20)));

  test('is held until one comes 60 s later, and counts as contact', async () => {
    const { lastContact } = await show('a');
    await expect(world.push('a', manyServices(9))).rejects.toThrow(/drops 11 of 20 services.*60 s.*--force/);
    expect((await show('a')).lastContact > lastContact).toBe(true);
    await world.clock.advance(59 * SECOND);
    await expect(world.push('a', manyServices(8))).rejects.toMatchObject({ code: 'held' });
    await world.clock.advance(SECOND);
    expect(await world.push('a', manyServices(7))).toMatchObject({ revision: 2 });
  });

  test('waits afresh after a healthy report', async () => {
    await expect(world.push('a', manyServices(1))).rejects.toMatchObject({ code: 'held' });
    await world.push('a', manyServices(20));
    await world.clock.advance(2 * MINUTE);
    await expect(world.push('a', manyServices(1))).rejects.toMatchObject({ code: 'held' });
  });

  test('counts names, not the total', () =>
    expect(world.push('a', manyServices(20, 'other'))).rejects.toMatchObject({ code: 'held' }));
  test('passes with force', () =>
    expect(world.push('a', manyServices(1), { force: true })).resolves.toMatchObject({ revision: 2 }));
  test('is not half, nor of fewer than 20', async () => {
    await world.push('a', manyServices(10));
    expect(await world.push('a', manyServices(1))).toMatchObject({ revision: 3 });
  });
});

test('another cluster with the same id is refused until adopt, and then the old one is', async () => {
  const cluster = (uid, count) => [namespace('kube-system', uid), manyServices(count)];
  await world.push('a', cluster('old', 30));
  await expect(world.push('a', cluster('new', 30))).rejects.toThrow(/kubedoh clusters adopt a/);
  await world.call('adoptCluster', { cluster: 'a' });
  await world.push('a', cluster('old', 31));
  expect(await world.push('a', cluster('new', 1))).toMatchObject({ revision: 3 });
  await expect(world.push('a', cluster('old', 30))).rejects.toMatchObject({ code: 'other-cluster' });
});

test('a lease excludes other watchers until it is released or two intervals pass', async () => {
  const watcher = (holder) => world.home.pusher('a', { holder, intervalMs: 15 * SECOND });
  const take = (holder) => world.clock.run(watcher(holder).takeLease(null));
  await take('one');
  await world.clock.advance(29 * SECOND);
  await expect(world.push('a', web('192.0.2.1'), { holder: 'two' })).rejects.toMatchObject({ code: 'lease-held' });
  await world.clock.advance(SECOND);
  await take('two');
  await world.clock.run(watcher('one').releaseLease());
  await expect(take('one')).rejects.toMatchObject({ code: 'lease-held' });
  await world.clock.run(watcher('two').releaseLease());
  expect(await take('one')).toMatchObject({ revision: 0 });
});

describe('a static address', () => {
  const push = (balancer, options) =>
    world.push('a', web(balancer, { annotations: { 'service.alpha.kubernetes.io/static-ip': 'true' }, ...options }));
  beforeEach(() => push('192.0.2.1'));

  test('is held for an hour at most, whatever else changes, and no TTL outlasts that', async () => {
    await push([]);
    await world.clock.advance(59 * MINUTE);
    await push([], { ports: { https: 443 } });
    const held = await world.ask('web.shop.lb.a.fleet.internal');
    expect([held.text, held.rrset[0].ttl]).toEqual(['NOERROR 192.0.2.1', 59]);
    await world.clock.advance(MINUTE);
    expect((await world.ask('web.shop.lb.a.fleet.internal')).text).toBe('NXDOMAIN');
  });

  test('goes with its service', async () => {
    await world.push('a', [namespace('shop')]);
    await push([]);
    expect((await world.ask(SHARED)).text).toBe('NXDOMAIN');
  });

  test('is reported when it changes', async () => {
    await push([]);
    await push('192.0.2.9');
    expect((await show('a')).warnings).toEqual([
      { object: 'Service shop/web', message: 'its static address changed from 192.0.2.1 to 192.0.2.9' },
    ]);
  });
});

describe('KV', () => {
  test('gets a checkpoint within seconds, and nothing for heartbeats', async () => {
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(2 * SECOND);
    const catalog = world.kv.latest('catalog');
    expect(JSON.parse(catalog).clusters).toMatchObject([{ checkpoints: [{ revision: 1 }] }]);
    const { put } = world.kv.counts;
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(MINUTE);
    expect([world.kv.counts.put, world.registry.document('meta').version]).toEqual([put, JSON.parse(catalog).version]);
  });

  test('is kept within its budget under churn, and still gets checkpoints late in the day', async () => {
    await world.clock.advance(12 * 60 * MINUTE);
    for (let minute = 0; minute < 1439; minute++) {
      await world.push('a', web(`192.0.${minute >> 8}.${minute & 255}`));
      await world.clock.advance(MINUTE - 40);
    }
    expect(world.kv.counts.put).toBeLessThanOrEqual(800);
    expect((await show('a')).checkpointRevision).toBeGreaterThan(1420);
  });

  test('may be down while pushes and answers go on', async () => {
    await world.push('a', web('192.0.2.1'));
    world.kv.mode = 'down';
    await world.clock.advance(5 * MINUTE);
    await world.push('a', web('192.0.2.2'));
    expect(await world.ask(SHARED, {}, world.isolate())).toMatchObject({ text: 'NOERROR 192.0.2.2', errors: '' });
  });

  test('answers from the checkpoint for a shard that only the Registry had, but never with NXDOMAIN', async () => {
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(2 * MINUTE);
    await world.push('a', [web('192.0.2.2'), service('shop/new', { ips: ['10.96.0.2'] })]);
    world.registry.setMode('down');
    expect(await world.ask(SHARED)).toMatchObject({
      text: 'NOERROR 192.0.2.1',
      errors: expect.stringMatching(/^3 answered from the last checkpoint/),
    });
    expect((await world.ask('new.shop.svc.cluster.local')).text).toBe('SERVFAIL');
  });
});

describe('a lost Registry', () => {
  const label = (path, balancer) =>
    service(path, {
      ips: ['10.96.0.1'],
      endpoints: ['10.0.0.1'],
      balancer: [balancer],
      annotations: { 'service.alpha.kubernetes.io/dns-label-name': 'site' },
    });
  beforeEach(async () => {
    await world.configure({ sharedTTL: 33 });
    await world.push('z', label('first/web', '192.0.2.1'));
    await world.push('a', label('second/web', '192.0.2.2'));
    await world.clock.advance(2 * SECOND);
  });

  async function loseRegistry() {
    world.registry.wipe();
    await expect(world.call('listClusters')).rejects.toThrow(/adopting what KV holds/);
    await world.clock.advance(3 * MINUTE);
  }

  test('adopts the config, the clusters and who owns a label, even right after a checkpoint', async () => {
    await world.clock.advance(MINUTE);
    await world.push('a', label('second/web', '192.0.2.3'));
    await world.clock.advance(2 * SECOND);
    await loseRegistry();
    world.kv.mode = 'down';
    expect(await world.ask('site.app.fleet.internal', {}, world.isolate())).toMatchObject({
      text: 'NOERROR 192.0.2.1',
      rrset: [{ ttl: 33 }],
    });
    expect(await show('a')).toMatchObject({ revision: 2, warningCount: 1 });
  });

  test('fails the names of a shard that KV lost too, until the next push', async () => {
    await world.clock.advance(MINUTE);
    for (const [owner, family] of [
      ['z', 'services'],
      ['_fleet', 'shared'],
    ]) {
      const key = world.kv
        .keys()
        .find((each) => each.includes(`/${owner}/`) && JSON.parse(world.kv.latest(each)).family === family);
      world.kv.tamper(key, null);
    }
    await loseRegistry();
    expect((await world.ask('web.first.svc.z.fleet.internal')).text).toBe('SERVFAIL');
    expect((await world.ask('web.second.lb.fleet.internal')).text).toBe('NOERROR 192.0.2.2');
    expect((await world.ask('web.first.lb.fleet.internal')).text).toBe('NOERROR 192.0.2.1');
    expect(await world.push('z', label('first/web', '192.0.2.1'))).toMatchObject({ changed: true, shardsSent: 1 });
    expect((await world.ask('web.first.svc.z.fleet.internal')).text).toBe('NOERROR 10.96.0.1');
  });

  test('writes nothing while KV cannot be read', async () => {
    world.kv.mode = 'down';
    world.registry.wipe();
    await expect(world.push('b', web('192.0.2.1'))).rejects.toThrow(/cannot start until it has read KV/);
  });
});

describe('reading', () => {
  test.for([
    ['web.shop.svc.clusterset.local', 100],
    ['web.shop.lb.fleet.internal', 100],
    ['site.app.fleet.internal', 100],
    ['web.shop.fed.svc.cluster.local', 2],
  ])(
    'with 100 clusters exporting one service, a cold query for %s takes at most 4 round trips in a row',
    async ([name, records]) => {
      await world.configure({
        kvWritesPerDay: 100_000,
        federations: [{ name: 'fed', domain: 'example.com', preferLocal: false }],
      });
      const annotations = { 'kubedoh/policy': 'all', 'service.alpha.kubernetes.io/dns-label-name': 'site' };
      for (let at = 0; at < 100; at++)
        await world.push(`c${at}`, [node('n', 'r', `z${at}`), web(`192.0.2.${at}`, { exported: true, annotations })]);
      for (const wait of [0, 3 * MINUTE]) {
        await world.clock.advance(wait);
        const reply = await world.ask(name, { home: 'c7' }, world.isolate());
        expect(reply.answers.length + reply.rrset.length).toBe(records);
        // Every round trip takes exactly 10 ms of fake time.
        expect(reply.elapsedMs / 10).toBeLessThanOrEqual(4);
      }
      expect(world.kv.counts.list).toBe(0);
    },
  );

  test('a busy isolate never waits, and sees a change within freshnessSeconds', async () => {
    await world.push('a', web('192.0.2.1'));
    const busy = world.isolate();
    await world.ask(SHARED, {}, busy);
    const callsBefore = world.registry.counts.calls;
    for (let tick = 0; tick < 200; tick++) {
      expect((await world.ask(SHARED, {}, busy)).elapsedMs).toBe(0);
      await world.clock.advance(100);
    }
    expect(world.registry.counts.calls - callsBefore).toBeLessThanOrEqual(5);
    await world.push('a', web('192.0.2.2'));
    await world.clock.advance(5 * SECOND);
    expect((await world.ask(SHARED, {}, busy)).text).toBe('NOERROR 192.0.2.2');
  });

  test('a burst of cold queries shares its loads', async () => {
    await world.push('a', web('192.0.2.1'));
    const [isolate, callsBefore] = [world.isolate(), world.registry.counts.calls];
    const replies = await world.clock.run(Promise.all(Array.from({ length: 200 }, () => isolate.ask(SHARED))));
    expect([new Set(replies.map(({ text }) => text)).size, world.registry.counts.calls - callsBefore]).toEqual([1, 3]);
  });

  test('under load the Registry tells isolates to poll less', async () => {
    await world.call('poll');
    const poll = () => world.registry.call({ operation: 'poll' });
    await world.clock.run(Promise.all(Array.from({ length: 6000 }, poll)));
    await world.clock.advance(5 * SECOND);
    expect((await world.clock.run(poll())).pollAfterMs).toBeGreaterThan(10_000);
    await world.clock.advance(5 * SECOND);
    expect((await world.clock.run(poll())).pollAfterMs).toBeUndefined();
  });

  test('query counts are summed over isolates, and travel with polls', async () => {
    for (const isolate of [world.isolate(), world.isolate()]) {
      for (const type of [1, 1, 4321]) isolate.reader.catalog.queries.add(3, type);
      await world.ask(SHARED, {}, isolate);
    }
    expect((await world.call('metrics')).queries).toEqual({ 'NXDOMAIN A': 4, 'NXDOMAIN other': 2 });
  });
});

test('the Registry itself checks the token of a write', async () => {
  const drain = (credential) =>
    world.clock.run(world.registry.call({ operation: 'setDrained', input: { cluster: 'a' }, credential }));
  await world.call('addToken', { id: 'v', hash: 'viewer', role: 'view', cluster: null, expiresAt: null });
  const credentials = [
    undefined,
    { tokenHash: 'revoked' },
    { cluster: 'a', issuer: 'x', subject: 'y' },
    { tokenHash: 'viewer' },
  ];
  const statuses = [];
  for (const credential of credentials) statuses.push((await drain(credential)).problem.status);
  expect(statuses).toEqual([401, 401, 401, 403]);
});
