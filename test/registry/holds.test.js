import { beforeEach, expect, test } from 'vitest';
import { manyServices, service, snapshotOf } from '../support/objects.js';
import { MINUTE, SECOND, world } from './fresh-world.js';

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
