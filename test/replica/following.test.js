import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from '../registry/fresh-world.js';
import { ADMIN } from '../simulation/registry-host.ts';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';

useFreshWorld();

const DAY = 1440 * MINUTE;
const OWN = 'db.shop.svc.west.fleet.internal';
const db = (address) => service('shop/db', { ips: [address] });
const pass = (ms) => world.clock.advance(ms);
const ask = (follower, name) => world.clock.run(follower.ask(name));
const textOf = async (follower, name) => (await ask(follower, name)).text;

async function tokenFor(role, fields) {
  await world.call('addToken', { id: role, hash: role, role, expiresAt: null, ...fields });
  return { tokenHash: role, isFirstAdmin: false };
}

/** Two clusters, and a replica at home in east that has caught up with them. */
async function fleet(options, prepare = () => {}) {
  await world.push('east', web('192.0.2.1'));
  await world.push('west', [web('192.0.2.2'), db('10.96.0.7')]);
  const follower = world.follower({ credential: await tokenFor('replica', { cluster: 'east' }), ...options });
  prepare(follower);
  follower.start();
  await pass(3 * SECOND);
  return follower;
}

test('a push and a drain reach a replica on the far side of the world within a second', async () => {
  const follower = await fleet();
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1');
  await pass(MINUTE);
  world.registry.roundTripMs = 280;
  await world.push('east', web('192.0.2.9'));
  await pass(SECOND);
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.9');
  await world.call('drainCluster', { cluster: 'east' });
  await pass(100);
  expect(await ask(follower, SHARED)).toMatchObject({ text: 'NOERROR 192.0.2.2', errors: '' });
});

test('a quiet fleet costs one message in five minutes, and its denials stay confirmed', async () => {
  const follower = await fleet();
  await pass(5 * MINUTE);
  const before = { ...world.registry.counts };
  for (let minute = 0; minute < 20; minute++) {
    await pass(MINUTE);
    expect(await textOf(follower, `n${minute}.shop.lb.fleet.internal`)).toBe('NXDOMAIN');
  }
  expect(world.registry.counts.calls).toBe(before.calls);
  expect(world.registry.counts.socketMessages - before.socketMessages).toBe(4);
});

test('where no socket can pass, it polls, is never stale, and is listed as polling', async () => {
  const follower = await fleet({}, (each) => Object.assign(each, { hasSockets: false }));
  await world.push('east', web('192.0.2.9'));
  await pass(5 * SECOND);
  for (let look = 0; look < 40; look++) {
    expect(await ask(follower, SHARED)).toMatchObject({ text: 'NOERROR 192.0.2.9', errors: '' });
    await pass(330);
  }
  expect(await world.call('listReplicas')).toMatchObject([{ site: 'east', transport: 'polling', isBehind: false }]);
});

test('a socket that dies without a word is replaced before the copy goes stale', async () => {
  const follower = await fleet();
  world.registry.sockets.clear();
  await world.push('east', web('192.0.2.9'));
  for (let look = 0; look < 50; look++) {
    expect((await ask(follower, SHARED)).errors).toBe('');
    await pass(200);
  }
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.9');
  expect(world.registry.sockets.size).toBe(1);
});

test('the feed holds no token, identity, upstream or reason for a drain', async () => {
  const jwksUri = 'https://issuer.example/secret-keys';
  const clusterIdentities = [{ cluster: 'east', issuer: 'secret-issuer', subject: 'secret-subject', jwksUri }];
  await world.configure({ upstreams: ['https://dns.example/secret-path'], clusterIdentities });
  await world.call('addToken', { id: 'secret-id', hash: 'secret-hash', role: 'admin', expiresAt: null });
  const follower = await fleet();
  await world.call('drainCluster', { cluster: 'west', reason: 'secret plans' });
  await world.call('drainName', { cluster: 'east', name: 'web.shop', reason: 'secret plans' });
  await pass(3 * SECOND);
  const { catalog } = await world.call('readFeed', { name: 'a' });
  expect(JSON.parse(catalog)).toMatchObject({ hasUpstreams: true, clusters: [{}, { drained: true }] });
  expect([catalog, follower.disk.saved, ...follower.disk.blobs.values()].join()).not.toMatch(/secret/);
});

describe('an outage takes nothing away', () => {
  test.for([
    ['is down', () => world.registry.setMode('down'), 'unreachable'],
    ['has revoked the token', () => world.call('revokeToken', { id: 'replica' }), 'refused'],
  ])('if the Worker %s, a restarted replica answers for seven days, and denies nothing', async ([, fail, state]) => {
    const follower = await fleet();
    await fail();
    await pass(10 * SECOND);
    expect(follower.replica.subscription.state).toBe(state);
    follower.kill();
    world.clock.step(7 * DAY - 20 * MINUTE);
    follower.start();
    expect(await ask(follower, SHARED)).toMatchObject({
      text: 'NOERROR 192.0.2.1',
      errors: expect.stringMatching(/^3 /),
    });
    expect(await textOf(follower, 'web.shop.svc.cluster.local')).toBe('NOERROR 10.96.0.1');
    expect(await textOf(follower, 'none.shop.lb.fleet.internal')).toBe('SERVFAIL');
    world.clock.step(21 * MINUTE);
    expect(follower.replica.admit()).toBeUndefined();
  });

  test('a revoked token is sent no later change', async () => {
    const follower = await fleet();
    await world.call('revokeToken', { id: 'replica' });
    expect(world.registry.sockets.size).toBe(0);
    await world.push('east', web('192.0.2.9'));
    await pass(MINUTE);
    expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1');
  });

  test('a Worker that has lost all of its data is not followed until the clusters have had time to push again', async () => {
    const follower = await fleet({ credential: ADMIN });
    await pass(2 * MINUTE);
    world.registry.setMode('down');
    for (const key of world.kv.keys()) await world.clock.run(world.kv.at('registry').delete(key));
    await pass(2 * MINUTE);
    world.registry.setMode('up');
    world.registry.wipe();
    await pass(5 * MINUTE);
    expect(follower.logs.at(-1)).toMatch(/names are answered from the copy: the Worker has lost its data/);
    expect(await world.clock.run(world.isolate().call('listClusters'))).toEqual([]);
    expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1 192.0.2.2');
    await world.push('east', web('192.0.2.9'));
    await pass(MINUTE);
    expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1 192.0.2.2');
    await pass(MINUTE + 10 * SECOND);
    expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.9');
  });

  test('replicas that are disconnected, as serve does before it stops, come back by themselves', async () => {
    await fleet();
    await world.call('disconnectReplicas');
    expect(world.registry.sockets.size).toBe(0);
    await pass(5 * SECOND);
    expect(await world.call('listReplicas')).toMatchObject([{ transport: 'socket' }]);
  });

  test("federation names, and hostnames that lead to another cluster's service, need no earlier query", async () => {
    const target = ingress('shop/site', { 'db.corp.example': [] }, { balancer: ['db.shop.svc.cluster.local'] });
    await world.configure({ hostZones: [{ domain: 'corp.example' }] });
    const follower = await fleet();
    await world.push('west', [db('10.96.0.7'), target], { routable: 'services', network: 'one' });
    await world.push('east', web('192.0.2.1'), { network: 'one' });
    await pass(SECOND);
    world.registry.setMode('down');
    expect(await textOf(follower, 'db.corp.example')).toBe('NOERROR 10.96.0.7');

    world.registry.setMode('up');
    await world.push('west', web('192.0.2.2'), { force: true });
    await world.configure({ federations: [{ name: 'all', domain: 'fed.example' }] });
    const fresh = world.follower().start();
    await pass(SECOND);
    world.registry.setMode('down');
    expect(await textOf(fresh, 'web.shop.all.svc.west.fleet.internal')).toMatch(/^NOERROR 10.96.0.1 /);
  });
});

test("another cluster's own names are fetched when first asked for, and then kept current", async () => {
  const follower = await fleet();
  expect([...follower.disk.blobs.values()].join()).not.toContain('10.96.0.7');
  expect(await textOf(follower, OWN)).toBe('NOERROR 10.96.0.7');
  await pass(3 * SECOND);
  follower.kill();
  follower.start();
  await world.push('west', [web('192.0.2.2'), db('10.96.0.8')]);
  await pass(3 * SECOND);
  world.registry.setMode('down');
  expect(await textOf(follower, OWN)).toBe('NOERROR 10.96.0.8');
});

test('the copy keeps no blob of an earlier version', async () => {
  const follower = await fleet();
  const { size } = follower.disk.blobs;
  for (let at = 10; at < 30; at++) await world.push('east', web(`192.0.2.${at}`));
  await pass(20 * SECOND);
  expect(follower.disk.blobs.size).toBe(size);
  expect(follower.replica.subscription.copy.bytes).toBe([...follower.disk.blobs.values()].join('').length);
});

test.for([
  [
    'every blob',
    ({ blobs }) => blobs.forEach((text, hash) => void blobs.set(hash, text.replace('2.1', '2.6').slice(0, -1))),
  ],
  ['the catalog', (disk) => Object.assign(disk, { saved: disk.saved.replace('fleet.internal', 'fleet.infernal') })],
  ['the format', (disk) => Object.assign(disk, { saved: disk.saved.replace('"format":1', '"format":2') })],
])('damage to %s is mended without a query, and never answered from', async ([, damage]) => {
  const follower = await fleet();
  follower.kill();
  damage(follower.disk);
  follower.isCutOff = true;
  follower.start();
  expect(await textOf(follower, SHARED)).toBe('SERVFAIL');
  follower.isCutOff = false;
  await pass(10 * SECOND);
  follower.isCutOff = true;
  expect(await textOf(follower, 'web.shop.svc.cluster.local')).toBe('NOERROR 10.96.0.1');
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1');
});

/** Passes each reply to a replica's requests through `change`. */
function tamper(follower, change) {
  const call = world.registry.call.bind(world.registry);
  follower.hasSockets = false;
  world.registry.call = async (request) => {
    const reply = await call(request);
    return request.operation.startsWith('readFeed') ? { ...reply, result: change(reply.result) } : reply;
  };
  for (const socket of world.registry.sockets) socket.close();
  return follower;
}

test('a blob that does not match its hash is not taken, and the replica is reported as behind', async () => {
  const follower = await fleet();
  tamper(follower, (result) => ({ ...result, texts: result.texts?.map((text) => text.replace('2.9', '2.6')) }));
  await world.push('east', web('192.0.2.9'));
  await pass(40 * SECOND);
  expect(await ask(follower, SHARED)).toMatchObject({
    text: 'NOERROR 192.0.2.1',
    errors: expect.stringMatching(/^3 /),
  });
  expect(await world.call('listReplicas')).toMatchObject([{ name: 'proxy', isBehind: true }]);
});

test.for([
  ['a later format', /format 2/, async () => tamper(await fleet(), (result) => ({ ...result, format: 2 }))],
  ['a query token', /role replica/, async () => fleet({ credential: await tokenFor('query') })],
  ['too little room', /limit of 900 bytes/, () => fleet({ maxBytes: 900 })],
])('with %s it keeps no copy, and leaves every name to the Worker', async ([, cause, begin]) => {
  const follower = await begin();
  await pass(10 * SECOND);
  expect(follower.replica.admit()).toBeUndefined();
  expect(follower.disk).toEqual({ saved: undefined, blobs: new Map() });
  expect(follower.logs).toEqual([expect.stringMatching(cause)]);
});

test('a silent cluster is left out on time, although no query reaches the Worker', async () => {
  const follower = await fleet();
  await world.push('east', web('192.0.2.1'), { intervalMs: 10 * SECOND });
  await pass(29 * SECOND);
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.1');
  await pass(7 * SECOND);
  expect(await textOf(follower, SHARED)).toBe('NOERROR 192.0.2.2');
});

test('weights are drawn for each answer, and the draws follow a drain', async () => {
  const weighing = (weight) => ({ annotations: { 'kubedoh/policy': 'weighted', 'kubedoh/weight': String(weight) } });
  const follower = await fleet();
  for (const [id, weight] of Object.entries({ east: 7, west: 2, north: 1 })) {
    await world.push(id, web(`192.0.2.${weight}`, weighing(weight)), { force: true });
  }
  async function shares() {
    await pass(SECOND);
    const replies = [];
    for (let count = 0; count < 4000; count++) replies.push(await follower.ask(SHARED));
    return Object.entries(Object.groupBy(replies, ({ text }) => text))
      .map(([text, all]) => `${text.at(-1)}: ${Math.round(all.length / 400)}`)
      .sort();
  }
  expect(await shares()).toEqual(['1: 1', '2: 2', '7: 7']);
  await world.call('drainCluster', { cluster: 'east' });
  expect(await shares()).toEqual(['1: 3', '2: 7']);
});
