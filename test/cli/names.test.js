import { beforeAll, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const annotations = { 'service.alpha.kubernetes.io/dns-label-name': 'site' };
const web = (balancer, endpoint) =>
  service('shop/web', { ips: ['10.96.0.1'], endpoints: [endpoint], balancer: [balancer], exported: true, annotations });
const hosts = (path, names, address, backends = []) =>
  ingress(path, Object.fromEntries(names.map((name) => [name, backends])), { balancer: [address] });

const EAST = [
  web('198.51.100.1', '10.0.0.1'),
  hosts('shop/web', ['shop.corp.example', '*.apps.corp.example', 'own.apps.corp.example'], '192.0.2.1', ['web']),
];
const WEST = [
  web('198.51.100.2', '!10.1.0.1'),
  hosts('shop/web', ['shop.corp.example'], '192.0.2.2', ['web']),
  hosts('blog/web', ['shop.corp.example', 'blog.apps.corp.example', 'a.b.apps.corp.example'], '192.0.2.3'),
  hosts('blog/elsewhere', ['blog.example.org'], '192.0.2.3'),
];

let worker;
const names = (...args) => worker.cli(['names', ...args]);
const json = async (...args) => JSON.parse((await names(...args, '-o', 'json')).stdout);
const linesOf = ({ stdout }) => stdout.trimEnd().replace(/ {2,}/g, ' | ').split('\n');

beforeAll(async () => {
  worker = await startWorker();
  const records = [{ name: 'db.apps.corp.example', type: 'A', values: ['192.0.2.9'] }];
  await worker.configure({ hostZones: [{ domain: 'corp.example' }], records });
  await worker.push('east', EAST);
  await worker.push('west', WEST);
});

test('list gives hostnames, labels and shared services, with their owners and healthy clusters', async () => {
  expect(linesOf(await names('list'))).toEqual([
    'NAME | KIND | OWNER | HEALTHY | UNHEALTHY | NOTE',
    '*.apps.corp.example | hostname | shop | east | -',
    'a.b.apps.corp.example | hostname | blog | west | -',
    'blog.apps.corp.example | hostname | blog | west | -',
    'blog.example.org | hostname | - | - | - | in no host zone',
    'db.apps.corp.example | hostname | (config) | - | -',
    'own.apps.corp.example | hostname | shop | east | -',
    'shop.corp.example | hostname | shop | east | west | 1 ignored claim',
    'site.app.fleet.internal | label | shop | east | west',
    'web.shop.lb.fleet.internal | service | shop | east | west',
    'web.shop.svc.clusterset.local | service | shop | east | west',
  ]);
});

test('list narrows by text and by cluster', async () => {
  const found = await json('list', 'APPS.corp', '--cluster', 'east');
  expect(found.map(({ name }) => name)).toEqual(['*.apps.corp.example', 'own.apps.corp.example']);
});

test('show gives every claim, and why it does not answer', async () => {
  expect(linesOf(await names('show', 'Shop.corp.example.'))).toEqual([
    'Name: | shop.corp.example',
    'Kind: | hostname',
    'Owner: | shop',
    'Healthy: | east',
    'Host zone: | corp.example',
    '',
    'CLUSTER | OBJECT | VALUES | STATE',
    'east | Ingress shop/web | 192.0.2.1 | healthy',
    expect.stringMatching(/^west \| Ingress shop\/web \| 192.0.2.2 \| unhealthy: .*shop\/web/),
    'west | Ingress blog/web | 192.0.2.3 | ignored: the name belongs to namespace shop',
  ]);
});

test('show lists what others have taken from a wildcard, and nothing that it would not match', async () => {
  expect(linesOf(await names('show', '*.apps.corp.example')).slice(-4)).toEqual([
    'Others have taken these names from the wildcard:',
    'NAME | KIND | OWNER | HEALTHY | UNHEALTHY | NOTE',
    'blog.apps.corp.example | hostname | blog | west | -',
    'db.apps.corp.example | hostname | (config) | - | -',
  ]);
});

test.for([
  ['site', 'site.app.fleet.internal'],
  ['web.shop', 'web.shop.svc.clusterset.local'],
  ['web.shop.svc.fleet.internal', 'web.shop.svc.clusterset.local'],
  ['web.shop.lb.fleet.internal', 'web.shop.lb.fleet.internal'],
])('%s is shown as %s', async ([asked, name]) => {
  const detail = await worker.api('GET', `/v1/shared-names/${asked}`);
  expect(detail).toMatchObject({ name, claims: [{ state: 'healthy' }, { state: 'unhealthy' }] });
});

test('a drained cluster is not healthy', async () => {
  await worker.api('POST', '/v1/clusters/east/drain');
  const { healthyClusters, claims } = await worker.api('GET', '/v1/shared-names/shop.corp.example');
  await worker.api('POST', '/v1/clusters/east/undrain');
  expect([healthyClusters, claims[0].reason]).toEqual([[], 'the cluster is drained']);
});

test.for([
  ['show ../tokens', 2, /must be a hostname/],
  ['show new.apps.corp.example', 1, /below the wildcard \*\.apps\.corp\.example/],
  ['list --cluster eats', 1, /did you mean east/],
  ['release web.shop', 1, /is not reserved/],
])('names %s is refused', async ([line, code, cause]) => {
  expect(await names(...line.split(' '))).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(cause) });
});

test('only an admin releases a name, and the next claim then answers', async () => {
  await worker.push('north', [hosts('old/web', ['pay.corp.example'], '192.0.2.4')]);
  await worker.push('north', [hosts('new/web', ['pay.corp.example'], '192.0.2.5')]);
  const env = { KUBEDOH_TOKEN: await worker.token('view') };
  expect((await worker.cli(['names', 'list', 'pay'], { env })).stdout).toMatch(/ old .* reserved until /);
  expect((await worker.cli(['names', 'release', 'pay.corp.example'], { env })).stderr).toContain('role admin');
  expect((await names('release', 'pay.corp.example')).stderr).toContain('It now belongs to namespace new.');
  expect((await worker.ask('pay.corp.example')).text).toBe('NOERROR A 192.0.2.5');
});

test('a list of many pages has each name once', async () => {
  const many = Array.from({ length: 3000 }, (_, at) => `h${at}.bulk.corp.example`);
  await worker.push('bulk', [hosts('bulk/web', many, '192.0.2.6')]);
  expect((await worker.api('GET', '/v1/shared-names')).next).not.toBeNull();
  expect((await json('list', '.bulk.')).map(({ name }) => name)).toEqual(many.toSorted());
});
