import { expect, test } from 'vitest';
import { MIGRATIONS, migrate } from '../../src/registry/store/migrations.ts';
import { snapshotOf } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';
import { MINUTE, SECOND, SHARED, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const withEndpoint = (at) => web('192.0.2.1', { exported: true, endpoints: [`10.0.${at >> 8}.${at & 255}`] });
const counted = async () => (await world.call('metrics')).rowsWrittenToday;

/** Pushes a new endpoint every five seconds, so that the Registry stays awake. */
async function churn(from, to) {
  for (let at = from; at < to; at++) {
    await world.push('a', withEndpoint(at));
    await world.clock.advance(5 * SECOND);
  }
}

test('under steady change a push costs at most 10 rows, and its spare rows go when the change ends', async () => {
  await world.configure({ kvWritesPerDay: 100 });
  await churn(0, 160);
  const before = world.registry.rowsWritten;
  await churn(160, 210);
  expect((world.registry.rowsWritten - before) / 50).toBeLessThanOrEqual(10);

  await world.configure({ kvWritesPerDay: 10_000 });
  await world.clock.advance(30 * MINUTE);
  expect(world.registry.blobKeys()).toEqual(
    world.kv
      .keys()
      .filter((key) => key !== 'catalog')
      .sort(),
  );
});

test('a commit cannot name a shard whose row is about to be overwritten', async () => {
  await world.configure({ kvWritesPerDay: 0 });
  await churn(0, 2);
  await world.clock.advance(9 * MINUTE);
  await churn(2, 6);
  world.registry.evictAfterMs = Infinity;
  await world.clock.advance(4 * MINUTE);
  const { revision } = await world.call('head', { cluster: 'a' });
  const { blob, shards } = snapshotOf(withEndpoint(0));
  const head = { revision, manifest: null, shards: shards.map(({ hash }) => hash) };
  const lacking = () => shards.filter(({ hash }) => !world.registry.blobText(`blob/a/${hash}`));
  expect(lacking()).toEqual([]);
  const { shardsSent } = await world.clock.run(world.home.pusher('a').push({ blob, shards }, head));
  expect(shardsSent).toBeGreaterThan(0);
  expect(lacking()).toEqual([]);
});

test('a push that only moves pods writes nothing of the fleet index', async () => {
  await world.push('a', withEndpoint(1));
  await world.clock.advance(MINUTE);
  const index = () => world.registry.sql("SELECT * FROM blob_rows WHERE key LIKE 'blob/_fleet/%'");
  const before = index();
  await world.push('a', withEndpoint(2));
  expect(index()).toEqual(before);
});

test('the count outlasts the loss of memory, and lacks only the alarm that has yet to ring', async () => {
  for (let at = 1; at <= 20; at++) {
    await world.push('a', withEndpoint(at >> 2), { intervalMs: MINUTE });
    await world.clock.advance(MINUTE);
  }
  // The first call after a silence stores its own time, once it has read the count.
  await counted();
  expect(await counted()).toBe(world.registry.rowsWritten - 1);
});

test('the count starts again at midnight UTC', async () => {
  await world.push('a', withEndpoint(0));
  const day = 1440 * MINUTE;
  await world.clock.advance(day - (world.clock.now() % day) - SECOND);
  expect(await counted()).toBeGreaterThan(20);
  await world.clock.advance(2 * SECOND);
  expect(await counted()).toBeLessThan(3);
});

test('workerd counts the rows of pushes as the simulation does, and /metrics shows them', async () => {
  const worker = await startWorker();
  const metrics = async () => (await worker.request('/metrics')).text();
  const shown = async () => Number(/^kubedoh_registry_rows_written_today (\d+)$/m.exec(await metrics())[1]);
  async function rowsOfPushes(fleet, count) {
    await fleet.configure({ kvWritesPerDay: 0 });
    await fleet.push('a', withEndpoint(0));
    const before = await count();
    for (const at of [1, 2, 3]) await fleet.push('a', withEndpoint(at));
    return (await count()) - before;
  }
  expect(await rowsOfPushes(worker, shown)).toBe(await rowsOfPushes(world, () => world.registry.rowsWritten));
  expect(await metrics()).toContain('kubedoh_registry_rows_budget 100000');
});

test("0.1.0's texts are read where they are, and collected from there", async () => {
  const { registry } = world;
  await world.push('a', web('192.0.2.1'));
  await world.clock.advance(MINUTE);
  for (const key of registry.blobKeys()) registry.sql('INSERT INTO bodies VALUES (?, ?)', key, registry.blobText(key));
  registry.sql('UPDATE blob_rows SET body = NULL');
  world.kv.mode = 'down';
  expect((await world.ask(SHARED, {}, world.isolate())).text).toBe('NOERROR 192.0.2.1');
  world.kv.mode = 'up';
  await world.call('removeCluster', { cluster: 'a' });
  await world.clock.advance(30 * MINUTE);
  expect(registry.sql('SELECT key FROM bodies')).toEqual([]);
});

test("the migration writes one row for each of 0.1.0's blobs, and keeps each owner's turn for collection", () => {
  const { registry } = world;
  const { sql } = registry;
  MIGRATIONS[0](sql);
  sql(`INSERT INTO documents VALUES ('format', '', '{"format":1}')`);
  for (let at = 0; at < 1000; at++) {
    sql('INSERT INTO blobs VALUES (?, 4, NULL, 2, ?)', `blob/c${at % 2}/${at}`, at < 500 ? null : at);
    sql("INSERT INTO bodies VALUES (?, 'text')", `blob/c${at % 2}/${at}`);
  }
  const before = registry.rowsChanged;
  migrate({ sql, transaction: (work) => work() });
  expect(registry.rowsChanged - before).toBeLessThan(1050);
  expect(registry.documents('collectionDue')).toEqual([
    { owner: 'c0', at: 500 },
    { owner: 'c1', at: 501 },
  ]);
});
