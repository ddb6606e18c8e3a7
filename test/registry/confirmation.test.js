import { beforeEach, describe, expect, test } from 'vitest';
import { node, service } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const NEW = 'new.shop.svc.cluster.local';
const NEVER = 'never.shop.svc.cluster.local';
const OLD = [node('n', 'us', 'us-1'), web('192.0.2.1')];
const ask = (name, options, isolate = world.isolate()) => world.ask(name, options, isolate);

// KV's checkpoint lacks a service that was pushed minutes ago.
beforeEach(async () => {
  await world.configure({ federations: [{ name: 'fed', domain: 'example.com' }] });
  await world.push('a', OLD);
  await world.clock.advance(2 * MINUTE);
  world.kv.dailyQuota = 0;
  await world.push('a', [OLD, service('shop/new', { ips: ['10.96.0.2'] })]);
  await world.clock.advance(3 * MINUTE);
});

describe('with the Registry far away, a cold isolate', () => {
  test('waits for its poll, and then finds the new service', async () => {
    world.registry.roundTripMs = 550;
    expect(await ask(NEW)).toMatchObject({ text: 'NOERROR 10.96.0.2', errors: '' });
  });

  test('fails by the deadline if the data cannot come in time, and has it for the retry', async () => {
    world.registry.roundTripMs = 700;
    const isolate = world.isolate();
    expect(await ask(NEW, {}, isolate)).toMatchObject({ text: 'SERVFAIL', elapsedMs: 1700 });
    await world.clock.advance(SECOND);
    expect(await ask(NEW, {}, isolate)).toMatchObject({ text: 'NOERROR 10.96.0.2', elapsedMs: 0 });
  });

  test('denies a name once its poll has come back', async () => {
    world.registry.roundTripMs = 550;
    expect(await ask(NEVER)).toMatchObject({ text: 'NXDOMAIN', errors: '' });
  });
});

describe('while the catalog cannot be confirmed', () => {
  test.for([
    ['an address', SHARED, {}, 'NOERROR 192.0.2.1'],
    ['NODATA', SHARED, { type: 'AAAA' }, 'NOERROR'],
    ['a federation CNAME', 'x.y.fed.svc.cluster.local', {}, 'NOERROR x.y.fed.svc.us-1.example.com'],
    ['the search path', 'web', { home: 'a', namespace: 'shop' }, 'NOERROR 10.96.0.1 web.shop.svc.cluster.local'],
    ["dnscrypt-proxy's probe", 'x.test.dnscrypt', {}, 'NXDOMAIN'],
  ])('%s comes from KV, before the poll has ended', async ([, name, options, text]) => {
    world.registry.roundTripMs = 60 * SECOND;
    const reply = await ask(name, options);
    expect([reply.text, reply.errors, reply.elapsedMs < 600]).toEqual([text, expect.stringMatching(/^3 /), true]);
  });

  test.for([NEW, NEVER, 'web.shop.svc.newer.fleet.internal', 'new.shop.lb.fleet.internal', '2.0.96.10.in-addr.arpa'])(
    '%s is SERVFAIL',
    async (name) => {
      world.registry.setMode('down');
      expect(await ask(name)).toMatchObject({
        text: 'SERVFAIL',
        errors: expect.stringMatching(/^22 .*not known whether/),
      });
    },
  );

  test('an NXDOMAIN that was cached is not served again', async () => {
    expect((await ask(NEVER, {}, world.home)).text).toBe('NXDOMAIN');
    world.registry.setMode('down');
    await world.clock.advance(6 * SECOND);
    for (let tries = 0; tries < 2; tries++) expect((await ask(NEVER, {}, world.home)).text).toBe('SERVFAIL');
  });
});

test('a query ends by its deadline however slow both stores are', async () => {
  world.registry.roundTripMs = 60 * SECOND;
  world.kv.mode = 'slow';
  for (let tries = 0; tries < 20; tries++) expect((await ask(SHARED)).elapsedMs).toBeLessThanOrEqual(1800);
});
