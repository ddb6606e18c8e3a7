import { beforeEach, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, useFreshWorld, world } from './fresh-world.js';

useFreshWorld();
beforeEach(() => world.configure({ hostZones: [{ domain: 'corp.example' }] }));

const NAME = 'shop.corp.example';

/** `app` is `ready`, `unready` or `missing`. */
function push(id, app = 'ready', options = {}) {
  const endpoints = [app === 'ready' ? '10.1.0.1' : '!10.1.0.1'];
  const web = app === 'missing' ? [] : service('shop/web', { ips: ['10.96.0.1'], endpoints });
  const others = [1, 2, 3].map((n) => service(`shop/other-${n}`, { ips: [`10.96.1.${n}`] }));
  return world.push(id, [web, others, ingress('shop/web', { [NAME]: ['web'] }, options)], { intervalMs: MINUTE });
}

const events = async (filter) => (await world.call('listEvents', { limit: 1000, ...filter })).events;
const outages = async () => (await events()).filter(({ type }) => /^name\.(down|up)$/.test(type));
const typesOf = (some) => some.map(({ type }) => type);
const later = (ms = 5 * SECOND) => world.clock.advance(ms);

async function silence(ms, ...reporting) {
  for (let waited = 0; waited < ms; waited += 50 * SECOND) {
    await later(50 * SECOND);
    for (const args of reporting) await push(...args);
  }
}

test.for([
  ['readiness', () => push('a', 'unready'), () => push('a')],
  ['silence', () => silence(4 * MINUTE, ['b', 'unready']), () => push('a')],
  [
    'a drain of the cluster',
    ...['drainCluster', 'undrainCluster'].map((call) => () => world.call(call, { cluster: 'a' })),
  ],
  [
    'a drain of its backend',
    ...['drainName', 'undrainName'].map((call) => () => world.call(call, { cluster: 'a', name: 'web.shop' })),
  ],
  ['a drain that runs out', () => world.call('drainCluster', { cluster: 'a', forSeconds: 3 }), () => later()],
])('a name goes down and comes up once, by %s', async ([, fail, mend]) => {
  await push('a');
  await push('b', 'unready');
  expect(await outages()).toEqual([]);
  await fail();
  expect(await outages()).toMatchObject([{ type: 'name.down', name: NAME, cluster: null }]);
  await mend();
  expect((await outages()).slice(1)).toMatchObject([{ type: 'name.up', message: 'it is healthy again in a' }]);
});

test('a name that waits for its address is neither down nor up', async () => {
  await push('a', 'ready', { balancer: [] });
  await push('a');
  expect(await outages()).toEqual([]);
});

test('another cause is another name.unhealthy, and a drained cluster is not said to take traffic', async () => {
  for (const app of ['ready', 'unready', 'missing']) await push('a', app);
  await world.call('drainCluster', { cluster: 'a' });
  await push('a');
  const told = (await events({ name: NAME })).filter(({ type }) => type.endsWith('healthy'));
  expect(told.map(({ message }) => message)).toEqual([
    expect.stringContaining('has no serving endpoint'),
    expect.stringContaining('does not exist'),
    'it is ready, but still drained',
  ]);
});

test('a silence that is noticed late bears the time at which it began to count', async () => {
  await push('a');
  const countsFrom = new Date(world.clock.now() + 3 * MINUTE).toISOString();
  await later(20 * MINUTE);
  const told = (await events()).filter(({ time }) => Math.abs(Date.parse(time) - Date.parse(countsFrom)) < SECOND);
  expect(typesOf(told)).toEqual(['cluster.stale', 'name.down']);
});

test('the timeline tells who answered through an outage, even of a cluster that has since been removed', async () => {
  const steps = [
    () => push('a'),
    () => push('b'),
    () => push('c'),
    () => world.call('drainCluster', { cluster: 'c', reason: 'new nodes' }),
    () => push('a', 'unready'),
    () => silence(4 * MINUTE, ['a', 'unready'], ['c']),
    () => push('b', 'unready'),
    () => push('a'),
    () => world.call('removeCluster', { cluster: 'c' }),
  ];
  for (const step of steps) {
    await later();
    await step();
  }
  const { spans } = await world.call('nameTimeline', { name: NAME });
  const lineOf = ({ clusters, answering, isFailingOpen }) =>
    `${clusters.map(({ state }) => state).join(' ')}: ${answering.join(' ')}${isFailingOpen ? ', failing open' : ''}`;
  expect(spans.map(lineOf)).toEqual([
    'healthy: a',
    'healthy healthy: a b',
    'healthy healthy healthy: a b c',
    'healthy healthy drained: a b',
    'unhealthy healthy drained: b',
    'unhealthy stale drained: b, failing open',
    'unhealthy unhealthy drained: a b, failing open',
    'healthy unhealthy drained: a',
    'healthy unhealthy: a',
  ]);
  expect(typesOf(await events({ name: NAME, cluster: 'c' }))).toEqual([
    'name.added',
    'cluster.drained',
    'cluster.removed',
    'name.removed',
  ]);

  const { from, to } = spans[5];
  expect(typesOf(await events({ since: from, until: new Date(Date.parse(to) - 1).toISOString() }))).toEqual([
    'cluster.stale',
    'name.down',
  ]);
  expect(new Set((await events({ search: 'op.co' })).map(({ name }) => name))).toEqual(new Set([NAME]));
});

test('a drain can be made on condition that it replaces none', async () => {
  await push('a');
  for (const [operation, name] of [['drainCluster'], ['drainName', NAME]]) {
    const drain = (reason) => world.call(operation, { cluster: 'a', name, reason, ifNotDrained: true });
    await drain('the first');
    await expect(drain('the second')).rejects.toThrow(/that drain stands: the first/);
  }
});
