import { expect, onTestFinished, test, vi } from 'vitest';
import { Blobs } from '../../src/registry/store/blobs.ts';
import { service } from '../support/objects.ts';
import { SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const overview = (page = 1) => world.call('overview', { page });
const many = (count, namespace, endpoint) =>
  Array.from({ length: count }, (_, at) =>
    service(`${namespace}/s${at}`, { ips: ['10.96.0.9'], endpoints: [endpoint], balancer: ['192.0.2.9'] }),
  );

test('names that are down come first, then those that are degraded, and the pages hold each once', async () => {
  await world.push('east', [many(15, 'fine', '10.0.0.9'), many(12, 'idle', '!10.0.0.9'), web('192.0.2.1')]);
  await world.push('west', web('192.0.2.2'));
  await world.call('drainName', { cluster: 'west', name: 'web.shop' });

  const { totals, downNames, grid } = await overview();
  expect(totals).toEqual({ down: 12, degraded: 1, healthy: 15 });
  expect(downNames).toEqual(Array(10).fill(expect.stringContaining('.idle.')));
  expect(grid.rows[12]).toEqual({
    name: SHARED,
    clusters: [
      { id: 'east', state: 'healthy' },
      { id: 'west', state: 'drained' },
    ],
  });
  const { grid: last } = await overview(99);
  expect([last.page, new Set([...grid.rows, ...last.rows].map(({ name }) => name)).size]).toEqual([2, 28]);
});

test('a conflict among several clusters is listed once', async () => {
  await world.push('east', web('192.0.2.1', { exported: true }));
  await world.push('west', web('192.0.2.2', { exported: true, ports: { http: 81 } }));
  expect(await overview()).toMatchObject({
    conflictCount: 1,
    conflicts: [{ object: 'Service shop/web', clusters: ['east', 'west'] }],
  });
});

test('a refresh writes nothing, and reads only the buckets of the names on its page', async () => {
  await world.push('east', many(6000, 'fine', '10.0.0.9'));
  const reads = vi.spyOn(Blobs.prototype, 'entries');
  onTestFinished(() => reads.mockRestore());
  async function bucketsRead() {
    reads.mockClear();
    await overview();
    return new Set(reads.mock.calls.flatMap(([, shards]) => JSON.stringify(shards))).size;
  }
  expect(await bucketsRead()).toBeGreaterThan(30);
  const { rowsChanged } = world.registry;
  expect(await bucketsRead()).toBeLessThanOrEqual(21);
  expect(world.registry.rowsChanged).toBe(rowsChanged);
});
