import { beforeEach, describe, expect, test } from 'vitest';
import { namespace } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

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

test.for([10 * SECOND, 0])(
  'a cluster on cron goes stale on time, when the Registry is evicted after %i ms idle and called every 13 s',
  async (evictAfterMs) => {
    world.registry.evictAfterMs = evictAfterMs;
    await world.push('a', web('192.0.2.1'), { intervalMs: 40 * SECOND });
    const states = [];
    for (let calls = 1; calls <= 10; calls++) {
      await world.clock.advance(13 * SECOND);
      states.push((await show('a')).state);
    }
    // The ninth call comes after 117 s, and the tenth after 130 s.
    expect(states).toEqual([...Array(9).fill('active'), 'stale']);
  },
);

test("an isolate's old failure excuses no silence that came after other calls got through", async () => {
  const idle = world.isolate();
  world.registry.setMode('cut off');
  await world.ask(SHARED, {}, idle);
  world.registry.setMode('up');
  await world.push('a', web('192.0.2.1'), { intervalMs: 40 * SECOND });
  await world.clock.advance(121 * SECOND);
  expect(await world.clock.run(idle.call('showCluster', { cluster: 'a' }))).toMatchObject({ state: 'stale' });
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
