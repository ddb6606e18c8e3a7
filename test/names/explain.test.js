import { createServer } from 'node:http';
import { beforeAll, describe, expect, test } from 'vitest';
import { POLICIES } from '../../src/snapshot/families/shared.ts';
import { ingress } from '../support/hostnames.ts';
import { alias, node, seededRandom, service, serviceExport } from '../support/objects.ts';
import { serveOnLoopback } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const CLUSTERS = ['east', 'west', 'eu', 'far'];
const RANDOM_SERVICES = 24;

/** Each cluster's load balancer may have a hostname, whose addresses are static records. */
const BALANCERS = Object.fromEntries(
  CLUSTERS.map((id, at) => [
    `${id}.lb.example`,
    { A: [`198.51.100.${at}`], AAAA: at % 2 ? [`2001:db8:1::${at}`] : [] },
  ]),
);
const CONFIG = {
  federations: [{ name: 'myfederation', domain: 'example.com', preferLocal: false }],
  hostZones: ['corp.example', 'lb.example'].map((domain) => ({ domain, unclaimed: 'nxdomain' })),
  records: Object.entries(BALANCERS)
    .flatMap(([name, byType]) => Object.entries(byType).map(([type, values]) => ({ name, type, values })))
    .filter(({ values }) => values.length > 0),
};

let worker;
const explain = (name, type = 'A', cluster = '') =>
  worker.api('GET', `/v1/explain?${new URLSearchParams({ name, type, ...(cluster && { cluster }) })}`);

function randomObjects(id, at) {
  const random = seededRandom(at + 1);
  return Array.from({ length: RANDOM_SERVICES }, (_, number) => {
    if (random() < 0.15) return [];
    const [v4, v6, hostname] = [`192.0.2.${at}`, `2001:db8::${at + 1}`, `${id}.lb.example`];
    const balancer = random.pick([undefined, [v4], [v6], [v4, v6], [hostname], [hostname], [v4, hostname]]);
    const policy = POLICIES[number % POLICIES.length];
    const annotations = { 'kubedoh/policy': policy, 'kubedoh/priority': String(random.below(2)) };
    const isHeadless = number % 5 === 0;
    const unready = random() < 0.25 ? '!' : '';
    return [
      service(`random/s${number}`, {
        ips: isHeadless ? ['None'] : random.pick([[`10.96.${at}.1`], [`10.96.${at}.1`, `fd00:96::${at + 1}`]]),
        endpoints: random.pick([[`10.${at}.0.1`], [`10.${at}.0.1`, `fd00:${at + 1}::1`]]).map((each) => unready + each),
        targetPorts: { http: random.pick([80, 80, 8080]) },
        exported: random() < 0.9,
        balancer: isHeadless ? undefined : balancer,
        annotations,
      }),
      ingress(`random/s${number}`, { [`s${number}.corp.example`]: [`s${number}`] }, { balancer: balancer ?? [] }),
    ];
  });
}

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure(CONFIG);
  for (const [at, id] of CLUSTERS.entries()) {
    const facing = (balancer) => ({ ips: [`10.96.${at}.9`], endpoints: [`10.${at}.0.9`], exported: true, balancer });
    const manyPods = Array.from({ length: 66 }, (_, pod) => `10.${at}.1.${pod}`);
    const objects = [
      node('n', id === 'eu' ? 'europe' : 'us', `${id}-a`),
      service('shop/checkout', facing([`192.0.2.${at}`])),
      service('shop/mixed', facing(id === 'east' ? ['192.0.2.0'] : [`${id}.lb.example`])),
      service('shop/many', { endpoints: manyPods, exported: true }),
      alias('shop/legacy', 'db.example.net'),
      serviceExport('shop/legacy'),
      randomObjects(id, at),
    ];
    await worker.push(id, objects, { network: id === 'far' ? 'other' : 'one' });
  }
  await worker.api('POST', '/v1/clusters/eu/drain');
});

describe('an explanation', () => {
  test('says that a name has no record of the type that was asked for', async () => {
    const { status, outcome, summary, steps } = await explain('checkout.shop.lb.fleet.internal', 'AAAA', 'east');
    expect([status, outcome]).toEqual(['NOERROR', 'no-record']);
    expect(summary).toBe('checkout.shop.lb.fleet.internal exists, but has no AAAA record.');
    expect(steps[0].cause).toBe('the name has no AAAA record, but it does have records of type A and SRV');
    expect(steps[0].candidates.find(({ cluster }) => cluster === 'east')).toMatchObject({
      taken: false,
      reason: 'it would be chosen, but has no AAAA record for the name',
    });
  });

  test.for([
    ['checkout.shop.svc.east.fleet.internal', 'A', 'answered', /internal answers with 1 A record\.$/],
    ['fleet.internal', 'SOA', 'answered', /answers with 1 SOA record/],
    ['checkout.shop.svc.east.fleet.internal', 'MX', 'no-record', /has no MX record/],
    ['nope.shop.svc.east.fleet.internal', 'A', 'no-name', /internal does not exist\.$/],
    ['legacy.shop.svc.east.fleet.internal', 'A', 'answered', /alias for db.example.net, .* client must look it up/],
    ['example.org', 'A', 'failed', /^The query failed with REFUSED, because .* no upstream/],
  ])('sums up %s %s', async ([name, type, outcome, summary]) => {
    expect(await explain(name, type)).toMatchObject({ outcome, summary: expect.stringMatching(summary) });
  });

  test('skips a load balancer whose hostname cannot be merged, in the CLI too', async () => {
    const { stdout } = await worker.cli(['query', 'mixed.shop.lb.fleet.internal', '--explain']);
    expect(stdout).toContain('mixed.shop.lb.fleet.internal answers with 1 A record.');
    expect(stdout).toMatch(/chosen +east +mixed.shop +192.0.2.0 +the query has no home, so any healthy cluster/);
    expect(stdout).toMatch(/skipped +west +mixed.shop +west.lb.example +.* with no upstream/);
  });

  test('counts the addresses that it leaves out', async () => {
    const { stdout } = await worker.cli(['query', 'many.shop.svc.clusterset.local', '--cluster=east', '--explain']);
    expect(stdout).toMatch(/chosen +east .* and 50 more /);
  });

  const FEDERATED = 'checkout.shop.myfederation.svc.cluster.local.';
  test.for([
    ['chekout.shop.myfederation.svc.cluster.local', /no cluster exports chekout.shop/, FEDERATED],
    ['checkout.shp.myfederation.svc.cluster.local', /no cluster exports checkout.shp/, FEDERATED],
    ['checkout.shop.myfedration.svc.cluster.local', /no federation called myfedration/, FEDERATED],
    ['chekout.shop.myfederation.svc.example.com', /no cluster exports/, 'checkout.shop.myfederation.svc.example.com.'],
    [`_http._tcp.${FEDERATED}`, /CNAMEs, with no names for ports/, '_http._tcp.checkout.shop.svc.clusterset.local.'],
    ['legacy.shop.svc.clusterset.local', /ExternalName .* cannot be exported/, 'legacy.shop.svc.east.fleet.internal.'],
    ['legacy.shop.myfederation.svc.cluster.local', /ExternalName/, 'legacy.shop.svc.east.fleet.internal.'],
  ])('gives the cause and a near name for %s', async ([name, cause, nearName]) => {
    const { steps } = await explain(name, name.startsWith('_') ? 'SRV' : 'A', 'east');
    expect(steps.at(-1).cause).toMatch(cause);
    expect(steps.at(-1).nearNames[0]).toBe(nearName);
  });
});

test.for([
  ['no upstream', 1],
  ['an upstream', 2],
])('with %s, the chosen addresses are those that the answer draws from', async ([, seed]) => {
  // Hostnames are merged only if there is an upstream, though those of these load balancers never reach it.
  const upstream = await serveOnLoopback(createServer((_, response) => response.writeHead(503).end()));
  await worker.configure({ ...CONFIG, upstreams: seed === 1 ? [] : [`${upstream}/dns-query`] });
  const random = seededRandom(seed);
  const outcomes = new Set();
  for (let round = 0; round < 200; round++) {
    const number = random.below(RANDOM_SERVICES);
    const zone = random.pick(['svc.clusterset.local', 'lb.fleet.internal', 'myfederation.svc.cluster.local', '']);
    const name = zone ? `s${number}.random.${zone}` : `s${number}.corp.example`;
    const [type, home] = [
      random.pick(['A', 'AAAA']),
      random.pick(zone.startsWith('my') ? CLUSTERS : ['', ...CLUSTERS]),
    ];
    const { steps, answers, outcome } = await explain(name, type, home);
    const chosen = steps.flatMap(({ candidates }) => candidates.filter(({ taken }) => taken));
    const drawnFrom = chosen.flatMap(({ addresses }) => addresses.flatMap((each) => BALANCERS[each]?.[type] ?? each));
    const expected = [...new Set(drawnFrom)].sort();

    const about = `${name} ${type} from ${home}`;
    const addressesIn = (records) => records.map(({ data }) => data).filter((data) => !data.endsWith('.'));
    expect(addressesIn(answers).sort(), about).toEqual(expected);
    outcomes.add(outcome);

    // A weighted name is drawn afresh for each query.
    if (POLICIES[number % POLICIES.length] === 'weighted') continue;
    const path = `${home && `/clusters/${home}`}/resolve?name=${name}&type=${type}`;
    const { Answer = [] } = await worker.api('GET', path);
    expect(addressesIn(Answer).sort(), about).toEqual(expected);
  }
  expect([...outcomes]).toEqual(expect.arrayContaining(['answered', 'no-record']));
});
