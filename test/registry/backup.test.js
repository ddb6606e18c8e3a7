import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { backupPage, PAGE_BYTES, restoreRecords as uploadSchema } from '../../src/api/backup.ts';
import { backupLines, backupRecords, downloadRecords, restoreRecords } from '../../src/cli/backup.ts';
import { INDEX_FAMILIES } from '../../src/fleet/index-families.ts';
import { IndexReader } from '../../src/registry/index/directory.ts';
import { State } from '../../src/registry/store/state.ts';
import { World } from '../simulation/world.ts';
import { ingress, randomClaimants } from '../support/hostnames.ts';
import { manyServices, service, snapshotOf } from '../support/objects.ts';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const HOST = 'shop.corp.example';
const ZONES = { hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] };
const claim = (path, address, created) => ingress(path, { [HOST]: [] }, { balancer: [address], created });
const staticWeb = (balancer) => web(balancer, { annotations: { 'service.alpha.kubernetes.io/static-ip': 'true' } });
const token = (id) => ({
  id,
  hash: `hash-${id}`,
  role: 'query',
  cluster: null,
  name: null,
  createdAt: 1,
  expiresAt: null,
});

/** An empty deployment at the same time as the first. */
async function anotherWorld() {
  const other = new World(2);
  await other.clock.advance(Math.max(0, world.clock.now() - other.clock.now()));
  onTestFinished(() => {
    other.registry.close();
    expect(other.registry.crashes).toEqual([]);
  });
  return other;
}

/** Takes the CLI's requests to the Registry, as the routes do. */
function clientOf(target, beforeRequest = () => {}) {
  return {
    async call(operation, input) {
      await beforeRequest(operation);
      const result = await target.call(
        operation,
        input?.records ? { ...input, ...uploadSchema.parse({ records: input.records }) } : input,
      );
      return ['beginBackup', 'readBackup'].includes(operation) ? backupPage.parse(result) : result;
    },
  };
}

const backUp = async (source, hook) =>
  (await Array.fromAsync(backupLines(downloadRecords(clientOf(source, hook))))).join('');
const recordsIn = (text) => backupRecords([Buffer.from(text)], 'the file');
const restore = (target, text, { force = false, hook } = {}) =>
  restoreRecords(clientOf(target, hook), recordsIn(text), { force });
const answer = async (target, name, isolate) => (await target.ask(name, {}, isolate)).text;

/** Every row of the fleet index, and every conflict. A reservation answers nothing, so only its place is compared. */
function indexOf({ clock, registry }) {
  const index = new IndexReader(new State({ clock, sql: registry.sql }));
  const essence = (row) => (row.reservedUntil ? [row.cluster, row.object, row.claim, row.reservedUntil] : row);
  const entries = INDEX_FAMILIES.flatMap((family) =>
    index
      .buckets(family)
      .flatMap((bucket) => [...index.rowsIn(bucket)])
      .map(([key, rows]) => [`${family.name}/${key}`, rows.map(essence)]),
  );
  return { ...Object.fromEntries(entries), conflicts: registry.sql('SELECT * FROM conflicts') };
}

test.for([1, 2, 3, 4, 5])('the rebuilt index is the one that history %i of claims left behind', async (seed) => {
  await world.configure(ZONES);
  for (let step = 0; step < 8; step++) {
    const objects = randomClaimants(seed * 100 + step, world.random.pick(['shop', 'rival', 'third']));
    await world.push(world.random.pick(['a', 'b', 'c']), objects, { force: true });
  }
  const target = await anotherWorld();
  await restore(target, await backUp(world));
  expect(Object.keys(indexOf(world)).filter((key) => key.startsWith('hostnames/'))).not.toEqual([]);
  expect(indexOf(target)).toEqual(indexOf(world));
});

test('an index that is built in several slices has every name', async () => {
  const services = (at) =>
    [0, 1, 2].map((each) => service(`shop/s-${at}-${each}`, { ips: ['10.96.0.9'], exported: true }));
  for (let at = 0; at < 66; at++) await world.push(`c${at}`, [web(`192.0.2.${at}`), services(at)]);
  const target = await anotherWorld();
  const steps = [];
  await restore(target, await backUp(world), { hook: (step) => steps.push(step) });
  expect(steps.filter((step) => step === 'finishRestore').length).toBeGreaterThan(INDEX_FAMILIES.length + 1);
  expect(indexOf(target)).toEqual(indexOf(world));
});

test('a reservation and a retained address come back, and end when they would have', async () => {
  await world.configure(ZONES);
  await world.push('a', [claim('shop/web', '192.0.2.1', 2025), staticWeb('192.0.2.7')]);
  await world.push('a', [claim('rival/web', '192.0.2.2', 2015), staticWeb([])]);
  await world.clock.advance(30 * MINUTE);
  const target = await anotherWorld();
  await restore(target, await backUp(world));
  expect(await answer(target, SHARED)).toBe('NOERROR 192.0.2.7');
  expect(await answer(target, HOST)).toBe(await answer(world, HOST));
  expect(await answer(target, HOST)).not.toContain('192.0.2.2');
  await target.clock.advance(31 * MINUTE);
  expect(await answer(target, SHARED)).not.toContain('192.0.2.7');
  expect(await answer(target, HOST)).toBe('NOERROR 192.0.2.2');
});

test('a slow backup and a slow restore hold one instant, while pushes and collection go on', async () => {
  await world.push('a', [web('192.0.2.1'), manyServices(3000)]);
  let pushes = 0;
  const text = await backUp(world, async (step) => {
    if (step === 'beginBackup') return;
    await world.push('a', [web(`192.0.2.${100 + pushes}`), manyServices(3, `v${pushes++}`)], { force: true });
    await world.clock.advance(4 * MINUTE);
  });
  expect(text.length).toBeGreaterThan(2 * PAGE_BYTES);
  expect(text).not.toContain('192.0.2.100');

  const target = await anotherWorld();
  await restore(target, text, { hook: () => target.clock.advance(4 * MINUTE) });
  expect(await answer(target, SHARED)).toBe('NOERROR 192.0.2.1');
  expect(await answer(target, 'svc-1999.bulk.svc.cluster.local')).toBe('NOERROR 10.97.7.207');
  await world.clock.advance(30 * MINUTE);
  expect(world.registry.blobKeys().filter((key) => world.registry.blobText(key).includes('svc-1999'))).toEqual([]);
});

test('a restore that stops at any request changes nothing, and what it uploaded goes', async () => {
  await world.push('a', [web('192.0.2.1')]);
  const text = await backUp(world);
  await world.push('a', [web('192.0.2.2')]);
  await world.clock.advance(30 * MINUTE);
  const stored = () => [
    world.registry.blobKeys(),
    ...['staged', 'events'].map((table) => world.registry.sql(`SELECT * FROM ${table}`)),
  ];
  const before = stored();
  const requests = 3 + INDEX_FAMILIES.length;
  for (let allowed = 0; allowed < requests; allowed++) {
    let left = allowed;
    const hook = () => left-- === 0 && Promise.reject(new Error('killed'));
    await expect(restore(world, text, { force: true, hook })).rejects.toThrow('killed');
    expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.2');
  }
  await world.clock.advance(30 * MINUTE);
  expect(stored()).toEqual(before);
});

test('a file that is cut anywhere, altered, or of another format is refused', async () => {
  await world.push('a', [web('192.0.2.1')]);
  const text = await backUp(world);
  const read = (changed) => Array.fromAsync(recordsIn(changed));
  for (let length = 30; length < text.length - 1; length += 7) {
    await expect(read(text.slice(0, length))).rejects.toThrow('is cut off');
  }
  await expect(read(text.replace(/.*\n$/, ''))).rejects.toThrow('is cut off');
  await expect(read(text.replace('"drained":false', '"drained":true'))).rejects.toThrow('its checksum');
  await expect(read(text.replace('"format":2', '"format":3'))).rejects.toThrow('has format 3');
  await expect(read(text + text)).rejects.toThrow('goes on after its end');
  await expect(read('kind: List\n')).rejects.toThrow('is not a backup');
  await expect(read('')).rejects.toThrow('is empty');
});

test.for(['fleet', 'config', 'manifest', 'shard'])('the Registry refuses an upload with no %s record', async (type) => {
  await world.push('a', [web('192.0.2.1')]);
  const records = (await Array.fromAsync(downloadRecords(clientOf(world)))).filter((record) => record.type !== type);
  const target = await anotherWorld();
  await expect(restoreRecords(clientOf(target), records, { force: false })).rejects.toThrow('nothing was changed');
  expect(await target.call('listClusters')).toEqual([]);
});

test('a cluster that pushes during the upload makes --force necessary', async () => {
  const text = await backUp(world);
  const hook = (step) => step === 'finishRestore' && world.push('a', [web('192.0.2.1')]);
  await expect(restore(world, text, { hook })).rejects.toThrow('--force');
});

test('a forced restore raises the epoch, keeps a silent cluster stale, reaches KV, and lets exporters carry on', async () => {
  await world.push('a', [web('192.0.2.1')], { intervalMs: MINUTE });
  const text = await backUp(world);
  await world.push('a', [web('192.0.2.2')], { intervalMs: MINUTE });
  await world.push('b', [web('192.0.2.3')]);
  const pusher = world.home.pusher('a');
  const oldHead = await world.clock.run(pusher.head());
  await world.clock.advance(60 * MINUTE);
  const { epoch } = world.registry.document('meta');

  const outcome = await restore(world, text, { force: true });
  expect(outcome).toMatchObject({ clusters: ['a'], clustersRemoved: ['b'] });
  expect(await world.call('finishRestore', { id: world.registry.document('restore').id })).toEqual({ outcome });
  expect(world.registry.document('meta').epoch).toBeGreaterThan(epoch);
  expect(await world.call('listClusters')).toMatchObject([{ id: 'a', state: 'stale' }]);
  await world.clock.advance(190 * SECOND);
  world.registry.setMode('down');
  expect(await answer(world, SHARED, world.isolate())).toBe('NOERROR 192.0.2.1');
  world.registry.setMode('up');
  for (const address of ['192.0.2.2', '192.0.2.4']) {
    await expect(world.clock.run(pusher.push(snapshotOf([web(address)]), oldHead))).rejects.toMatchObject({
      code: 'conflict',
    });
  }
  await world.push('a', [web('192.0.2.4')]);
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.4');
});

test('identities come back, even of a cluster that has not pushed, and each change to them is listed', async () => {
  const identity = (cluster, uid = cluster) => ({
    cluster,
    issuer: `https://${cluster}.example`,
    subject: 'system:serviceaccount:kubedoh:exporter',
    jwksUri: `https://${cluster}.example/keys`,
    uid,
  });
  for (const cluster of ['same', 'left']) await world.call('setIdentity', identity(cluster));
  const text = await backUp(world);
  await world.call('removeCluster', { cluster: 'left' });
  await world.call('setIdentity', identity('later'));
  expect(await restore(world, text)).toMatchObject({ identitiesBroughtBack: ['left'], identitiesRemoved: ['later'] });
  expect(await world.call('listIdentities')).toMatchObject([identity('same'), identity('left')]);
});

test('a revocation outlives its event, and moves with the fleet', async () => {
  await world.call('addToken', token('leaked'));
  const older = await backUp(world);
  await world.call('revokeToken', { id: 'leaked' });
  await world.clock.advance(40 * 24 * 60 * MINUTE);
  const moved = await anotherWorld();
  await restore(moved, await backUp(world));
  for (const target of [world, moved]) {
    expect(await restore(target, older)).toMatchObject({
      tokensBroughtBack: [],
      tokensStillRevoked: [{ id: 'leaked' }],
    });
    expect(await target.call('listTokens')).toEqual([]);
  }
});

test('a restore keeps the events since the backup, and repeats none', async () => {
  await world.push(
    'a',
    manyServices(50)
      .flat()
      .map((each) => ({ ...each, metadata: { ...each.metadata, annotations: { 'kubedoh/export': 'true' } } })),
  );
  const text = await backUp(world);
  await world.call('addToken', token('later'));
  const eventsOf = async (target) => (await target.call('listEvents', { limit: 1000 })).events;
  const before = await eventsOf(world);
  expect(before.length).toBeGreaterThan(50);
  const target = await anotherWorld();
  await restore(target, text);
  expect((await eventsOf(target)).slice(0, -1)).toEqual(before.slice(0, -1));
  await restore(world, text, { force: true });
  expect(await eventsOf(world)).toEqual([...before, expect.objectContaining({ type: 'backup.restored' })]);
});

test('the kept backup of format 1 opens', async () => {
  const text = readFileSync(new URL('../fixtures/backups/format-1.backup', import.meta.url), 'utf8');
  const outcome = await restore(world, text);
  expect(outcome).toMatchObject({ clusters: ['east', 'west'], identitiesBroughtBack: ['north'] });
  expect(outcome.tokensBroughtBack.map(({ role }) => role)).toEqual(['query', 'view', 'push']);
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.1');
  expect(await answer(world, HOST)).toBe('NOERROR 192.0.2.11');
  expect(await world.call('listConfigRevisions')).toHaveLength(2);
});

async function loseRegistry() {
  await world.clock.advance(2 * MINUTE);
  world.registry.wipe();
  await answer(world, SHARED, world.isolate());
  await world.clock.advance(3 * MINUTE);
}

test('a revocation outlasts a recovery from KV, and then a restore', async () => {
  await world.call('addToken', token('leaked'));
  const text = await backUp(world);
  await world.call('revokeToken', { id: 'leaked' });
  await loseRegistry();
  expect(await restore(world, text)).toMatchObject({ tokensBroughtBack: [], tokensStillRevoked: [{ id: 'leaked' }] });
});

test('a restore keeps live drains, and does not bring back one that has been ended', async () => {
  for (const cluster of ['a', 'b', 'c']) await world.push(cluster, [web('192.0.2.1')]);
  await world.call('drainCluster', { cluster: 'b' });
  await world.call('drainName', { cluster: 'c', name: 'web.shop' });
  await world.clock.advance(SECOND);
  const text = await backUp(world);
  await world.call('drainCluster', { cluster: 'a', reason: 'live' });
  await world.call('drainName', { cluster: 'b', name: 'web.shop' });
  await world.call('undrainCluster', { cluster: 'b' });
  await world.call('undrainName', { cluster: 'c', name: 'web.shop' });
  await restore(world, text, { force: true });
  const drains = async (cluster) => {
    const { drain, drainedNames } = await world.call('showCluster', { cluster });
    return [drain?.reason, drainedNames.map(({ name }) => name), drain !== null];
  };
  expect([await drains('a'), await drains('b'), await drains('c')]).toEqual([
    ['live', [], true],
    [undefined, ['web.shop'], false],
    [undefined, [], false],
  ]);
});

test('a held deletion is in a backup, and comes back', async () => {
  await world.push('a', manyServices(30));
  await expect(world.push('a', [])).rejects.toMatchObject({ code: 'held' });
  const target = await anotherWorld();
  await restore(target, await backUp(world));
  expect(await answer(target, 'svc-7.bulk.svc.a.fleet.internal')).toBe('NOERROR 10.97.0.7');
});

test('a cluster that a restore removes has its drains again when it next pushes, but not after clusters remove', async () => {
  await world.push('a', [web('192.0.2.1')]);
  const text = await backUp(world);
  await world.push('b', [web('192.0.2.2')]);
  await world.call('drainName', { cluster: 'b', name: 'web.shop' });
  await restore(world, text, { force: true });
  await world.push('b', [web('192.0.2.2')]);
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.1');
  await world.call('removeCluster', { cluster: 'b' });
  await world.push('b', [web('192.0.2.2')]);
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.1 192.0.2.2');
});

test('a removed cluster that a restore brings back is stale until it reports, and keeps its last drain', async () => {
  await world.push('a', [web('192.0.2.1')]);
  await world.push('b', [web('192.0.2.2')]);
  const text = await backUp(world);
  await world.call('drainCluster', { cluster: 'b' });
  await world.call('removeCluster', { cluster: 'b' });
  await restore(world, text, { force: true });
  expect(await world.call('showCluster', { cluster: 'b' })).toMatchObject({ stale: true, drained: true });
  await world.call('undrainCluster', { cluster: 'b' });
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.1');
  await world.push('b', [web('192.0.2.2')]);
  expect(await answer(world, SHARED)).toBe('NOERROR 192.0.2.1 192.0.2.2');
});
