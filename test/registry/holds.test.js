import { beforeEach, expect, test } from 'vitest';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { kindTag } from '../../src/exporter/kinds/kind.ts';
import { gateway, route } from '../support/gateways.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { manyServices, service, snapshotOf } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const all = manyServices(100);
const neighbours = [service('shop/web'), service('shop/db')];
const expectHeld = (objects) => expect(world.push('a', objects)).rejects.toMatchObject({ code: 'held' });
const expectPushed = (objects) => expect(world.push('a', objects)).resolves.toMatchObject({ changed: true });

beforeEach(() => world.push('a', all));

test.for([
  ['a total wipe', []],
  ['the other half', all.slice(51)],
])('a held drop of just over half does not confirm %s, which waits its own minute', async ([, objects]) => {
  await expectHeld(all.slice(0, 49));
  await world.clock.advance(MINUTE);
  await expectHeld(objects);
  await world.clock.advance(59 * SECOND);
  await expectHeld(objects);
  await world.clock.advance(SECOND);
  await expectPushed(objects);
});

test('a cluster that keeps churning gets through, even if the Registry restarts', async () => {
  const churned = (step) => [all.slice(step, 40), service(`bulk/new-${step}`)];
  for (let step = 0; step < 4; step++) {
    await expectHeld(churned(step));
    await world.clock.advance(15 * SECOND);
    world.registry.restart();
  }
  await expectPushed(churned(4));
});

test('a listing that lost one large namespace is held, whatever else changed', async () => {
  await world.push('a', [all, neighbours]);
  await expectHeld([neighbours, service('shop/new')]);
});

test('a file without EndpointSlices is confirmed by a push a minute later', async () => {
  const [pg, slice] = service('shop/pg', { endpoints: ['10.244.0.5'] });
  await expectPushed([all, pg, slice]);
  const fromFile = { ...snapshotOf([all, pg]), unlisted: ['EndpointSliceDiscovery'] };
  await expectHeld(fromFile);
  await world.clock.advance(59 * SECOND);
  await expectHeld(fromFile);
  await world.clock.advance(SECOND);
  await expectPushed(fromFile);
});

const ingresses = Array.from({ length: 20 }, (_, at) => ingress(`shop/in-${at}`, { [`host-${at}.test`]: [] }));

test('a drop of most hostnames is held for a minute, though every service stays', async () => {
  await expectPushed([all, ingresses]);
  await expect(world.push('a', [all, ingresses.slice(11)])).rejects.toThrow('drops 11 of 20 hostnames');
  await world.clock.advance(MINUTE);
  await expectPushed([all, ingresses.slice(11)]);
});

test('hostnames are not held when they lose their addresses, their pods or their source', async () => {
  const endpoints = Array.from({ length: 50 }, (_, at) => `pg-${at}@10.1.0.${at}`);
  const [pg, slice] = service('shop/pg', { endpoints, annotations: hostAnnotations({ hostname: 'pg.test' }) });
  await expectPushed([all, ingresses, pg, slice]);
  await expectPushed([all, ingresses.map((each) => ({ ...each, status: {} })), pg]);
  await expectPushed(snapshotOf([all, ingresses], { sources: ['service'] }));
});

const CLAIMANTS = [
  ingress('shop/web', { 'a.test': [] }),
  dnsEndpoint('shop/db', [['db.test', 'A', ['192.0.2.2']]]),
  gateway('infra/edge'),
  route('shop/api', ['api.test']),
];

test.for([
  ['Ingress', 'service,dnsendpoint,gateway'],
  ['DNSEndpoint', 'service,ingress,gateway'],
  ['Gateway', 'service,ingress,dnsendpoint'],
  ['HTTPRoute', 'service,ingress,dnsendpoint'],
])('a file with no %s is held, however long, until the sources are %s', async ([kind, sources]) => {
  await expectPushed([all, CLAIMANTS]);
  const missing = CLAIMANTS.find((object) => object.kind === kind);
  const rest = [all, CLAIMANTS.filter((object) => object !== missing)];
  const fromFile = (settings) => ({ ...snapshotOf(rest, settings), unlisted: [kindTag(kindOf(missing))] });
  await expectHeld(fromFile());
  await world.clock.advance(2 * MINUTE);
  await expect(world.push('a', fromFile())).rejects.toThrow(
    new RegExp(`no ${kind},.*--sources ${sources},istio,traefik,openshift or --force`),
  );
  await expectPushed(fromFile({ sources: sources.split(',') }));
});

test('a file that lacks a kind which gave no hostname is not held', async () => {
  await expectPushed([all, ingress('shop/bare', {})]);
  await expectPushed({ ...snapshotOf(all), unlisted: ['IngressNetworking'] });
});

const text = async (name, options) => (await world.ask(name, options)).text;
const previews = (address) =>
  Array.from({ length: 30 }, (_, at) =>
    ingress(`preview/p${at}`, { [`p${at}.corp.example`]: [] }, { balancer: [address] }),
  );

test("a held deletion keeps only its own names, as unhealthy, and a neighbour's failure takes effect at once", async () => {
  await world.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
  const own = ingress('shop/own', { 'own.corp.example': [] });
  await world.push('a', [all, web('192.0.2.1'), own, previews('192.0.2.11')]);
  await world.push('b', [web('192.0.2.2'), previews('192.0.2.12').slice(0, 1)]);
  const failed = web('192.0.2.1', { endpoints: ['!10.0.0.1'] });
  await expectHeld([all, failed, own]);
  expect(await text(SHARED)).toBe('NOERROR 192.0.2.2');
  expect([await text('p0.corp.example'), await text('p1.corp.example')]).toEqual([
    'NOERROR 192.0.2.12',
    'NOERROR 192.0.2.11',
  ]);
  const { claims } = await world.call('showSharedName', { name: 'p1.corp.example' });
  expect(claims).toMatchObject([{ state: 'unhealthy', reason: expect.stringContaining('has been deleted') }]);

  // The neighbour's own deletion does not wait either, and does not put off the end of the hold.
  await world.clock.advance(30 * SECOND);
  await expectHeld([all, failed]);
  expect([await text('own.corp.example'), await text('p1.corp.example')]).toEqual(['NXDOMAIN', 'NOERROR 192.0.2.11']);
  await world.clock.advance(30 * SECOND);
  await expectPushed([all, failed]);
  expect(await text('p1.corp.example')).toBe('NXDOMAIN');
});

test('held services keep all of their names, through a lost Registry, and are healthy again when they come back', async () => {
  const many = manyServices(1500);
  const labelled = web('192.0.2.1', { annotations: { 'service.alpha.kubernetes.io/dns-label-name': 'store' } });
  await world.push('a', [many, labelled]);
  const answers = async () => [
    await text('svc-1499.bulk.svc.a.fleet.internal'),
    await text('shop.svc.a.fleet.internal'),
    await text('1.0.96.10.in-addr.arpa', { type: 'PTR', home: 'a' }),
    await text('store.app.fleet.internal'),
    await text(SHARED),
  ];
  const before = await answers();
  expect(before.every((answer) => answer.startsWith('NOERROR'))).toBe(true);
  const healthy = async () => (await world.call('showSharedName', { name: SHARED })).healthyClusters;

  await expectHeld([many.slice(0, 100), service('new/one', { ips: ['10.96.0.77'] })]);
  await world.clock.advance(2 * MINUTE);
  world.registry.wipe();
  await text(SHARED);
  await world.clock.advance(3 * MINUTE);
  expect([await answers(), await healthy()]).toEqual([before, []]);
  expect(await text('one.new.svc.a.fleet.internal')).toBe('NOERROR 10.96.0.77');
  await expectPushed([many, labelled]);
  expect([await answers(), await healthy()]).toEqual([before, ['a']]);
});

test('a push that is held whole does not keep its cluster from going stale', async () => {
  await world.push('a', [all, CLAIMANTS], { intervalMs: 10 * SECOND });
  const fromFile = { ...snapshotOf(all), unlisted: ['IngressNetworking'] };
  for (let pushes = 0; pushes < 4; pushes++) {
    await world.clock.advance(10 * SECOND);
    await expectHeld(fromFile);
  }
  expect((await show('a')).state).toBe('stale');
});
