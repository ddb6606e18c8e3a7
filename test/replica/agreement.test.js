import { beforeAll, expect, test } from 'vitest';
import { randomClaimants } from '../support/hostnames.ts';
import { seededRandom, service } from '../support/objects.ts';
import { tempDir } from '../support/processes.ts';
import { startProxy } from '../support/proxy.ts';
import { randomCluster } from '../support/random-cluster.ts';
import { startWorker } from '../support/worker.ts';

const CLUSTERS = ['east', 'west', 'north'];
const TYPES = ['A', 'A', 'A', 'AAAA', 'SRV', 'TXT', 'CNAME', 'SOA', 'ANY'];
const HOMES = ['east', undefined];

let worker;
const proxies = new Map();

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('a/b', { ips: ['10.96.0.1'] }));
  for (const home of HOMES) {
    const env = { KUBEDOH_TOKEN: await worker.token('replica', home) };
    proxies.set(home, await startProxy(worker, ['--replica', tempDir()], { env }));
  }
});

/** The clusters of one fleet have the same namespaces, so that they share names. */
async function pushRandomFleet(seed, random) {
  await worker.configure({
    hostZones: [{ domain: 'corp.example', unclaimed: random.pick(['nxdomain', 'refuse', 'forward']) }],
    records: [{ name: 'vm.corp.example', type: 'A', values: ['192.0.2.77'] }],
    federations: random.pick([[], [{ name: 'all', domain: 'fed.example' }]]),
    defaultCluster: random.pick([undefined, 'west']),
  });
  for (const [at, id] of CLUSTERS.entries()) {
    const objects = [randomCluster(seed + 200 * at, 20), randomClaimants(seed + at)];
    const settings = { network: random.pick(['one', 'two']), routable: random.pick(['pods', 'services']) };
    await worker.push(id, objects, { ...settings, force: true });
    await worker.api('POST', `/v1/clusters/${id}/${random() < 0.25 ? 'drain' : 'undrain'}`);
  }
}

function randomName(seed, random) {
  const block = (seed % 200) + 1;
  const service = `svc-${random.below(21)}.${random.pick(['red', 'green', 'blue'])}-${block}`;
  const key = random.pick([service, service, `app-${random.below(5)}.shop`]);
  const cluster = random.pick(CLUSTERS);
  return random.pick([
    `${key}.svc.cluster.local`,
    `${key}.svc.clusterset.local`,
    `_http._tcp.${key}.svc.clusterset.local`,
    `${key}.svc.${cluster}.fleet.internal`,
    `${key}.lb.fleet.internal`,
    `${key}.all.svc.cluster.local`,
    `${key}.all.svc.fed.example`,
    `${random.pick(['a', 'b', 'c.b', 'x', 'x.y', 'vm'])}.corp.example`,
    `${random.below(25)}.${block}.96.10.in-addr.arpa`,
    `10-244-${block}-${random.below(60)}.red-${block}.pod.${cluster}.fleet.internal`,
    random.pick(['fleet.internal', 'corp.example', 'www.example.com']),
  ]);
}

function comparable({ rcode, flag_aa, flag_ra, answers, authorities, additionals, errors }) {
  const records = [answers, authorities, additionals.filter(({ type }) => type !== 'OPT')];
  return {
    rcode,
    flag_aa,
    flag_ra,
    errors,
    records: records.map((each) => each.map((one) => JSON.stringify(one)).sort()),
  };
}

test.for([1, 2, 3, 4, 5, 6])('the Worker and a replica agree about a random fleet (seed %i)', async (seed) => {
  const random = seededRandom(seed);
  await pushRandomFleet(seed, random);
  await worker.checkpointed();
  const { version } = (await worker.api('POST', '/v1/feed/changes', { name: 'test' })).version;
  const outcomes = new Set();
  for (const [home, proxy] of proxies) {
    await expect.poll(() => proxy.metric('replica_version')).toBe(version);
    for (let count = 0; count < 150; count++) {
      const name = randomName(seed, random);
      const type = name.endsWith('.arpa') ? 'PTR' : random.pick(TYPES);
      const [expected, given] = await Promise.all([worker.ask(name, type, { home }), proxy.askTcp(name, type)]);
      expect(comparable(given), `${name} ${type} from ${home}`).toEqual(comparable(expected));
      outcomes.add(`${given.rcode} ${given.answers.length > 0}`);
    }
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(['NOERROR true', 'NOERROR false', 'NXDOMAIN false']));
});
