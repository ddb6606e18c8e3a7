import { expect, test } from 'vitest';
import { downloadRecords, restoreRecords } from '../../src/cli/backup.ts';
import { MINUTE, SECOND, SHARED, show, useFreshWorld, web, world } from './fresh-world.js';

useFreshWorld();

const HOUR = 60 * MINUTE;
const YEAR = 365 * 24 * HOUR;
const push = (cluster, address, intervalMs = 10 * SECOND) => world.push(cluster, [web(address)], { intervalMs });
const answer = async (isolate) => (await world.ask(SHARED, {}, isolate)).text;
const eventTypes = async () => (await world.call('listEvents', { limit: 100 })).events.map(({ type }) => type);

async function expectInKv(text) {
  await world.clock.advance(2 * MINUTE);
  world.registry.setMode('down');
  expect(await answer(world.isolate())).toBe(text);
}

test.for([false, true])('failover goes on after the clock is set back an hour (restart: %s)', async (restarts) => {
  await push('a', '192.0.2.1');
  await push('b', '192.0.2.2', HOUR);
  const isolate = world.isolate();
  expect(await answer(isolate)).toBe('NOERROR 192.0.2.1 192.0.2.2');
  world.clock.step(-HOUR);
  if (restarts) world.registry.restart();
  expect(await answer(isolate)).toBe('NOERROR 192.0.2.1 192.0.2.2');
  await world.clock.advance(45 * SECOND);
  expect(await answer(isolate)).toBe('NOERROR 192.0.2.2');
});

test('a timed drain ends on time, and checkpoints go on, after the clock is set back', async () => {
  await push('a', '192.0.2.1', YEAR);
  await world.call('drainCluster', { cluster: 'a', forSeconds: 60 });
  await world.clock.advance(1500);
  world.clock.step(-HOUR);
  await push('a', '192.0.2.2', YEAR);
  await world.clock.advance(55 * SECOND);
  expect((await show('a')).state).toBe('drained');
  await world.clock.advance(10 * SECOND);
  expect((await show('a')).state).toBe('active');
  await expectInKv('NOERROR 192.0.2.2');
});

test('a clock that was once a year ahead deletes no event, and stops no checkpoint after a restart', async () => {
  await push('a', '192.0.2.1', 2 * YEAR);
  await world.clock.advance(MINUTE);
  world.clock.step(YEAR);
  await push('a', '192.0.2.2', 2 * YEAR);
  await world.clock.advance(MINUTE);
  world.clock.step(-YEAR);
  world.registry.restart();
  await push('a', '192.0.2.3', 2 * YEAR);
  expect(await eventTypes()).toEqual(['cluster.joined', 'name.added', 'name.moved', 'name.moved']);
  const { events } = await world.call('listEvents', { limit: 100 });
  expect(Date.parse(events.at(-1).time)).toBeLessThanOrEqual(world.clock.now());
  await expectInKv('NOERROR 192.0.2.3');
});

test('a Registry that is lost twice with the clock set back still gets ahead of every isolate', async () => {
  await push('a', '192.0.2.1', YEAR);
  await world.clock.advance(10 * MINUTE);
  world.kv.dailyQuota = 0;
  const recoverFromLoss = async () => {
    world.registry.wipe();
    for (let minutes = 0; minutes < 4; minutes++) {
      await answer(world.home);
      await world.clock.advance(MINUTE);
    }
  };
  await recoverFromLoss();
  world.clock.step(-24 * HOUR);
  await recoverFromLoss();
  await push('a', '192.0.2.2', YEAR);
  expect(await answer(world.home)).toBe('NOERROR 192.0.2.2');
});

test('a restore does not bring back a drain that was ended before the clock was set back', async () => {
  await push('a', '192.0.2.1', YEAR);
  await world.call('drainCluster', { cluster: 'a' });
  const backup = await world.clock.run(Array.fromAsync(downloadRecords(world.home)));
  await world.call('undrainCluster', { cluster: 'a' });
  world.clock.step(-HOUR);
  await world.clock.run(restoreRecords(world.home, backup, { force: true }));
  expect((await show('a')).state).toBe('active');
});

test('a clock that leaps ahead during a checkpoint makes no cluster stale', async () => {
  world.kv.onPut = () => {
    world.kv.onPut = () => {};
    world.clock.step(HOUR);
  };
  await push('a', '192.0.2.1');
  await world.clock.advance(5 * SECOND);
  expect(world.clock.now() - world.clock.trueNow()).toBe(HOUR);
  expect((await show('a')).state).toBe('active');
});

test('a clock that is set back during a checkpoint stops no later one', async () => {
  world.kv.onPut = () => {
    world.kv.onPut = () => {};
    world.clock.step(-YEAR);
  };
  await push('a', '192.0.2.1', 2 * YEAR);
  await world.clock.advance(MINUTE);
  await push('a', '192.0.2.2', 2 * YEAR);
  await expectInKv('NOERROR 192.0.2.2');
});
