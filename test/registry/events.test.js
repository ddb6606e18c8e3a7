import { expect, onTestFinished, test } from 'vitest';
import { POOL_BYTES } from '../../src/registry/store/event-table.ts';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const DAY = 1440 * MINUTE;
const LABEL = 'service.alpha.kubernetes.io/dns-label-name';
const wait = (ms) => world.clock.run(world.clock.sleep(ms));
const rowCount = () => world.registry.sql('SELECT count(*) AS count FROM events')[0].count;
const site = (id, host, balancer) => ingress(id, { [host]: [] }, { balancer: [balancer] });
const many = (namespace, count) =>
  Array.from({ length: count }, (_, n) =>
    service(`${namespace}/s${n}`, { ips: ['None'], endpoints: ['10.0.0.1'], exported: true }),
  );

async function events(filter = {}) {
  const all = [];
  for (let after; after !== null; ) {
    const page = await world.call('listEvents', { limit: 1000, ...filter, after });
    all.push(...page.events);
    after = page.next;
  }
  return all;
}
const story = async (filter) => (await events(filter)).map(({ type, cluster }) => `${type} ${cluster}`);

test('a name is added, moves, fails, heals and goes, and endpoint churn writes no event', async () => {
  await world.push('a', [web('192.0.2.1')]);
  await world.push('a', [web('192.0.2.1', { endpoints: ['10.0.0.2', '10.0.0.3'] })]);
  expect(rowCount()).toBe(1);
  await world.push('a', [web('192.0.2.2', { endpoints: ['!10.0.0.1'] })]);
  expect(rowCount()).toBe(2);
  await world.push('a', [web('192.0.2.2')]);
  await world.call('removeCluster', { cluster: 'a' });
  expect((await events()).map(({ type, message }) => `${type}: ${message}`)).toEqual([
    'cluster.joined: it pushed for the first time',
    'name.added: offered by Service shop/web at 192.0.2.1',
    'name.moved: moved from 192.0.2.1 to 192.0.2.2',
    expect.stringMatching(/^name.unhealthy: .*endpoint/),
    'name.down: no cluster is healthy, so it fails open to a',
    'name.healthy: it can take traffic',
    'name.up: it is healthy again in a',
    'cluster.removed: removed, with all of its names',
    'name.removed: no longer offered by Service shop/web at 192.0.2.2',
  ]);
});

test('the annotation drains and undrains a service and a hostname', async () => {
  await world.configure({ hostZones: [{ domain: 'corp.example' }] });
  for (const annotations of [{}, { 'kubedoh/drain': 'true' }, {}]) {
    await world.push('a', [
      web('192.0.2.1', { annotations }),
      ingress('shop/i', { 'w.corp.example': [] }, { annotations }),
    ]);
  }
  for (const name of ['web.shop', 'w.corp.example']) {
    const own = (await events({ name })).filter((event) => event.name === name);
    expect(own.map(({ type }) => type)).toEqual([
      'name.added',
      'name.drained',
      'name.down',
      'name.undrained',
      'name.up',
    ]);
  }
});

test('every spelling of a name finds its events, and no losing claim has any', async () => {
  await world.configure({ hostZones: [{ domain: 'corp.example' }], federations: [{ name: 'fed', domain: 'x.com' }] });
  const own = [web('192.0.2.1', { annotations: { [LABEL]: 'tag' } }), site('shop/i', '*.w.corp.example', '192.0.2.5')];
  await world.push('a', [own, many('other', 1)]);
  await world.push('b', [site('other/i', '*.w.corp.example', '192.0.2.6')]);
  const found = async (name) => (await events({ name })).flatMap((event) => event.name ?? []);
  const zones = [
    'svc.clusterset.local',
    'lb.fleet.internal',
    'svc.fleet.internal',
    'svc.cluster.local',
    'fed.svc.x.com',
  ];
  for (const name of ['web.shop', ...zones.map((zone) => `web.shop.${zone}`)]) {
    expect(await found(name), name).toEqual(['web.shop']);
  }
  for (const name of ['tag', 'tag.app.fleet.internal']) {
    expect((await found(name)).sort()).toEqual(['tag.app.fleet.internal', 'web.shop']);
  }
  expect(await found('x.w.corp.example')).toEqual(['*.w.corp.example']);
  expect(await events({ name: 'wet.shop' })).toEqual([]);
  expect(await story({ cluster: 'b' })).toEqual(['cluster.joined b']);
});

test("a cluster's silence is part of the story of its own names alone", async () => {
  await world.push('a', [web('192.0.2.1')], { intervalMs: 10 * SECOND });
  await world.push('b', many('other', 1), { intervalMs: 10 * SECOND });
  await wait(MINUTE);
  await world.push('a', [web('192.0.2.1')]);
  expect(await story({ name: 'web.shop' })).toEqual([
    'name.added a',
    'cluster.stale a',
    'name.down null',
    'cluster.active a',
    'name.up null',
  ]);
});

test('a push that is held again and again is one event', async () => {
  await world.push('a', many('shop', 40));
  const since = new Date(world.clock.now() + 1).toISOString();
  for (let attempt = 0; attempt < 3; attempt++) {
    await wait(5 * SECOND);
    await expect(world.push('a', many('shop', 1))).rejects.toThrow('held');
    world.registry.restart();
  }
  const ofCluster = (await events({ since })).filter(({ name }) => name === null);
  expect(ofCluster).toMatchObject([{ type: 'push.held', message: expect.stringContaining('(3 times') }]);
  expect((await show('a')).lastRefusal.cause).toContain('the push is held');
});

test('a stranger sets the last refusal of a known cluster once in ten minutes, and makes no event', async () => {
  await world.push('a', [web('192.0.2.1')]);
  const deny = async (cluster, sent) => {
    await world.call('noteDenial', { cluster, sent });
    return (await show('a')).lastRefusal?.cause;
  };
  expect(await deny('nowhere', 'token')).toBeUndefined();
  expect(world.registry.document('contact', 'nowhere')).toBeUndefined();
  expect(await deny('a', 'nothing')).toBe('the caller sent no token');
  await wait(9 * MINUTE);
  expect(await deny('a', 'token')).toBe('the caller sent no token');
  await wait(MINUTE);
  expect(await deny('a', 'token')).toBe('the token is unknown, expired or revoked');
  expect(rowCount()).toBe(1);
});

test("a busy namespace's events are cut and counted, and pages lose and repeat nothing", async () => {
  await world.push('a', [many('busy', 250), web('192.0.2.1')]);
  expect(rowCount()).toBe(1);
  const all = await events();
  expect(all).toHaveLength(203);
  expect(all.map(({ name }) => name)).toContain('web.shop');
  expect(all.find(({ type }) => type === 'name.omitted').message).toMatch(/^50 more changes .* namespace busy/);
  expect(await events({ limit: 7 })).toEqual(all);
  expect(await events({ limit: 7, order: 'newest' })).toEqual(all.toReversed());

  const { cursor } = await world.call('listEvents', { limit: 1000 });
  await world.call('adoptCluster', { cluster: 'a' });
  expect((await world.call('listEvents', { limit: 9, after: cursor })).events).toMatchObject([
    { type: 'cluster.adopted' },
  ]);
});

test('a push that overflows its row keeps something of every namespace, and counts the rest', async () => {
  await world.push(
    'a',
    Array.from({ length: 25 }, (_, n) => many(`team-${n}`, 200)),
  );
  const [, ...all] = await events();
  const omitted = all.pop();
  expect(all.length + Number.parseInt(omitted.message, 10)).toBe(5000);
  expect(new Set(all.map(({ name }) => name.split('.')[1])).size).toBe(25);
});

test("a namespace's churn pushes out only its own events, and everything goes after 30 days", async () => {
  const { fleet } = POOL_BYTES;
  POOL_BYTES.fleet = 200_000;
  onTestFinished(() => Object.assign(POOL_BYTES, { fleet }));
  const push = (objects) => world.push('a', objects, { intervalMs: 365 * DAY, force: true });
  await push([web('192.0.2.1')]);
  await world.call('adoptCluster', { cluster: 'a' });
  await push([web('192.0.2.2'), many('flapping', 100)]);
  for (let flap = 0; flap < 60; flap++) await push([web('192.0.2.2'), many('flapping', flap % 2 ? 100 : 0)]);
  await wait(2000);
  const isFlapping = ({ name }) => name?.endsWith('.flapping');
  const kept = await events();
  const others = kept.filter((event) => !isFlapping(event)).map(({ type }) => type);
  expect(others).toEqual(['cluster.joined', 'name.added', 'cluster.adopted', 'name.moved']);
  expect(kept.filter(isFlapping).length).toBeLessThan(2000);
  expect(kept.at(-1)).toMatchObject({ type: 'name.added', name: expect.stringContaining('flapping') });

  await wait(30 * DAY - MINUTE);
  expect(await events()).toHaveLength(kept.length);
  await wait(2 * MINUTE);
  expect(await events()).toEqual([]);
  await world.call('adoptCluster', { cluster: 'a' });
  await wait(DAY + MINUTE);
  await world.call('adoptCluster', { cluster: 'a' });
  expect(rowCount()).toBe(2);
});

test("a token's use is written once an hour, however many isolates report it", async () => {
  await world.call('addToken', { id: 't', hash: 'h', role: 'query' });
  const use = async () => {
    const { link } = world.isolate();
    const now = world.clock.now();
    link.tokenUses.add({ id: 't' }, now);
    await world.clock.run(link.changes({}));
    return now;
  };
  const lastUse = async () => Date.parse((await world.call('listTokens'))[0].lastUsedAt);
  const first = await use();
  await wait(59 * MINUTE);
  await use();
  expect(await lastUse()).toBe(first);
  await wait(MINUTE);
  const later = await use();
  expect(await lastUse()).toBe(later);
});

test('the newest come first across many rows, and `since` still bounds them', async () => {
  await world.push('a', [web('192.0.2.1')]);
  for (let turn = 0; turn < 40; turn++) {
    await wait(SECOND);
    await world.call(turn % 2 === 0 ? 'drainCluster' : 'undrainCluster', { cluster: 'a' });
  }
  const all = await events();
  expect(await events({ order: 'newest', limit: 19 })).toEqual(all.toReversed());
  expect(await events({ order: 'newest', since: all.at(-4).time })).toEqual(all.slice(-4).reverse());
});

test("a push that changes who gets a cluster's addresses is in the story of its names", async () => {
  await world.push('a', [web('192.0.2.1')], { network: 'east' });
  await world.push('a', [web('192.0.2.1')], { network: 'east', ttl: 9 });
  await world.push('a', [web('192.0.2.1')], { domains: ['a.local'] });
  const changes = (await events({ name: 'web.shop' })).filter(({ type }) => type === 'cluster.changed');
  expect(changes.map(({ message }) => message)).toEqual([
    'network changed from east to default; domains changed from cluster.local to a.local',
  ]);
});
