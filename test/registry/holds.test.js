import { beforeEach, expect, test } from 'vitest';
import { kindOf } from '../../src/exporter/kinds/index.ts';
import { kindTag } from '../../src/exporter/kinds/kind.ts';
import { gateway, route } from '../support/gateways.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { manyServices, service, snapshotOf } from '../support/objects.ts';
import { MINUTE, SECOND, useFreshWorld, world } from './fresh-world.js';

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
  await expect(world.push('a', fromFile())).rejects.toThrow(new RegExp(`no ${kind},.*--sources ${sources} or --force`));
  await expectPushed(fromFile({ sources: sources.split(',') }));
});

test('a file that lacks a kind which gave no hostname is not held', async () => {
  await expectPushed([all, ingress('shop/bare', {})]);
  await expectPushed({ ...snapshotOf(all), unlisted: ['IngressNetworking'] });
});
