import { expect, onTestFinished, test, vi } from 'vitest';
import { MAX_NAMES_REPORTED } from '../../src/registry/reports/name-health.ts';
import { Blobs } from '../../src/registry/store/blobs.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { MINUTE, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const LABELLED = { exported: true, annotations: { 'service.alpha.kubernetes.io/dns-label-name': 'store' } };
const NAMES = ['store.app.fleet.internal', 'web.corp.example', SHARED, 'web.shop.svc.clusterset.local'];

const shop = (endpoint) => [
  web('192.0.2.1', { ...LABELLED, endpoints: [endpoint] }),
  ingress('shop/site', { 'web.corp.example': ['web'], 'web.unzoned.example': ['web'] }),
  dnsEndpoint('shop/proof', [['web.corp.example', 'TXT', ['verified']]]),
];
const many = (count, namespace, endpoint) =>
  Array.from({ length: count }, (_, at) =>
    service(`${namespace}/s${at}`, { ips: ['10.96.0.9'], endpoints: [endpoint], balancer: ['192.0.2.9'] }),
  );

async function health() {
  const { names } = await world.call('nameHealth');
  return names.map(({ name, healthyClusters, clusters }) => `${name} ${healthyClusters}/${clusters}`);
}
const allAt = (fraction) => NAMES.map((name) => `${name} ${fraction}`);

test('every kind of shared name follows pushes, drains, silence and the config', async () => {
  const options = { sources: ['service', 'ingress', 'dnsendpoint'] };
  await world.push('east', shop('10.0.0.1'), options);
  await world.push('west', shop('10.0.0.1'), { ...options, intervalMs: MINUTE });
  expect(await health()).toEqual(allAt('2/2').filter((line) => !line.includes('corp')));
  await world.configure({ hostZones: [{ domain: 'corp.example' }] });
  expect(await health()).toEqual(allAt('2/2'));
  expect((await world.ask('web.corp.example', { type: 'TXT' })).rrset).toHaveLength(1);

  await world.push('east', shop('!10.0.0.1'), options);
  expect(await health()).toEqual(allAt('1/2'));
  await world.call('drainCluster', { cluster: 'west' });
  expect(await health()).toEqual(allAt('0/2'));
  await world.call('undrainCluster', { cluster: 'west' });
  expect(await health()).toEqual(allAt('1/2'));
  await world.clock.run(world.clock.sleep(4 * MINUTE));
  expect(await health()).toEqual(allAt('0/2'));
});

test("a name's drain counts until it ends", async () => {
  await world.push('east', web('192.0.2.1', LABELLED));
  const healthyCounts = async () => (await world.call('nameHealth')).names.map((each) => each.healthyClusters);
  expect(await healthyCounts()).toEqual([1, 1, 1]);
  await world.call('drainName', { cluster: 'east', name: 'web.shop' });
  expect(await healthyCounts()).toEqual([0, 0, 0]);
  await world.call('undrainName', { cluster: 'east', name: 'web.shop' });
  expect(await healthyCounts()).toEqual([1, 1, 1]);
});

test("the least healthy names come first, and one namespace's cannot crowd out another's", async () => {
  const down = web('192.0.2.1', { endpoints: ['!10.0.0.1'] });
  await world.push('east', [many(MAX_NAMES_REPORTED + 10, 'idle', '!10.0.0.9'), many(5, 'fine', '10.0.0.9'), down]);
  const { names, totals } = await world.call('nameHealth');
  expect(totals).toEqual({ down: MAX_NAMES_REPORTED + 11, degraded: 0, healthy: 5 });
  expect(names.map(({ healthyClusters }) => healthyClusters)).toEqual(Array(MAX_NAMES_REPORTED).fill(0));
  expect(names.map(({ name }) => name)).toContain(SHARED);
});

test('a scrape writes nothing, and reads only the buckets that have changed', async () => {
  const others = many(1500, 'fine', '10.0.0.9');
  await world.push('east', [others, web('192.0.2.1')]);
  const reads = vi.spyOn(Blobs.prototype, 'entries');
  onTestFinished(() => reads.mockRestore());
  async function bucketsRead() {
    reads.mockClear();
    await health();
    return reads.mock.calls.filter(([, shards]) => shards.length > 0).length;
  }
  expect(await bucketsRead()).toBeGreaterThan(5);
  await world.push('east', [others, web('192.0.2.1', { endpoints: ['!10.0.0.1'] })]);
  expect(await bucketsRead()).toBe(1);

  await world.clock.run(world.clock.sleep(MINUTE));
  await world.call('poll');
  const { rowsChanged } = world.registry;
  expect((await health())[0]).toBe(`${SHARED} 0/1`);
  expect(world.registry.rowsChanged).toBe(rowsChanged);
});
