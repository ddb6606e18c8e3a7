import { beforeEach, describe, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const answer = async (name, isolate = world.isolate()) => (await world.ask(name, {}, isolate)).text;
const NEWER = 'web.shop.svc.newer.fleet.internal';

describe('a Registry that has gone back in time', () => {
  let putBack;
  beforeEach(async () => {
    await world.push('a', web('192.0.2.1'));
    await world.call('addToken', { id: 'leaked', hash: 'leaked', role: 'admin', cluster: null, expiresAt: null });
    await world.clock.advance(2 * MINUTE);
    putBack = world.registry.copy();
  });

  async function changeThenGoBack() {
    await world.call('revokeToken', { id: 'leaked' });
    await world.push('newer', web('192.0.2.2'));
    await world.clock.advance(2 * MINUTE);
    putBack();
  }
  const useLeakedToken = () =>
    world.clock.run(world.registry.call({ operation: 'listTokens', credential: { tokenHash: 'leaked' } }));

  test('notices from KV before its first call, and recovers what KV holds', async () => {
    await changeThenGoBack();
    expect((await useLeakedToken()).problem.code).toBe('unavailable');
    expect(await answer(NEWER)).toBe('NOERROR 10.96.0.1');
    await world.clock.advance(3 * MINUTE);
    expect((await useLeakedToken()).problem.code).toBe('unauthorized');
    expect(await world.ask(NEWER)).toMatchObject({ text: 'NOERROR 10.96.0.1', errors: '' });
  });

  test('writes again what it had put in KV, and deleted in the time that it has forgotten', async () => {
    // KV takes the first blobs of a checkpoint, and then no more, so its catalog never shows what happens next.
    let writesLeft = 2;
    world.kv.onPut = () => {
      if (writesLeft-- <= 0) throw new Error('KV is full');
    };
    await world.push('newer', web('192.0.2.2'));
    await world.clock.advance(MINUTE);
    const written = world.kv.keys().filter((key) => key.startsWith('blob/newer/'));
    putBack = world.registry.copy();
    await world.call('removeCluster', { cluster: 'newer' });
    await world.clock.advance(30 * MINUTE);
    expect(written.map((key) => world.kv.keys().includes(key))).toEqual([false, false]);

    putBack();
    await world.call('poll').catch(() => {});
    world.kv.onPut = () => {};
    await world.clock.advance(30 * MINUTE);
    expect(world.kv.keys()).toEqual(expect.arrayContaining(written));
  });

  test('does not overwrite KV, if KV was down when it started', async () => {
    await changeThenGoBack();
    world.kv.mode = 'down';
    world.home = world.isolate();
    for (let at = 0; at < 9; at++) await world.push('a', web(`192.0.2.1${at}`));
    world.kv.mode = 'up';
    await world.clock.advance(4 * MINUTE);
    expect([(await useLeakedToken()).problem.code, await answer(NEWER)]).toEqual(['unauthorized', 'NOERROR 10.96.0.1']);
  });

  test.for([0, 1])('notices from an isolate when KV knows no better, after %i changes of its own', async (changes) => {
    world.kv.dailyQuota = 0;
    await world.call('drainCluster', { cluster: 'a' });
    const witness = world.home;
    putBack();
    world.home = world.isolate();
    // With one change it is at the witness's version again, but with another catalog.
    if (changes) await world.configure({ sharedTTL: 33 });
    await world.clock.advance(6 * SECOND);
    await answer(SHARED, witness);
    await world.clock.advance(3 * MINUTE);
    const { errors, rrset } = await world.ask(SHARED, {}, witness);
    expect([errors, rrset[0].ttl]).toEqual(['', changes ? 33 : 10]);
  });
});

describe('shared names that were lost with the Registry', () => {
  const ONLY = 'only.shop.lb.fleet.internal';
  const objects = service('shop/only', { ips: ['10.96.0.2'], endpoints: ['10.0.0.2'], balancer: ['192.0.2.2'] });

  async function pushThenLoseShards() {
    await world.push('b', objects);
    await world.clock.advance(2 * MINUTE);
    const isLost = (key) => /^blob\/(b|_fleet)\//.test(key) && JSON.parse(world.kv.latest(key)).family === 'shared';
    for (const key of world.kv.keys().filter(isLost)) world.kv.tamper(key, null);
  }
  async function pushWithNoCheckpoint() {
    await world.clock.advance(2 * MINUTE);
    // The budget then has room for the catalog, which lists the cluster, but not for its blobs.
    await world.configure({ kvWritesPerDay: world.kv.counts.put + 2 });
    await world.push('b', objects);
    await world.clock.advance(2 * MINUTE);
  }

  test.for([pushThenLoseShards, pushWithNoCheckpoint])(
    'are SERVFAIL until they are pushed again (%#)',
    async (push) => {
      await world.push('a', web('192.0.2.1'));
      await push();
      world.registry.wipe();
      await answer(ONLY);
      await world.clock.advance(3 * MINUTE);
      expect(await world.ask(ONLY)).toMatchObject({
        text: 'SERVFAIL',
        errors: expect.stringMatching(/cluster b were lost/),
      });
      expect([await answer(SHARED), await answer('no.shop.svc.a.fleet.internal')]).toEqual([
        'NOERROR 192.0.2.1',
        'NXDOMAIN',
      ]);
      await world.push('b', objects);
      expect([await answer(ONLY), await answer(`no-${ONLY}`)]).toEqual(['NOERROR 192.0.2.2', 'NXDOMAIN']);
    },
  );
});
