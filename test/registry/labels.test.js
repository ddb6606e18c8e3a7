import { beforeEach, describe, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { MINUTE, SECOND, show, useFreshWorld, world } from './fresh-world.js';

useFreshWorld();

const annotations = { 'service.alpha.kubernetes.io/dns-label-name': 'site' };
const claim = (path, lastByte, created) => service(path, { balancer: [`192.0.2.${lastByte}`], annotations, created });
const owner = claim('shop/web', 1, 2025);
const thief = claim('thief/web', 2, 2020);
const idle = service('shop/other');
const ask = () => world.ask('site.app.fleet.internal');
const warningsOf = async (cluster) =>
  (await show(cluster)).warnings.map(({ object, message }) => `${object}: ${message}`);

describe("when the owner's last claim goes", () => {
  beforeEach(async () => {
    await world.push('a', [owner]);
    await world.push('b', [thief]);
    await world.push('b', [thief, claim('third/web', 3)]);
    await world.push('a', [idle]);
  });

  test.for(['a', 'b', 'c'])('it can come back within the hour, in cluster %s', async (cluster) => {
    await world.clock.advance(59 * MINUTE);
    expect((await ask()).text).toBe('NXDOMAIN');
    await world.push(cluster, [claim('shop/renamed', 9), thief]);
    await world.clock.advance(5 * MINUTE);
    await ask();
    expect((await ask()).text).toBe('NOERROR 192.0.2.9');
  });

  test('the label passes on after an hour with no push, and no cache outlasts that', async () => {
    await world.configure({ negativeTTL: 300 });
    await world.clock.advance(59 * MINUTE);
    const { text, authority } = await ask();
    expect([text, authority[0].ttl, authority[0].data.negativeTtl]).toEqual(['NXDOMAIN', 59, 59]);
    expect(await warningsOf('b')).toEqual(Array(2).fill(expect.stringContaining('reserved for namespace shop until')));
    await world.clock.advance(61 * SECOND);
    expect((await ask()).text).toBe('NOERROR 192.0.2.2');
    expect(await warningsOf('b')).toEqual([expect.stringMatching(/third\/web.*belongs to namespace thief/)]);
  });

  test('later pushes neither end the hour nor extend it, and an owner that is late goes to the back', async () => {
    await world.clock.advance(30 * MINUTE);
    await world.push('a', [thief]);
    expect((await ask()).text).toBe('NXDOMAIN');
    await world.clock.advance(31 * MINUTE);
    await world.push('c', [owner]);
    expect((await ask()).text).toBe('NOERROR 192.0.2.2');
  });
});

test('24,000 losing claims neither stop a push nor slow the owner', async () => {
  await world.push('a', [owner]);
  const losers = Array.from({ length: 24_000 }, (_, at) => service(`thief/s-${at}`, { annotations }));
  await world.push('a', [owner, losers, claim('third/web', 3)]);
  expect((await ask()).text).toBe('NOERROR 192.0.2.1');
  expect(await warningsOf('a')).toContainEqual(expect.stringContaining('Service third/web: conflict'));
}, 60_000);

test("one cluster's many services do not take another's place under a label", async () => {
  await world.push(
    'a',
    Array.from({ length: 40 }, (_, at) => claim(`shop/s-${at}`, 100 + at, 2020)),
  );
  await world.push('b', [owner]);
  const { rrset, text } = await ask();
  expect([rrset.length, text.split(' ').includes('192.0.2.1')]).toEqual([32, true]);
  expect(await warningsOf('a')).toContainEqual(expect.stringContaining('has its limit of 32 services'));
});

test("the conflicts of many clusters fit in one of the Registry's rows, and each cluster hears of its own", async () => {
  await world.push('a', [owner]);
  const losers = Array.from({ length: 256 }, (_, at) =>
    service(`${'n'.repeat(60)}${at % 8}/${'s'.repeat(59)}${at}`, { annotations }),
  );
  for (let at = 0; at < 32; at++) await world.push(`c${at}`, losers);
  const [{ bytes }] = world.registry.sql('SELECT max(length(json)) AS bytes FROM conflicts');
  expect(bytes).toBeLessThan(2_000_000);
  for (const cluster of ['c0', 'c31']) expect((await show(cluster)).warningCount).toBeGreaterThan(50);
}, 60_000);
