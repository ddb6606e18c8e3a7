import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { startWorker } from '../support/worker.ts';

const fixture = (path) => JSON.parse(readFileSync(new URL(`../fixtures/${path}`, import.meta.url), 'utf8'));

let worker;

beforeAll(async () => {
  worker = await startWorker();
  const domains = ['example.org', 'example.com', 'example.internal', 'corp.example'];
  await worker.configure({ hostZones: domains.map((domain) => ({ domain })) });
});

async function replaceFleet(objectsByCluster) {
  for (const { id } of await worker.api('GET', '/v1/clusters')) await worker.api('DELETE', `/v1/clusters/${id}`);
  for (const [id, objects] of Object.entries(objectsByCluster)) await worker.push(id, objects, { network: id });
}

describe('cases restated from the tests of external-dns and k8s_gateway', () => {
  const cases = fixture('hostname-cases.json');
  const recordsAt = async (name) => {
    const replies = await Promise.all(['A', 'AAAA'].map((type) => worker.ask(name, type, { home: 'one' })));
    return replies.flatMap(({ answers }) => answers).filter((record) => record.name === name);
  };

  test('there are 56', () => expect(cases).toHaveLength(56));

  test.for(cases)('$source', async ({ objects, expect: expected, absent, ttl = {} }) => {
    await replaceFleet({ one: objects });
    for (const [name, values] of Object.entries(expected)) {
      expect(new Set((await recordsAt(name)).map(({ data }) => data)), name).toEqual(new Set(values));
    }
    for (const name of absent) expect(await recordsAt(name), name).toEqual([]);
    for (const [name, seconds] of Object.entries(ttl)) expect((await recordsAt(name))[0].ttl).toBe(seconds);
  });
});

describe('manifests that people really have', () => {
  const [EAST, WEST] = ['NOERROR A 192.0.2.1', 'NOERROR A 198.51.100.1'];
  const load = (folder, ids = ['east', 'west']) =>
    replaceFleet(Object.fromEntries(ids.map((id) => [id, fixture(`faults/${folder}/${id}.json`).items])));

  test.for([
    ['redirect-route', 'east', WEST],
    ['sign-in-path', 'east', WEST],
    ['alb-action', 'east', WEST],
    ['shared-address', 'east', WEST],
    ['same-target', 'east', WEST],
    ['cluster-ip-status', undefined, EAST],
    ['cluster-ip-status', 'west', 'NOERROR A 10.96.0.7'],
    ['route53-weights', 'west', EAST],
  ])('%s, asked from %s', async ([folder, home, expected]) => {
    await load(folder);
    expect((await worker.ask('shop.corp.example', 'A', { home })).text).toBe(expected);
  });

  test.for([
    ['wildcard-certificate', 'vpn.corp.example'],
    ['own-target', 'shop.corp.example'],
  ])('%s leaves %s to the real zone', async ([folder, name]) => {
    await load(folder, ['east']);
    expect(await worker.ask(name)).toMatchObject({ rcode: 'REFUSED', errors: expect.stringMatching(/^20 /) });
  });

  test('query --explain and names show say which claims counted, and why the others did not', async () => {
    await load('redirect-route');
    for (const command of [
      ['query', '--explain'],
      ['names', 'show'],
    ]) {
      const { stdout } = await worker.cli([...command, 'shop.corp.example']);
      expect(stdout).toMatch(/east +HTTPRoute shop\/web .*its backend Service shop\/web has no serving endpoint/);
      expect(stdout).toMatch(/east +HTTPRoute shop\/to-https .*does not count, because it has no backend/);
      expect(stdout).toMatch(/chosen +west +HTTPRoute shop\/web|west +HTTPRoute shop\/web .* healthy/);
    }
  });

  test('names drain takes a service that is only a backend, and lists its hostnames', async () => {
    await load('route53-weights');
    const { stderr } = await worker.cli(['names', 'drain', 'web.shop', '--cluster', 'east']);
    expect(stderr).toContain('This covers the hostnames that it is a backend of: shop.corp.example.');
    expect((await worker.ask('shop.corp.example')).text).toBe(WEST);
  });
});
