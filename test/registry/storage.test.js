import { beforeEach, describe, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

describe('KV', () => {
  test('gets a checkpoint within seconds, and nothing for heartbeats', async () => {
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(2 * SECOND);
    const catalog = world.kv.latest('catalog');
    expect(JSON.parse(catalog).clusters).toMatchObject([{ checkpoints: [{ revision: 1 }] }]);
    const { put } = world.kv.counts;
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(MINUTE);
    expect([world.kv.counts.put, world.registry.document('meta').version]).toEqual([put, JSON.parse(catalog).version]);
  });

  test('is kept within its budget under churn, and still gets checkpoints late in the day', async () => {
    await world.clock.advance(12 * 60 * MINUTE);
    for (let minute = 0; minute < 1439; minute++) {
      await world.push('a', web(`192.0.${minute >> 8}.${minute & 255}`));
      await world.clock.advance(MINUTE - 40);
    }
    expect(world.kv.counts.put).toBeLessThanOrEqual(800);
    expect((await show('a')).checkpointRevision).toBeGreaterThan(1420);
  });

  test('may be down while pushes and answers go on', async () => {
    await world.push('a', web('192.0.2.1'));
    world.kv.mode = 'down';
    await world.clock.advance(5 * MINUTE);
    await world.push('a', web('192.0.2.2'));
    expect(await world.ask(SHARED, {}, world.isolate())).toMatchObject({ text: 'NOERROR 192.0.2.2', errors: '' });
  });

  test('answers from the checkpoint for a shard that only the Registry had, but never with NXDOMAIN', async () => {
    await world.push('a', web('192.0.2.1'));
    await world.clock.advance(2 * MINUTE);
    await world.push('a', [web('192.0.2.2'), service('shop/new', { ips: ['10.96.0.2'] })]);
    world.registry.setMode('down');
    expect(await world.ask(SHARED)).toMatchObject({
      text: 'NOERROR 192.0.2.1',
      errors: expect.stringMatching(/^3 answered from the last checkpoint/),
    });
    expect((await world.ask('new.shop.svc.cluster.local')).text).toBe('SERVFAIL');
  });
});

describe('a lost Registry', () => {
  const label = (path, balancer) =>
    service(path, {
      ips: ['10.96.0.1'],
      endpoints: ['10.0.0.1'],
      balancer: [balancer],
      annotations: { 'service.alpha.kubernetes.io/dns-label-name': 'site' },
    });
  beforeEach(async () => {
    await world.configure({ sharedTTL: 33 });
    await world.push('z', label('first/web', '192.0.2.1'));
    await world.push('a', label('second/web', '192.0.2.2'));
    await world.clock.advance(2 * SECOND);
  });

  async function loseRegistry() {
    world.registry.wipe();
    await expect(world.call('listClusters')).rejects.toThrow(/recovering what KV holds/);
    await world.clock.advance(3 * MINUTE);
  }

  test('adopts the config, the clusters and who owns a label, even right after a checkpoint', async () => {
    await world.clock.advance(MINUTE);
    await world.push('a', label('second/web', '192.0.2.3'));
    await world.clock.advance(2 * SECOND);
    await loseRegistry();
    world.kv.mode = 'down';
    expect(await world.ask('site.app.fleet.internal', {}, world.isolate())).toMatchObject({
      text: 'NOERROR 192.0.2.1',
      rrset: [{ ttl: 33 }],
    });
    const { revision, warnings } = await show('a');
    expect(revision).toBe(2);
    expect(warnings).toContainEqual({
      object: 'Service second/web',
      message: expect.stringMatching(/namespace first/),
    });
  });

  test('fails the names of a shard that KV lost too, until the next push', async () => {
    await world.clock.advance(MINUTE);
    for (const [owner, family] of [
      ['z', 'services'],
      ['_fleet', 'shared'],
    ]) {
      const key = world.kv
        .keys()
        .find((each) => each.includes(`/${owner}/`) && JSON.parse(world.kv.latest(each)).family === family);
      world.kv.tamper(key, null);
    }
    await loseRegistry();
    expect((await world.ask('web.first.svc.z.fleet.internal')).text).toBe('SERVFAIL');
    expect((await world.ask('web.second.lb.fleet.internal')).text).toBe('NOERROR 192.0.2.2');
    expect((await world.ask('web.first.lb.fleet.internal')).text).toBe('NOERROR 192.0.2.1');
    expect(await world.push('z', label('first/web', '192.0.2.1'))).toMatchObject({ changed: true, shardsSent: 1 });
    expect((await world.ask('web.first.svc.z.fleet.internal')).text).toBe('NOERROR 10.96.0.1');
  });

  test('writes nothing while KV cannot be read', async () => {
    world.kv.mode = 'down';
    world.registry.wipe();
    await expect(world.push('b', web('192.0.2.1'))).rejects.toThrow(/cannot start until it has read KV/);
  });
});

describe('a recovery', () => {
  async function loseRegistry() {
    await world.clock.advance(2 * MINUTE);
    world.registry.wipe();
    await world.ask(SHARED, {}, world.isolate());
  }

  test('that keeps failing is tried ever more seldom, and ends once KV is back', async () => {
    await world.push('a', [web('192.0.2.1')]);
    await loseRegistry();
    world.kv.mode = 'down';
    const before = world.registry.rowsWritten;
    await world.clock.advance(60 * MINUTE);
    expect(world.registry.rowsWritten - before).toBeLessThan(100);
    world.kv.mode = 'up';
    await world.clock.advance(6 * MINUTE);
    expect(world.registry.document('cluster', 'a')).toMatchObject({ revision: 1 });
  });

  test('keeps a catalog of over 2 MB in no row of that size', async () => {
    await world.push('a', [web('192.0.2.1')]);
    const jwks = { keys: Array(4).fill({ kty: 'RSA', e: 'AQAB', n: 'n'.repeat(8000) }) };
    for (let at = 0; at < 80; at++)
      await world.call('setIdentity', { cluster: `c${at}`, issuer: 'https://a.example', subject: 's', uid: 'u', jwks });
    await loseRegistry();
    let largest = 0;
    world.registry.onTransaction = () => {
      largest = Math.max(largest, world.registry.sql('SELECT max(length(json)) AS size FROM documents')[0].size);
    };
    await world.clock.advance(3 * MINUTE);
    expect(await world.call('listIdentities')).toHaveLength(80);
    expect([largest > 100_000, largest < 1_000_000]).toEqual([true, true]);
  });
});

test('a cluster that has churned through its quota loses old shards, and not its next push', async () => {
  const push = (at) => world.push('a', [web(`192.0.2.${at}`)]);
  for (let at = 1; at <= 5; at++) await push(at);
  // This stands for a gibibyte of churn, in the shards of the first revision.
  const first =
    "SELECT key FROM blob_rows WHERE key LIKE 'blob/a/%' AND summary LIKE '%shared%' ORDER BY keep_until LIMIT 1";
  world.registry.sql(`UPDATE blob_rows SET size = ? WHERE key = (${first})`, 2 ** 30);
  for (let at = 6; at <= 100; at++) await push(at);
  expect(world.registry.sql('SELECT total(size) AS bytes FROM blob_rows')[0].bytes).toBeLessThan(2 ** 30);
  expect((await world.ask(SHARED)).text).toBe('NOERROR 192.0.2.100');
});
