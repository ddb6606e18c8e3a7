import { beforeEach, describe, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, show, useFreshWorld, world } from './fresh-world.js';

useFreshWorld();

const NAME = 'shop.corp.example';
const ZONE = { domain: 'corp.example', unclaimed: 'nxdomain' };
const claim = (path, lastByte, created, host = NAME) =>
  ingress(path, { [host]: [] }, { balancer: [`192.0.2.${lastByte}`], created });
const owner = claim('shop/web', 1, 2025);
const rival = claim('rival/web', 2, 2015);
const idle = service('shop/other');
const OWNERS = 'NOERROR 192.0.2.1';
const RIVALS = 'NOERROR 192.0.2.2';

const answer = async () => (await world.ask(NAME)).text;
const release = (name) => world.call('releaseName', { name });
const warningsOf = async (cluster) =>
  (await show(cluster)).warnings.map(({ object, message }) => `${object}: ${message}`);
const lost = (reason) => `Ingress rival/web: conflict: its claim to ${NAME} is ignored, because ${reason}`;

beforeEach(() => world.configure({ hostZones: [ZONE] }));

describe.for(['a', 'b'])('a rival namespace in cluster %s', (cluster) => {
  const pushBoth = async (owners, rivals) => {
    await world.push('a', [idle, owners, cluster === 'a' ? rivals : []]);
    if (cluster !== 'a') await world.push(cluster, [idle, rivals]);
  };

  test('cannot take a name by being older', async () => {
    await pushBoth([owner], []);
    await pushBoth([owner], [rival]);
    expect(await answer()).toBe(OWNERS);
    expect(await warningsOf(cluster)).toEqual([lost('the name belongs to namespace shop')]);
  });

  test('cannot take a name by editing an old object', async () => {
    const beforeEdit = claim('rival/web', 2, 2015, 'blog.corp.example');
    await pushBoth([], [beforeEdit]);
    await pushBoth([owner], [beforeEdit]);
    await pushBoth([owner], [rival]);
    expect(await answer()).toBe(OWNERS);
  });

  test('cannot take a name by waiting for a delete and recreate', async () => {
    await pushBoth([owner], []);
    await pushBoth([owner], [rival]);
    await pushBoth([], [rival]);
    await world.clock.advance(59 * MINUTE);
    expect(await answer()).toBe('NXDOMAIN');
    await pushBoth([claim('shop/web', 1, 2026)], [rival]);
    await world.clock.advance(5 * MINUTE);
    await answer();
    expect(await answer()).toBe(OWNERS);
  });
});

test('among claims first seen together, the oldest object wins', async () => {
  await world.push('a', [claim('aaa/web', 3, 2020), rival, owner]);
  expect(await answer()).toBe(RIVALS);
});

describe('a reservation', () => {
  beforeEach(async () => {
    await world.push('a', [owner]);
    await world.push('b', [rival]);
  });

  test('ends after an hour with no push, and so does its conflict', async () => {
    await world.push('a', [idle]);
    await world.clock.advance(59 * MINUTE);
    expect(await warningsOf('b')).toEqual([expect.stringContaining('is reserved for namespace shop until')]);
    await world.clock.advance(61 * SECOND);
    expect([await answer(), await warningsOf('b')]).toEqual([RIVALS, []]);
  });

  test('ends at once when it is released, and the old owner then queues like anyone else', async () => {
    await world.push('a', [idle]);
    expect(await release(NAME)).toEqual({ name: NAME, releasedFrom: 'shop', owners: ['rival'] });
    expect([await answer(), await warningsOf('b')]).toEqual([RIVALS, []]);
    await world.push('a', [owner]);
    expect(await answer()).toBe(RIVALS);
  });

  test('is all that can be released', async () => {
    await expect(release(NAME)).rejects.toThrow('is not reserved: it belongs to namespace shop');
    await expect(release('other.corp.example')).rejects.toThrow('nothing claims or reserves other.corp.example');
    expect(await answer()).toBe(OWNERS);
  });
});

test.for(['site', 'site.app.fleet.internal'])('a label is released as %s', async (name) => {
  const annotations = { 'service.alpha.kubernetes.io/dns-label-name': 'site' };
  await world.push('a', service('shop/web', { balancer: ['192.0.2.1'], annotations }));
  // A hostname that reads the same must not stand in the way.
  await world.push('b', [
    service('rival/web', { balancer: ['192.0.2.2'], annotations }),
    claim('shop/decoy', 3, 2020, name),
  ]);
  await world.push('a', [idle]);
  expect(await release(name)).toMatchObject({ name: 'site.app.fleet.internal', owners: ['rival'] });
  expect((await world.ask('site.app.fleet.internal')).text).toBe(RIVALS);
});

test("a losing claim is reported only while its addresses are not the owner's", async () => {
  await world.push('a', [owner]);
  await world.push('b', [claim('rival/web', 1)]);
  expect(await warningsOf('b')).toEqual([]);
  await world.push('a', [claim('shop/web', 9)]);
  expect([await warningsOf('a'), await warningsOf('b')]).toEqual([[], [lost('the name belongs to namespace shop')]]);
});

const recordOf = (address) => [{ name: NAME, type: 'A', values: [address] }];

test.for([
  [{ namespaces: ['shop', 'riv*'] }, [], []],
  [{ namespaces: ['shop'] }, [], [lost('the host zone corp.example does not list namespace rival')]],
  [{ clusters: ['a'] }, [], [lost('the host zone corp.example does not list cluster b')]],
  [{}, recordOf('192.0.2.9'), [lost('a static record in the config has the name')]],
  [{}, recordOf('192.0.2.2'), []],
])('conflicts follow the config with no push: %j, %j', async ([rules, records, expected]) => {
  await world.push('a', [owner]);
  await world.push('b', [rival]);
  await world.configure({ hostZones: [{ ...ZONE, ...rules }], records });
  expect(await warningsOf('b')).toEqual(expected);
  await world.configure({ hostZones: [ZONE] });
  expect(await warningsOf('b')).toEqual([lost('the name belongs to namespace shop')]);
});

test('hostnames in no host zone are counted by domain, and the zones that are suggested serve them', async () => {
  const settings = { fleetDomain: 'fleet.example.com' };
  await world.configure({ ...settings, hostZones: [ZONE] });
  const hosts = [
    NAME,
    'a.b.example.org',
    '*.example.org',
    'www.example.co.uk',
    'a.shop.example.com',
    'a.cluster.local',
  ];
  await world.push('a', [ingress('shop/web', Object.fromEntries(hosts.map((host) => [host, []])))]);
  const hopeless = expect.stringContaining('1 hostname with no domain that suits a host zone');
  const warnings = await warningsOf('a');
  expect(warnings).toEqual([
    'Cluster a: 2 hostnames in example.org lie in no host zone: add {domain: example.org} to hostZones in the config',
    expect.stringContaining('1 hostname in example.co.uk lies'),
    expect.stringContaining('1 hostname in shop.example.com lies'),
    hopeless,
  ]);
  const suggested = [...warnings.join().matchAll(/\{domain: (.*?)\}/g)].map(([, domain]) => ({ domain }));
  await world.configure({ ...settings, hostZones: [ZONE, ...suggested] });
  expect(await warningsOf('a')).toEqual([hopeless]);
});
