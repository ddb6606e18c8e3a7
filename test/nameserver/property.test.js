import { Buffer } from 'node:buffer';
import * as dnsPacket from 'dns-packet';
import { expect, test } from 'vitest';
import { parseResponse } from '../../src/dns/parse-response.ts';
import { useFreshWorld, world } from '../registry/fresh-world.js';
import { queryBytes } from '../support/answers.ts';
import { dnsEndpoint, hostAnnotations, ingress } from '../support/hostnames.ts';
import { seededRandom, service } from '../support/objects.ts';
import { delegate, startNameServer, ZONE } from './simulated.js';

useFreshWorld();

const CLUSTERS = ['secret-one', 'secret-two', 'secret-three'];
const HOSTS = ['', 'a.', 'b.', 'c.b.', 'd.e.', '*.', '*.e.'].map((labels) => labels + ZONE);
const PUBLIC = ['192.0.2.1', '192.0.2.2', '2001:db8::1'];
/** Pods and cluster IPs take theirs from 203.0.113.0/24, which is not private. */
const PRIVATE = [
  '10.0.0.1',
  '172.16.0.1',
  '192.168.0.1',
  '100.64.0.1',
  '127.0.0.1',
  '169.254.0.1',
  'fd00::1',
  'fe80::1',
  '::1',
  '::ffff:a00:1',
];
const TARGETS = [
  ...[
    'lb.cloud.example',
    'mixed.cloud.example',
    'vm.ec2.internal',
    'printer.local',
    'lb.corp.example',
    'real.corp.example',
  ],
  ...[
    'web.shop.svc.cluster.local',
    'web.shop.svc.clusterset.local',
    'pods.shop.svc.clusterset.local',
    'web.shop.lb.fleet.internal',
  ],
  ...[
    'web.shop.lb.secret-one.fleet.internal',
    'web.shop.svc.secret-two.fleet.internal',
    'web.shop.fed.svc.cluster.local',
  ],
  ...['web.shop.fed.svc.fed.example', '203-0-113-9.shop.pod.cluster.local', `a.${ZONE}`, `b.${ZONE}`, `none.${ZONE}`],
];
const FALLBACK = {
  'lb.cloud.example': ['192.0.2.1'],
  'mixed.cloud.example': ['192.0.2.2', '10.0.0.1'],
  'real.corp.example': ['10.0.0.1', '192.0.2.2'],
};

function randomObjects(random) {
  const values = () => [0, 1].map(() => random.pick(random.pick([PUBLIC, PRIVATE, TARGETS])));
  const host = () => random.pick(HOSTS);
  const endpoints = [`${random.pick(['', '!'])}203.0.113.9`];
  return [
    service('shop/web', {
      ips: ['203.0.113.1'],
      endpoints,
      balancer: values(),
      exported: true,
      annotations: hostAnnotations({ hostname: 'lb.corp.example', 'internal-hostname': host() }),
    }),
    service('shop/pods', {
      endpoints,
      exported: true,
      annotations: hostAnnotations({ hostname: random.pick(HOSTS.slice(0, 5)) }),
    }),
    ...[0, 1, 2].map((at) => {
      const annotations = {
        'kubedoh/policy': random.pick(['all', 'nearest', 'weighted']),
        ...(random() < 0.4 && { target: values().join() }),
      };
      return ingress(`shop/in-${at}`, { [host()]: random.pick([[], ['web']]) }, { balancer: values(), annotations });
    }),
    dnsEndpoint('shop/written', [
      [host(), 'CNAME', [random.pick(TARGETS)]],
      [host(), 'SRV', ['0 0 80 web.shop.svc.cluster.local', '0 0 80 lb.cloud.example']],
      [host(), 'MX', ['10 vm.ec2.internal']],
    ]),
  ];
}

test.for(Array.from({ length: 40 }, (_, seed) => seed + 1))(
  "no reply holds a private address, an internal name or a cluster's id (seed %i)",
  async (seed) => {
    const random = seededRandom(seed);
    const records = [
      { name: `s.${ZONE}`, type: 'CNAME', values: [random.pick(TARGETS)] },
      { name: `t.${ZONE}`, type: 'A', values: ['10.0.0.1', '192.0.2.1'] },
    ];
    const federations = [{ name: 'fed', domain: 'fed.example' }];
    await delegate({
      hostZones: [{ domain: 'corp.example' }],
      records,
      federations,
      defaultCluster: CLUSTERS[0],
      delegation: { acmeChallenges: 'acme.example.com' },
    });
    for (const id of CLUSTERS)
      await world.push(id, randomObjects(random), {
        network: 'default',
        routable: random.pick(['pods', 'services']),
        pods: 'insecure',
      });
    if (random() < 0.5) await world.call('drainCluster', { cluster: random.pick(CLUSTERS), reason: 'secret' });
    const server = await startNameServer({
      near: random.pick([undefined, ...CLUSTERS]),
      fallback: random.pick([undefined, FALLBACK]),
    });

    const names = [
      ...HOSTS.map((host) => host.replace('*', 'x')),
      ...['s', 't', 'e', 'pod-0.a', '_acme-challenge.a'].map((label) => `${label}.${ZONE}`),
    ];
    let addresses = 0;
    for (const name of names) {
      for (const type of ['A', 'AAAA', 'CNAME', 'ANY', 'SRV', 'MX', 'NS', 'SOA', 'TXT']) {
        const { bytes } = await server.ask(name, type);
        const { answers, additionals, flag_ra: isRecursive } = dnsPacket.decode(bytes);
        const all = [...answers, ...additionals];
        const context = JSON.stringify({ name, type, all });
        const given = all.filter((record) => record.type === 'A' || record.type === 'AAAA').map(({ data }) => data);
        addresses += given.length;
        expect(
          given.filter((address) => !PUBLIC.includes(address)),
          context,
        ).toEqual([]);
        expect(bytes.toString('latin1'), context).not.toMatch(/secret|local|internal|corp|shop/);
        expect(isRecursive).toBe(false);
        expect(
          answers.filter((record) => record.type === 'CNAME' && record.name === ZONE),
          context,
        ).toEqual([]);
      }
    }
    expect(addresses).toBeGreaterThan(0);
  },
);

/** Changes, cuts, repeats or inserts a few bytes. */
function mutated(bytes, random) {
  let result = [...bytes];
  for (let edits = 1 + random.below(3); edits > 0; edits--) {
    const at = random.below(result.length);
    const byte = random.pick([0, 1, 2, 0x29, 0x2e, 0x3f, 0x40, 0x5c, 0xc0, 0x0c, 0xfc, 0xff, random.below(256)]);
    result = random.pick([
      () => result.with(Math.min(at, result.length - 1), byte),
      () => result.with(Math.min(at, result.length - 1), byte),
      () => result.toSpliced(at, 0, byte),
      () => result.slice(0, Math.max(at, 1)),
      () => [...result, ...result.slice(at)],
    ])();
  }
  return Buffer.from(result);
}

test('any bytes get no reply or a well-formed one, which is never a failure of ours and never much larger', async () => {
  await delegate({ delegation: { acmeChallenges: 'acme.example.com' } });
  await world.push('east', [
    ingress('shop/a', { [`*.${ZONE}`]: [] }),
    ingress('shop/b', { [`*.w.${ZONE}`]: [] }, { balancer: ['lb.cloud.example'] }),
  ]);
  const server = await startNameServer();
  const random = seededRandom(Number(process.env.FUZZ_SEED ?? 1));
  const long = `${'x'.repeat(63)}.`.repeat(3);
  const seeds = [
    `shop.${ZONE}`,
    ZONE,
    `_acme-challenge.shop.${ZONE}`,
    `${long}w.${ZONE}`,
    `_acme-challenge.${long}${'y'.repeat(20)}.${ZONE}`,
  ];
  const queries = seeds.flatMap((name) => ['A', 'SOA', 'ANY'].map((type) => queryBytes(name, type)));

  const rcodes = new Set();
  for (let turn = 0; turn < Number(process.env.FUZZ_TURNS ?? 20_000); turn++) {
    const query = mutated(random.pick(queries), random);
    const response = await server.send(query, '192.0.2.1');
    if (!response) continue;
    const { rcode } = parseResponse(response);
    rcodes.add(rcode);
    const isSound =
      rcode !== 2 && response[0] === query[0] && response[1] === query[1] && response.length <= 2 * query.length + 100;
    if (!isSound) expect.fail(`${query.toString('hex')} got ${Buffer.from(response).toString('hex')}`);
  }
  expect([...rcodes].sort((a, b) => a - b)).toEqual([0, 1, 3, 4, 5, 16]);
}, 600_000);
