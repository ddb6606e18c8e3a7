import { beforeEach, describe, expect, test } from 'vitest';
import { manyServices, namespace } from '../support/objects.ts';
import { MINUTE, SECOND, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

describe('a mass deletion', () => {
  beforeEach(() => world.push('a', manyServices(20)));

  test('is held until one comes 60 s later, and counts as contact', async () => {
    const { lastContact } = await show('a');
    await expect(world.push('a', manyServices(9))).rejects.toThrow(/drops 11 of 20 services.*60 s.*--force/);
    expect((await show('a')).lastContact > lastContact).toBe(true);
    await world.clock.advance(59 * SECOND);
    await expect(world.push('a', manyServices(8))).rejects.toMatchObject({ code: 'held' });
    await world.clock.advance(SECOND);
    expect(await world.push('a', manyServices(7))).toMatchObject({ revision: 4 });
  });

  test('waits afresh after a healthy report', async () => {
    await expect(world.push('a', manyServices(1))).rejects.toMatchObject({ code: 'held' });
    await world.push('a', manyServices(20));
    await world.clock.advance(2 * MINUTE);
    await expect(world.push('a', manyServices(1))).rejects.toMatchObject({ code: 'held' });
  });

  test('counts names, not the total', () =>
    expect(world.push('a', manyServices(20, 'other'))).rejects.toMatchObject({ code: 'held' }));
  test('passes with force', () =>
    expect(world.push('a', manyServices(1), { force: true })).resolves.toMatchObject({ revision: 2 }));
  test('is not half, nor of fewer than 20', async () => {
    await world.push('a', manyServices(10));
    expect(await world.push('a', manyServices(1))).toMatchObject({ revision: 3 });
  });
});

test('another cluster with the same id is refused until adopt, and then the old one is', async () => {
  const cluster = (uid, count) => [namespace('kube-system', uid), manyServices(count)];
  await world.push('a', cluster('old', 30));
  await expect(world.push('a', cluster('new', 30))).rejects.toThrow(/kubedoh clusters adopt a/);
  await world.call('adoptCluster', { cluster: 'a' });
  await world.push('a', cluster('old', 31));
  expect(await world.push('a', cluster('new', 1))).toMatchObject({ revision: 3 });
  await expect(world.push('a', cluster('old', 30))).rejects.toMatchObject({ code: 'other-cluster' });
});

test('a lease excludes other watchers until it is released or two intervals pass', async () => {
  const watcher = (holder) => world.home.pusher('a', { holder, intervalMs: 15 * SECOND });
  const take = (holder) => world.clock.run(watcher(holder).takeLease(null));
  await take('one');
  await world.clock.advance(29 * SECOND);
  await expect(world.push('a', web('192.0.2.1'), { holder: 'two' })).rejects.toMatchObject({ code: 'lease-held' });
  await world.clock.advance(SECOND);
  await take('two');
  await world.clock.run(watcher('one').releaseLease());
  await expect(take('one')).rejects.toMatchObject({ code: 'lease-held' });
  await world.clock.run(watcher('two').releaseLease());
  expect(await take('one')).toMatchObject({ revision: 0 });
});

test('a lease can be claimed after 17 s of silence, however long its interval', async () => {
  const watcher = (holder) => world.home.pusher('a', { holder, intervalMs: 3600 * SECOND });
  const take = (holder, request) => world.clock.run(watcher(holder).takeLease(null, request));
  await take('one');
  await world.clock.advance(16 * SECOND);
  await expect(take('two', { claim: true })).rejects.toMatchObject({ code: 'lease-held' });
  await world.clock.advance(SECOND);
  await expect(take('two')).rejects.toMatchObject({ code: 'lease-held' });
  await take('two', { claim: true });
  await expect(take('one', { claim: true })).rejects.toMatchObject({ code: 'lease-held' });
});

test('the Registry itself checks the token of a write', async () => {
  const drain = (credential) =>
    world.clock.run(world.registry.call({ operation: 'undrainCluster', input: { cluster: 'a' }, credential }));
  await world.call('addToken', { id: 'v', hash: 'viewer', role: 'view', cluster: null, expiresAt: null });
  const credentials = [
    undefined,
    { tokenHash: 'revoked' },
    { cluster: 'a', issuer: 'x', subject: 'y' },
    { tokenHash: 'viewer' },
  ];
  const statuses = [];
  for (const credential of credentials) statuses.push((await drain(credential)).problem.status);
  expect(statuses).toEqual([401, 401, 401, 403]);
});
