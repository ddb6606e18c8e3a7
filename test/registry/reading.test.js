import { describe, expect, test } from 'vitest';
import { Isolate } from '../simulation/world.ts';
import { node, service } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const HEADLESS = 'pods.shop.svc.clusterset.local';

async function exportHeadlessFrom(clusters) {
  await world.configure({ kvWritesPerDay: 100_000 });
  for (let at = 0; at < clusters; at++) {
    await world.push(`c${at}`, [service('shop/pods', { endpoints: [`10.0.${at}.1`], exported: true })]);
  }
}

describe('reading', () => {
  test.for([
    ['web.shop.svc.clusterset.local', 100],
    ['web.shop.lb.fleet.internal', 100],
    ['site.app.fleet.internal', 100],
    ['web.shop.fed.svc.cluster.local', 2],
  ])(
    'with 100 clusters exporting one service, a cold query for %s takes at most 5 round trips in a row',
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
        expect(reply.elapsedMs / 10).toBeLessThanOrEqual(5);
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

  test('a cold query over 40 clusters stays within the 50 subrequests of the free plan', async () => {
    await exportHeadlessFrom(40);
    let cacheCalls = 0;
    world.nearCaches = { get: () => void cacheCalls++, set: () => cacheCalls++ };
    const reply = await world.ask(HEADLESS, {}, world.isolate());
    expect([reply.rrset.length, cacheCalls]).toEqual([40, 20]);
  });

  test('reads that wait their turn, six at a time, are not taken for a slow KV', async () => {
    await exportHeadlessFrom(40);
    await world.clock.advance(3 * MINUTE);
    const { get, ...others } = world.kv.at('far');
    const lanes = Array(6).fill(Promise.resolve());
    let reads = 0;
    const getInTurn = (...args) => {
      const lane = reads++ % lanes.length;
      lanes[lane] = lanes[lane].then(() => world.clock.sleep(50)).then(() => get(...args));
      return lanes[lane];
    };
    const isolate = new Isolate({ ...world, kv: { at: () => ({ ...others, get: getInTurn }) } }, 'far');
    const callsBefore = world.registry.counts.calls;
    const reply = await world.ask(HEADLESS, {}, isolate);
    expect([reply.rrset.length, world.registry.counts.calls - callsBefore]).toEqual([40, 1]);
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
      for (const type of [1, 1, 4321]) isolate.link.queries.add({ rcode: 3 }, type);
      await world.ask(SHARED, {}, isolate);
    }
    expect((await world.call('metrics')).queries).toEqual({ 'NXDOMAIN A': 4, 'NXDOMAIN other': 2 });
  });
});
