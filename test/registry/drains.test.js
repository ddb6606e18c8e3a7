import { beforeEach, describe, expect, test } from 'vitest';
import { MAX_NAME_DRAINS } from '../../src/registry/commands/drains.ts';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const HOST = 'shop.corp.example';
const WILDCARD = '*.apps.corp.example';
const LABEL = { 'service.alpha.kubernetes.io/dns-label-name': 'site' };
const DRAIN = { 'kubedoh/drain': 'true' };
const SERVICE_NAMES = [
  SHARED,
  'web.shop.svc.clusterset.local',
  'web.shop.svc.fleet.internal',
  'site.app.fleet.internal',
  'web.shop.fed.svc.example.com',
  'web.shop.fed.svc.cluster.local',
];
const HOSTNAMES = [HOST, 'any.apps.corp.example'];
const ALL_NAMES = [...SERVICE_NAMES, ...HOSTNAMES];

function push(cluster, { onService, onIngress, endpoints = ['10.0.0.1'], ...options } = {}) {
  const address = cluster === 'a' ? '192.0.2.1' : '192.0.2.2';
  const objects = [
    web(address, { exported: true, endpoints, annotations: { ...LABEL, ...onService } }),
    ingress('shop/site', { [HOST]: [], [WILDCARD]: [] }, { balancer: [address], annotations: onIngress }),
  ];
  return world.push(cluster, objects, options);
}

const drain = (name, cluster = 'a', terms = {}) => world.call('drainName', { name, cluster, ...terms });
const undrain = (name, cluster = 'a') => world.call('undrainName', { name, cluster });
const warningsOf = async (cluster) => (await show(cluster)).warnings.map(({ message }) => message);

/** Gives the names that send a client at home in `a` to `b` alone. */
async function namesThatAvoidA() {
  const names = [];
  for (const name of ALL_NAMES) {
    const { text } = await world.ask(name, { home: 'a' });
    expect(text).toMatch(/^NOERROR \d/);
    if (text.includes('192.0.2.2') && !text.includes('192.0.2.1')) names.push(name);
  }
  return names;
}

beforeEach(async () => {
  await world.configure({
    hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }],
    federations: [{ name: 'fed', domain: 'example.com', preferLocal: true }],
  });
  await push('a');
  await push('b');
});

test.for([
  ['web.shop', SERVICE_NAMES],
  [SHARED, SERVICE_NAMES],
  ['web.shop.svc.clusterset.local', SERVICE_NAMES],
  [HOST, [HOST]],
  [WILDCARD, ['any.apps.corp.example']],
])('a drain of %s moves its own names, outlasts a push, and can be undone', async ([name, moved]) => {
  expect(await drain(name)).toMatchObject({ changed: true, failingOpen: [] });
  await push('a', { endpoints: ['10.0.0.2'] });
  expect(await namesThatAvoidA()).toEqual(moved);
  expect((await world.ask('web.shop.lb.a.fleet.internal')).text).toBe('NOERROR 192.0.2.1');
  expect(await undrain(name)).toMatchObject({ changed: true, fault: null });
  expect(await namesThatAvoidA()).toEqual([]);
});

test.for([
  ['onService', 'web.shop', SERVICE_NAMES],
  ['onIngress', HOST, HOSTNAMES],
])('the annotation %s drains its names, and undrain says that it cannot help', async ([where, name, moved]) => {
  await push('a', { [where]: DRAIN });
  expect(await namesThatAvoidA()).toEqual(moved);
  expect(await undrain(name)).toMatchObject({ changed: false, fault: 'it is drained by the annotation kubedoh/drain' });
  await push('a', { [where]: { 'kubedoh/drain': 'false' } });
  expect(await namesThatAvoidA()).toEqual([]);
});

test('a name fails open to what is not drained, and then to all, without giving the reason away', async () => {
  await push('b', { endpoints: ['!10.0.0.1'] });
  const { failingOpen } = await drain('web.shop', 'a', { reason: 'secret' });
  expect(failingOpen).toEqual(['web.shop.svc.clusterset.local', SHARED]);
  expect((await world.ask(SHARED)).text).toBe('NOERROR 192.0.2.2');
  await drain('web.shop', 'b', { reason: 'secret' });
  expect(await world.ask(SHARED)).toMatchObject({
    text: 'NOERROR 192.0.2.1 192.0.2.2',
    errors: '0 no candidate is healthy: failing open to all',
  });
});

test('a drained home that is stale does not keep its clients', async () => {
  await push('a', { intervalMs: MINUTE });
  await drain('web.shop');
  await world.clock.advance(5 * MINUTE);
  expect((await show('a')).state).toBe('stale');
  expect(await namesThatAvoidA()).toEqual(ALL_NAMES);
});

describe.for([
  ['name', (terms) => drain('web.shop', 'a', terms)],
  ['cluster', (terms) => world.call('drainCluster', { cluster: 'a', ...terms })],
])('the drain of a %s', ([subject, start]) => {
  const [DRAINED, BOTH] = ['NOERROR 192.0.2.2', 'NOERROR 192.0.2.1 192.0.2.2'];
  const fromKvAlone = async () => {
    world.registry.setMode('down');
    return (await world.ask(SHARED, {}, world.isolate())).text;
  };

  test('is honoured by KV alone', async () => {
    await start();
    await world.clock.advance(3 * MINUTE);
    expect(await fromKvAlone()).toBe(DRAINED);
  });

  test.for(['restart', 'wipe'])('ends on time with no call, after a %s of the Registry', async (mishap) => {
    await start({ forSeconds: 1800 });
    await world.clock.advance(3 * MINUTE);
    world.registry[mishap]();
    await world.ask(SHARED);
    await world.clock.advance(26 * MINUTE);
    const isDrained = () => {
      const { drained, drainedNames } = world.registry.document('cluster', 'a');
      return drained || drainedNames !== undefined;
    };
    expect(isDrained()).toBe(true);
    await world.clock.advance(MINUTE + 2 * SECOND);
    expect(isDrained()).toBe(false);
    await world.clock.advance(2 * MINUTE);
    expect(await fromKvAlone()).toBe(BOTH);
  });

  test('is an event with its reason and actor, and its end by itself is one with no actor', async () => {
    await start({ forSeconds: 60, reason: 'bad rollout' });
    world.registry.restart();
    await world.clock.advance(2 * MINUTE);
    const { events } = await world.call('listEvents', { name: 'web.shop', limit: 100 });
    expect(events.filter(({ type }) => type.endsWith('drained'))).toMatchObject([
      { type: `${subject}.drained`, actor: 'KUBEDOH_ADMIN_TOKEN', message: expect.stringMatching(/: bad rollout$/) },
      { type: `${subject}.undrained`, actor: null, cluster: 'a', message: expect.stringContaining('ran out') },
    ]);
  });

  test('takes new terms when it is made again', async () => {
    await start({ forSeconds: 60, reason: 'first' });
    await start({ reason: 'second' });
    await world.clock.advance(5 * MINUTE);
    const { claims, drainedClusters } = await world.call('showSharedName', { name: 'web.shop' });
    expect([drainedClusters, claims[0].reason]).toEqual([['a'], expect.stringMatching(/^[a-z ]+: second$/)]);
  });
});

test('a drain outlives its name, and can be undone without it', async () => {
  await drain(HOST);
  await world.push('a', [service('shop/idle')], { force: true });
  expect((await show('a')).drainedNames).toMatchObject([{ kind: 'hostname', name: HOST, reason: null, until: null }]);
  await undrain(HOST);
  expect((await show('a')).drainedNames).toEqual([]);
});

test.for([
  ['wbe.shop', 'a', 'did you mean web.shop?'],
  ['web', 'a', 'did you mean web.shop?'],
  ['wbe.shop.svc.clusterset.local', 'a', 'did you mean web.shop?'],
  ['shpo.corp.example', 'a', `did you mean ${HOST}?`],
  ['something.apps.corp.example', 'a', `lies below the wildcard ${WILDCARD}`],
  ['site', 'a', 'that is a label, so name its service, web.shop'],
  ['nothing.like-it', 'a', 'see kubedoh names list'],
  ['web.shop', 'empty', 'empty does not offer web.shop: it is offered by a, b'],
  ['web.shop', 'emtpy', 'did you mean empty?'],
])('%s in %s is refused', async ([name, cluster, message]) => {
  await world.push('empty', [service('shop/idle')]);
  await expect(drain(name, cluster)).rejects.toThrow(message);
  await expect(undrain(name, cluster)).rejects.toThrow(message);
});

test('drains of names are limited, and one that exists can still be changed', async () => {
  const hosts = Array.from({ length: MAX_NAME_DRAINS }, (_, index) => `h${index}.corp.example`);
  await world.push('many', [ingress('shop/many', Object.fromEntries(hosts.map((host) => [host, []])))]);
  for (const host of hosts) await drain(host, 'many');
  await expect(drain(HOST)).rejects.toThrow('there are 1000 drains of names, which is the limit');
  expect(await drain(hosts[0], 'many', { reason: 'new' })).toMatchObject({ changed: true });
});

describe.for([
  ['onService', 'web.shop'],
  ['onIngress', HOST],
])('a rank %s', ([where, name]) => {
  const ranks = { 'kubedoh/weight': '5', 'kubedoh/priority': '1' };

  test.for([
    ['nearest', ['weight', 'priority']],
    ['weighted', ['priority']],
    ['failover', ['weight']],
  ])('is warned of if the policy %s, which another cluster sets, ignores it', async ([policy, ignored]) => {
    await push('a', { [where]: { 'kubedoh/policy': policy } });
    await push('b', { [where]: { ...ranks, 'kubedoh/policy': 'weighted' } });
    const pattern = new RegExp(`^its kubedoh/(\\w+) is ignored, because the policy of ${name} is ${policy}:`);
    const warnedOf = async (cluster) => (await warningsOf(cluster)).flatMap((text) => pattern.exec(text)?.[1] ?? []);
    expect([await warnedOf('a'), await warnedOf('b')]).toEqual([[], ignored]);
  });
});
