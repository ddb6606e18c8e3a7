import { beforeAll, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { manyServices, service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure({
    federations: [{ name: 'fed', domain: 'example.com' }],
    hostZones: [{ domain: 'corp.example' }],
  });
  const annotations = { 'service.alpha.kubernetes.io/dns-label-name': 'site' };
  const web = service('shop/web', { balancer: ['192.0.2.1'], exported: true, annotations });
  const hosts = ingress(
    'shop/front',
    { 'store.corp.example': [], '*.apps.corp.example': [] },
    { balancer: ['192.0.2.2'] },
  );
  await worker.push('east', [web, hosts, service('shop/cart'), service('blog/web')]);
  await worker.push('west', [web, service('lb/db')], { domains: ['west.lan'] });
});

const get = (path, parameters) => worker.api('GET', `${path}?${new URLSearchParams(parameters)}`);

const WEB = ['east shop/web', 'west shop/web'];
const SHARED_WEB = ['web.shop.lb.fleet.internal', 'web.shop.svc.clusterset.local'];

test.for([
  ['web.shop', WEB, SHARED_WEB],
  ['shop/web', WEB, SHARED_WEB],
  ['web.shop.sv', WEB, SHARED_WEB],
  [' Web.Shop.SVC.clusterset.local. ', WEB, SHARED_WEB],
  ['web.shop.svc.fleet.internal', WEB, SHARED_WEB],
  ['web.shop.lb.fleet.internal', WEB, SHARED_WEB],
  ['web.shop.fed.svc.cluster.local', WEB, SHARED_WEB],
  ['web.shop.fed.svc.us-east1.example.com', WEB, SHARED_WEB],
  ['pod-0.east.web.shop.svc.clusterset.local', WEB, SHARED_WEB],
  ['web.shop.svc.cluster.local', ['east shop/web'], SHARED_WEB],
  ['_http._tcp.web.shop.svc.west.lan', ['west shop/web'], SHARED_WEB],
  ['web.shop.svc.west.fleet.internal', ['west shop/web'], SHARED_WEB],
  ['web.shop.lb.east.fleet.internal.', ['east shop/web'], SHARED_WEB],
  ['shop.svc.cluster.local', ['east shop/cart', 'east shop/web'], SHARED_WEB],
  ['db.lb.svc.west.lan', ['west lb/db'], []],
  ['west', ['west lb/db', 'west shop/web'], []],
  ['site.us-east1.app.fleet.internal', [], ['site.app.fleet.internal']],
  ['STORE.corp.example.', [], ['store.corp.example']],
  ['any.apps.corp.example', [], ['*.apps.corp.example']],
  ...['fleet', 'svc', 'local', 'fleet.internal', 'svc.cluster.local', 'clusterset'].map((text) => [text, [], []]),
  ...['eb.shop.svc.cluster.local', 'web/shop'].map((text) => [text, [], []]),
])('a search for "%s"', async ([search, services, shared]) => {
  const { names } = await get('/v1/names', { search });
  expect(names.map(({ cluster, namespace, service }) => `${cluster} ${namespace}/${service}`)).toEqual(services);
  expect((await get('/v1/shared-names', { search })).names.map(({ name }) => name).sort()).toEqual(shared);
});

test('a request searches 16 clusters, counts their matches, and says where to go on', async () => {
  const ids = Array.from({ length: 17 }, (_, at) => `c${at + 10}`);
  await Promise.all(ids.map((id) => worker.push(id, manyServices(3))));
  const page = async (parameters) => {
    const { names, ...rest } = await get('/v1/names', { search: 'bulk', limit: 2, ...parameters });
    return { names: names.map(({ cluster, service }) => `${cluster} ${service}`), ...rest };
  };
  expect(await page({ skip: 5 })).toEqual({
    names: ['c11 svc-2', 'c12 svc-0'],
    next: 'c12 bulk svc-0',
    matches: 48,
    unsearched: 'c26',
  });
  expect(await page({ skip: 46 })).toMatchObject({ names: ['c25 svc-1', 'c25 svc-2'], next: 'c26' });
  expect(await page({ after: 'c26', skip: 1 })).toEqual({
    names: ['c26 svc-1', 'c26 svc-2'],
    next: null,
    matches: 3,
    unsearched: null,
  });
});
