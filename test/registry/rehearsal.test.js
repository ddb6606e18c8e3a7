import { expect, test } from 'vitest';
import { readRehearsal } from '../../src/api/rehearsal-text.ts';
import { World } from '../simulation/world.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { node, seededRandom, service } from '../support/objects.ts';
import { useFreshWorld, world } from './fresh-world.js';

useFreshWorld();

const CLUSTERS = ['a', 'b', 'c', 'd'];
const NAMES = ['web.corp.example', 'alias.corp.example', 'web.shop.svc.clusterset.local', 'web.shop.lb.fleet.internal'];
const rehearse = async (target, request) => (await readRehearsal((...args) => target.call(...args), request)).names;

async function randomFleet(seed) {
  const [fleet, random] = [new World(seed), seededRandom(seed)];
  await fleet.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
  const policy = random.pick(['nearest', 'failover', 'weighted', 'all']);
  for (const [at, id] of CLUSTERS.entries()) {
    const n = at + 1;
    const annotations = {
      'kubedoh/policy': policy,
      'kubedoh/priority': `${1 + random.below(2)}`,
      'kubedoh/weight': `${random.below(2)}`,
    };
    const balancer = random.pick([undefined, [`198.51.100.${n}`]]);
    const endpoints = [`${random.pick(['', '', '!'])}10.1.0.${n}`];
    const region = random.pick(['us', 'eu']);
    const claims = [
      service('shop/web', {
        ips: [`10.96.0.${n}`],
        endpoints,
        exported: true,
        balancer,
        annotations: hostAnnotations(annotations),
      }),
      ingress('shop/web', { [NAMES[0]]: ['web'] }, { balancer: [`192.0.2.${n}`], annotations }),
      random.pick([[], dnsEndpoint('shop/alias', [[NAMES[1], 'CNAME', [NAMES[0]]]])]),
    ];
    await fleet.push(id, [node('n', region, `${region}-1`), at < 3 ? claims : []], {
      network: random.pick(['one', 'two']),
    });
  }
  if (random() < 0.3) await fleet.call('drainCluster', { cluster: 'b' });
  const [operation, input, request] = random.pick([
    ['drainCluster', {}, { action: 'drain' }],
    ['removeCluster', {}, { action: 'remove' }],
    ...[NAMES[0], 'web.shop'].map((name) => ['drainName', { name }, { action: 'drain', name }]),
  ]);
  return {
    fleet,
    isWeighted: policy === 'weighted',
    request,
    change: () => fleet.call(operation, { cluster: 'a', ...input }),
  };
}

/** Gives every address that each client is answered with, for each name. */
async function realAnswers(fleet, isWeighted) {
  const answers = new Map();
  for (const name of NAMES) {
    for (const home of [null, ...CLUSTERS.slice(1)]) {
      const addresses = new Set();
      for (let draw = 0; draw < (isWeighted ? 30 : 1); draw++) {
        for (const { data } of (await fleet.ask(name, { home: home ?? undefined })).rrset) addresses.add(data);
      }
      answers.set(`${name} from ${home}`, [...addresses].sort());
    }
  }
  return answers;
}

test('over random fleets, a dry run changes nothing, and predicts every answer after the real change', async () => {
  const seen = { moved: 0, stranded: 0 };
  for (let seed = 1; seed <= 60; seed++) {
    const { fleet, isWeighted, request, change } = await randomFleet(seed);
    const before = await realAnswers(fleet, isWeighted);
    const { events } = await fleet.call('listEvents', { limit: 1000 });
    const names = await rehearse(fleet, { cluster: 'a', ...request });
    expect((await fleet.call('listEvents', { limit: 1000 })).events).toEqual(events);
    expect(await realAnswers(fleet, isWeighted)).toEqual(before);

    const predicted = new Map(before);
    for (const { name, moves, isStranded } of names) {
      seen[isStranded ? 'stranded' : 'moved']++;
      for (const { homes, from, to } of moves) {
        for (const key of homes.map((home) => `${name} from ${home}`).filter((each) => before.has(each))) {
          expect(from.addresses, `seed ${seed}, ${key}`).toEqual(before.get(key));
          predicted.set(key, to.addresses);
        }
      }
    }
    await change();
    expect(await realAnswers(fleet, isWeighted), `seed ${seed}`).toEqual(predicted);
    fleet.registry.close();
  }
  for (const times of Object.values(seen)) expect(times).toBeGreaterThan(20);
});

test('it counts the ready endpoints that would be left, and pages through many names', async () => {
  const web = (name, endpoints, n) =>
    service(`shop/${name}`, { ips: [`10.96.0.${n}`], endpoints, balancer: [`192.0.2.${n}`] });
  const many = Array.from({ length: 1200 }, (_, at) => web(`only-${at}`, ['10.1.0.9'], 9));
  await world.push('a', [web('web', ['10.1.0.1', 'fd00::1', '10.1.0.2', '!10.1.0.3'], 1), many]);
  await world.push('b', web('web', ['10.2.0.1'], 2));
  const names = await rehearse(world, { cluster: 'a', action: 'drain' });
  expect(new Set(names.filter(({ isStranded }) => isStranded).map(({ name }) => name)).size).toBe(1200);
  expect(names.slice(1200)).toMatchObject([
    { name: 'web.shop.lb.fleet.internal', readyEndpoints: { now: 3, left: 1 } },
  ]);
  await expect(rehearse(world, { cluster: 'a', action: 'drain', name: 'wbe.shop' })).rejects.toThrow(
    /did you mean web.shop/,
  );
});
