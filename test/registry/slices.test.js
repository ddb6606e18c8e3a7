import { expect, onTestFinished, test } from 'vitest';
import { World } from '../simulation/world.ts';
import { ingress } from '../support/hostnames.ts';
import { service, snapshotOf } from '../support/objects.ts';

const ZONES = [{ domain: 'corp.example', unclaimed: 'nxdomain' }];

function sites(endpoint, balancer = ['192.0.2.1']) {
  const hosts = Array.from({ length: 900 }, (_, at) => [`site-${at}.corp.example`, ['web']]);
  return [
    service('shop/web', { ips: ['10.96.0.1'], endpoints: [endpoint] }),
    ingress('shop/sites', Object.fromEntries(hosts), { balancer }),
  ];
}

async function worldWith(sliceMs) {
  const world = new World();
  onTestFinished(() => world.registry.close());
  Object.assign(world.registry, { sliceMs }).restart();
  await world.configure({ hostZones: ZONES });
  await world.push('east', sites('10.1.0.1'));
  return world;
}

async function outcomeIn(world) {
  const { events } = await world.call('listEvents', { limit: 1000 });
  return {
    index: world.registry.document('meta').fleet.manifest,
    events: events.map(({ type, name, cluster, message }) => [type, name, cluster, message]),
    health: await world.call('nameHealth'),
    crashes: world.registry.crashes,
  };
}

test('work that is done in slices comes to the same as work that is done at once', async () => {
  const outcomes = [];
  for (const sliceMs of [undefined, 0]) {
    const world = await worldWith(sliceMs);
    await world.push('west', sites('10.2.0.1', ['192.0.2.2']));
    await world.push('east', sites('!10.1.0.1'));
    await world.configure({ hostZones: [{ ...ZONES[0], clusters: ['east'] }] });
    const before = await outcomeIn(world);
    await world.call('removeCluster', { cluster: 'west' });
    outcomes.push([before, await outcomeIn(world)]);
  }
  expect(outcomes[1]).toEqual(outcomes[0]);
  expect(outcomes[1][1]).toMatchObject({ health: { totals: { down: 900 } }, crashes: [] });
});

test('other calls are served between the slices of a push, see none of it, and are not undone by it', async () => {
  const world = await worldWith(0);
  const other = world.isolate();
  const stateOfEast = async () => (await other.call('showSharedName', { name: 'site-1.corp.example' })).healthyClusters;
  const { call } = world.registry;
  const seen = [];
  let meanwhile;
  world.registry.call = (sent) => {
    const reply = call.call(world.registry, sent);
    if (sent.operation === 'commit' && sent.input.cluster === 'east') {
      meanwhile = stateOfEast().then((healthy) => seen.push(healthy));
    }
    return reply;
  };
  const west = other.pusher('west');
  const ofWest = west.head().then((head) => west.push(snapshotOf(sites('10.2.0.1', ['192.0.2.2'])), head));
  await world.push('east', sites('!10.1.0.1'));
  await world.clock.run(Promise.all([meanwhile, ofWest]));
  expect(seen).toEqual([['east']]);
  expect((await world.call('nameHealth')).totals).toEqual({ down: 0, degraded: 900, healthy: 0 });
});
