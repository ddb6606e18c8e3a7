import { expect, test } from 'vitest';
import { encodeReply } from '../../src/dns/encode-reply.ts';
import { parseQuery } from '../../src/dns/query.ts';
import { World } from '../simulation/world.ts';
import { queryBytes, readReply } from '../support/answers.ts';
import { service } from '../support/objects.ts';

const web = (n) => service('shop/web', { ips: [`10.96.0.${n}`], endpoints: ['10.0.0.1'], balancer: [`192.0.2.${n}`] });
const ownName = (cluster) => `web.shop.svc.${cluster}.fleet.internal`;
const poll = (world, isolate) => world.clock.run(isolate.call('poll'));

async function fleetOf(count) {
  const world = new World();
  for (let at = 0; at < count; at++) await world.push(`c${at}`, web(1));
  await world.clock.advance(600_000);
  return world;
}

/** Gives a list that grows by each reply of the Registry's from now on. */
function repliesOf({ registry }) {
  const replies = [];
  registry.onCall = ({ operation }, reply) => replies.push({ operation, ...reply });
  return replies;
}

test('after one cluster of 100 changes, a poll brings under 2 KB, even from a Registry that has just woken', async () => {
  const world = await fleetOf(100);
  const isolate = world.isolate();
  await poll(world, isolate);
  world.registry.restart();
  await world.push('c7', web(2));
  const replies = repliesOf(world);
  await poll(world, isolate);
  expect(JSON.stringify(replies).length).toBeLessThan(2000);
  expect((await world.ask(ownName('c7'), {}, isolate)).text).toBe('NOERROR 10.96.0.2');
});

test('whatever changes, and however many polls it misses, an isolate ends up with the whole catalog', async () => {
  const world = await fleetOf(3);
  const { random } = world;
  const cluster = () => `c${random.below(5)}`;
  const changes = [
    () => world.push(cluster(), web(1 + random.below(9))),
    () => world.push(cluster(), web(1 + random.below(9))),
    () => world.call('removeCluster', { cluster: cluster() }),
    () => world.call(random() < 0.5 ? 'drainCluster' : 'undrainCluster', { cluster: cluster() }),
    () =>
      world.call('addToken', {
        id: cluster(),
        hash: 'h',
        role: 'query',
        cluster: null,
        name: null,
        createdAt: 0,
        expiresAt: null,
      }),
    () => world.call('revokeToken', { id: cluster() }),
    () => world.configure({ sharedTTL: random.below(60) }),
    () => world.clock.advance(3000),
  ];
  const follower = world.isolate();
  const replies = repliesOf(world);
  for (let step = 0; step < 300; step++) {
    await random
      .pick(changes)()
      .catch((error) => expect(error.code).toBe('not-found'));
    if (random() < 0.5) continue;
    const newcomer = world.isolate();
    await Promise.all([poll(world, follower), poll(world, newcomer)]);
    const [followed, whole] = [follower.peek(), newcomer.peek()];
    if (followed.version === whole.version) expect(followed).toEqual(whole);
    for (const name of [ownName('c0'), 'web.shop.lb.fleet.internal']) {
      expect((await world.ask(name, {}, follower)).text).toBe((await world.ask(name, {}, newcomer)).text);
    }
  }
  expect(replies.filter((reply) => reply.changes).length).toBeGreaterThan(100);
});

test('a push outdates only the cached answers that read what it changed', async () => {
  const world = await fleetOf(2);
  const questions = [
    [ownName('c0')],
    [ownName('c1')],
    ['web.shop.lb.fleet.internal'],
    ['fleet.internal', { type: 'SOA' }],
  ];
  const records = async () => {
    const all = [];
    for (const question of questions) all.push((await world.ask(...question)).rrset);
    return all;
  };
  const before = await records();
  await world.push('c1', web(2));
  expect((await records()).map((rrset, at) => rrset === before[at])).toEqual([true, false, false, false]);
});

test('the isolates of one location read a new shard from the Registry once, and pass over a bad copy', async () => {
  const world = await fleetOf(1);
  world.nearCaches = new Map();
  await world.push('c0', web(2));
  const replies = repliesOf(world);
  const readsOfNewIsolate = async () => {
    replies.length = 0;
    expect((await world.ask(ownName('c0'), {}, world.isolate('paris'))).text).toBe('NOERROR 10.96.0.2');
    return replies.filter(({ operation }) => operation === 'readBlob').length;
  };
  expect([await readsOfNewIsolate(), await readsOfNewIsolate()]).toEqual([2, 0]);
  for (const key of world.nearCaches.keys()) world.nearCaches.set(key, '{}');
  expect(await readsOfNewIsolate()).toBe(2);
});

test.for([
  [3000, 0, 20],
  [100, 0, 16],
])(
  'with the Registry far away and a query every %i ms, %i wait, and polls stay few',
  async ([gapMs, waits, mostPolls]) => {
    const world = await fleetOf(1);
    world.registry.roundTripMs = 280;
    const isolate = world.isolate();
    async function waitsInAMinute() {
      let count = 0;
      for (let elapsed = 0; elapsed < 60_000; elapsed += gapMs) {
        count += Number((await world.ask(ownName('c0'), {}, isolate)).elapsedMs > 0);
        await world.clock.advance(gapMs);
      }
      return count;
    }
    await waitsInAMinute();
    const replies = repliesOf(world);
    expect(await waitsInAMinute()).toBe(waits);
    expect(replies.length).toBeLessThanOrEqual(mostPolls);
  },
);

const podsOf = (cluster, count, moved = 0) =>
  Array.from({ length: count }, (_, at) => `10.${cluster}.${moved + (at >> 8)}.${at & 255}`);
const headless = (endpoints) => service('shop/db', { endpoints, exported: true });

test('pods that move leave the fleet index as it is, and their new addresses answer', async () => {
  const world = new World();
  await world.push('c0', headless(podsOf(0, 2)));
  const { fleet } = world.home.peek();
  await world.push('c0', headless(podsOf(0, 3, 9)));
  expect(world.home.peek().fleet.manifest).toBe(fleet.manifest);
  expect((await world.ask('db.shop.svc.clusterset.local')).text).toBe('NOERROR 10.0.9.0 10.0.9.1 10.0.9.2');
});

test('a headless name in 100 clusters takes a cold isolate five round trips', async () => {
  const world = new World();
  for (let at = 0; at < 100; at++) await world.push(`c${at}`, headless(podsOf(at, 1)));
  const { rrset, elapsedMs } = await world.ask('db.shop.svc.clusterset.local', {}, world.isolate());
  expect([rrset.length, elapsedMs]).toEqual([100, 5 * world.registry.roundTripMs]);
});

test('a huge service is answered from samples, in which every endpoint and each address family has its turn', async () => {
  const world = new World();
  await world.push('c0', headless([...podsOf(0, 4000), 'fd00::1']));
  await world.push('c1', headless(podsOf(1, 1000)));
  const name = 'db.shop.svc.clusterset.local';
  const seen = new Set();
  const samples = new Set();
  for (let asked = 0; asked < 400 * 32; asked++) samples.add((await world.ask(name)).rrset);
  expect(samples.size).toBe(400);
  for (const rrset of samples) {
    expect(Math.abs(rrset.length - 192)).toBeLessThanOrEqual(1);
    for (const { data } of rrset) seen.add(data);
  }
  expect(seen.size).toBe(5000);
  for (const each of [name, 'db.shop.svc.c0.fleet.internal']) {
    expect((await world.ask(each, { type: 'AAAA' })).text).toBe('NOERROR fd00::1');
  }

  const srv = await world.ask(`_http._tcp.${name}`, { type: 'SRV' });
  const message = encodeReply(parseQuery(queryBytes(`_http._tcp.${name}`, 'SRV')), { ...srv, errors: [] }, false);
  expect([srv.rrset.length < 2000, readReply(message).flag_tc]).toEqual([true, true]);
  const targets = new Set(srv.rrset.map(({ data }) => data.target));
  expect(readReply(message).answers.filter(({ data }) => !targets.has(data.target))).toEqual([]);
});
