import { expect, test } from 'vitest';
import { useFreshWorld, web, world } from '../registry/fresh-world.js';
import { ingress } from '../support/hostnames.ts';
import { seededRandom } from '../support/objects.ts';
import { answer, configure, NAME, pass, startReplica } from './fleet.js';

useFreshWorld();

const CLUSTERS = ['c1', 'c2', 'c3', 'c4'];
const NAMES = [
  NAME,
  'web.shop.lb.fleet.internal',
  'web.shop.svc.clusterset.local',
  'web.shop.fed.svc.z1.fed.example',
  'db.corp.example',
];
const addressesOf = (id) => [`192.0.2.${id[1]}`, `198.51.100.${id[1]}`, `2001:db8::${id[1]}`];
const clusterOf = (address) => `c${address.at(-1)}`;

/** Gives the addresses of both families that a name answers with. */
async function addressesAt(follower, name) {
  const words = `${await answer(follower, name)} ${await answer(follower, name, 'AAAA')}`.split(' ');
  return words.filter((word) => /^(192|198|2001)/.test(word));
}

test.for(Array.from({ length: 12 }, (_, seed) => seed + 1))(
  'probes never leave a name with no answer, and never bring back what readiness or a drain took away (seed %i)',
  async (seed) => {
    const random = seededRandom(seed);
    const rank = random.pick(['priority', 'weight']);
    const records = CLUSTERS.map((id) => {
      return {
        name: 'db.corp.example',
        type: 'A',
        values: addressesOf(id).slice(0, 2),
        probe: 'tcp:80',
        [rank]: random.below(3),
      };
    });
    await configure({ records, federations: [{ name: 'fed', domain: 'fed.example' }] });
    const policy = random.pick(['nearest', 'failover', 'weighted', 'all']);
    const states = Object.fromEntries(CLUSTERS.map((id) => [id, { isReady: true, isDrained: false }]));
    const balancers = Object.fromEntries(
      CLUSTERS.map((id) => [id, addressesOf(id).filter((_, at) => at === 0 || random() < 0.5)]),
    );

    function push(id) {
      const annotations = { 'kubedoh/policy': policy, 'kubedoh/priority': id[1], 'kubedoh/probe': 'tcp:80' };
      const endpoints = [states[id].isReady ? '10.0.0.1' : '!10.0.0.1'];
      const objects = [
        web(balancers[id], { endpoints, annotations, exported: true }),
        ingress('shop/site', { [NAME]: ['web'] }, { balancer: balancers[id], annotations }),
      ];
      return world.push(id, objects, { region: 'r', zone: `z${1 + (id[1] % 2)}`, force: true });
    }
    for (const id of CLUSTERS) await push(id);
    const replicas = [await startReplica(null, { id: 'a' }), await startReplica(null, { id: 'b' })];
    await pass(6);

    let answersThatAvoidedTheDead = 0;
    for (let step = 0; step < 12; step++) {
      const id = random.pick(CLUSTERS);
      states[id] = { isReady: random() < 0.6, isDrained: random() < 0.3 };
      await push(id);
      await world.call(states[id].isDrained ? 'drainCluster' : 'undrainCluster', { cluster: id });
      const share = random.pick([0.2, 0.6, 1]);
      world.network.dead = new Set(CLUSTERS.flatMap(addressesOf).filter(() => random() < share));
      await pass(random.pick([1, 8, 25]));

      const undrained = CLUSTERS.filter((each) => !states[each].isDrained);
      const ready = undrained.filter((each) => states[each].isReady);
      const allowed = [ready, undrained, CLUSTERS].find((some) => some.length > 0);
      for (const asker of [...replicas, undefined]) {
        for (const name of NAMES) {
          const addresses = await addressesAt(asker, name);
          const context = JSON.stringify({ step, name, states, addresses });
          expect(addresses.length, context).toBeGreaterThan(0);
          if (name !== 'db.corp.example')
            expect(allowed, context).toEqual(expect.arrayContaining(addresses.map(clusterOf)));
          if (share > 0.5 && !addresses.some((address) => world.network.dead.has(address))) answersThatAvoidedTheDead++;
        }
      }
    }
    expect(answersThatAvoidedTheDead).toBeGreaterThan(0);
  },
);
