import * as dnsPacket from 'dns-packet';
import { describe, expect, test } from 'vitest';
import { Limiter } from '../../src/nameserver/limiter.ts';
import { MINUTE, SECOND, useFreshWorld, web, world } from '../registry/fresh-world.js';
import { queryBytes } from '../support/answers.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { delegate, NAME_SERVERS, startNameServer, ZONE } from './simulated.js';

useFreshWorld();

const SHOP = `shop.${ZONE}`;
const claim = (name, balancer, annotations, space = 'shop') =>
  ingress(`${space}/${name.replace('*', 'any')}`, { [name]: [] }, { balancer: [balancer].flat(), annotations });
const first = (priority) => ({ 'kubedoh/policy': 'failover', 'kubedoh/priority': String(priority) });

/** Gives each name's answer. */
async function textsOf(server, names, type) {
  const texts = [];
  for (const name of names) texts.push(await server.text(name, type));
  return texts;
}

describe('it is authoritative, and nothing else', () => {
  test('the apex has the SOA, whose serial is the time of the last change, and the NS records with their glue', async () => {
    const glue = { name: `ns.${ZONE}`, type: 'A', values: ['192.0.2.53', '10.0.0.53'] };
    await delegate({ delegation: { nameServers: ['ns1.example.com', glue.name] }, records: [glue] });
    const server = await startNameServer();
    await world.clock.advance(60 * MINUTE);
    await server.ask(`none.${ZONE}`);
    await world.push('east', [claim(ZONE, '192.0.2.1')]);
    const changedAt = world.clock.now() / 1000;
    await world.clock.advance(500);

    const soa = { mname: 'ns1.example.com', expire: 604_800, serial: expect.closeTo(changedAt, -0.5) };
    const asked = (...question) => server.ask(...question).then(({ bytes }) => dnsPacket.decode(bytes));
    expect(await asked(ZONE, 'SOA')).toMatchObject({ flag_aa: true, flag_ra: false, answers: [{ data: soa }] });
    expect(await asked(`none.${ZONE}`)).toMatchObject({
      rcode: 'NXDOMAIN',
      flag_aa: true,
      authorities: [{ name: ZONE, data: soa }],
    });
    const ns = await asked(ZONE, 'NS');
    expect(ns.answers.map(({ data }) => data).sort()).toEqual([glue.name, 'ns1.example.com']);
    expect(ns.additionals.filter(({ type }) => type === 'A')).toMatchObject([{ name: glue.name, data: '192.0.2.53' }]);
    expect(await textsOf(server, [ZONE, `ns.dns.${ZONE}`])).toEqual(['NOERROR A 192.0.2.1', 'NXDOMAIN -']);
  });

  test('all other names and zone transfers are refused, and a zone inside it that is not delegated is absent', async () => {
    await delegate({ hostZones: [{ domain: 'corp.example' }, { domain: `int.${ZONE}` }] });
    await world.push('east', [
      web('192.0.2.1'),
      claim('shop.corp.example', '192.0.2.1'),
      claim(`a.int.${ZONE}`, '192.0.2.1'),
    ]);
    const server = await startNameServer();
    const foreign = [
      'shop.corp.example',
      'web.shop.lb.fleet.internal',
      'web.shop.svc.cluster.local',
      'example.com',
      '.',
    ];
    expect(await textsOf(server, foreign)).toEqual(foreign.map(() => 'REFUSED -'));
    expect([await server.text(ZONE, 'AXFR'), await server.text(ZONE, 'IXFR')]).toEqual(['REFUSED -', 'REFUSED -']);
    expect(await textsOf(server, [`int.${ZONE}`, `a.int.${ZONE}`])).toEqual(['NXDOMAIN -', 'NXDOMAIN -']);
  });

  test('with the Worker gone it answers and denies for 7 days, and then gives SERVFAIL', async () => {
    await delegate();
    await world.push('east', [claim(SHOP, '192.0.2.1')]);
    const server = await startNameServer();
    world.registry.setMode('down');
    const names = [SHOP, `none.${ZONE}`, 'example.com'];
    world.clock.step(6.9 * 1440 * MINUTE);
    expect(await textsOf(server, names)).toEqual(['NOERROR A 192.0.2.1', 'NXDOMAIN -', 'REFUSED -']);
    world.clock.step(0.2 * 1440 * MINUTE);
    expect(await textsOf(server, names)).toEqual(['SERVFAIL -', 'SERVFAIL -', 'REFUSED -']);
  });

  test('it steers as for a client with no home, unless it is given a cluster', async () => {
    await delegate();
    await world.push('east', [claim(SHOP, '192.0.2.1')]);
    await world.push('west', [claim(SHOP, '192.0.2.2')]);
    expect(await (await startNameServer()).text(SHOP)).toBe('NOERROR A 192.0.2.1 | A 192.0.2.2');
    expect(await (await startNameServer({ near: 'west' })).text(SHOP)).toBe('NOERROR A 192.0.2.2');
  });
});

describe('it gives nothing away', () => {
  test('private addresses are left out before a cluster is chosen, unless the zone allows them', async () => {
    await delegate();
    await world.push('east', [
      claim(SHOP, ['10.0.0.1', '100.64.0.1', 'fd00::1', 'internal-a.eu-west-1.elb.amazonaws.com'], first(1)),
    ]);
    await world.push('west', [claim(SHOP, ['192.168.0.1', '192.0.2.2'], first(2))]);
    const server = await startNameServer();
    expect(await server.text(SHOP)).toBe('NOERROR A 192.0.2.2');
    await delegate({ delegation: { privateAddresses: true } });
    await world.clock.advance(SECOND);
    expect(await server.text(SHOP)).toBe('NOERROR A 10.0.0.1 | A 100.64.0.1');
  });

  test('a name with only private addresses, and its parents, look just like names that nobody claims', async () => {
    const records = [
      { name: `vm.b.${ZONE}`, type: 'A', values: ['10.0.0.9'] },
      { name: `to.c.${ZONE}`, type: 'CNAME', values: [`vm.b.${ZONE}`] },
    ];
    const hidden = [
      claim(`db.a.${ZONE}`, '10.0.0.1'),
      claim(`db.w.${ZONE}`, '10.0.0.1', {}, 'other'),
      claim(`*.d.${ZONE}`, '10.0.0.1'),
    ];
    const shown = [claim(`*.w.${ZONE}`, '192.0.2.1'), claim(`x.y.z.${ZONE}`, '192.0.2.1')];
    const labels = [
      'db.a',
      'a',
      'vm.b',
      'b',
      'to.c',
      'c',
      'e.d',
      'd',
      'db.w',
      'w',
      'y.z',
      'z',
      '_acme-challenge.db.a',
      '_acme-challenge.d',
    ];
    const delegation = { acmeChallenges: 'acme.example.com' };
    async function everything(server) {
      const replies = [];
      for (const type of ['A', 'TXT', 'ANY'])
        replies.push(
          ...(await textsOf(
            server,
            labels.map((label) => `${label}.${ZONE}`),
            type,
          )),
        );
      return replies;
    }

    await delegate({ delegation });
    await world.push('east', shown);
    const server = await startNameServer();
    const without = await everything(server);
    expect(without.slice(7, 12)).toEqual(['NXDOMAIN -', 'NOERROR A 192.0.2.1', 'NOERROR -', 'NOERROR -', 'NOERROR -']);
    await delegate({ delegation, records });
    await world.push('east', [shown, hidden]);
    await world.clock.advance(SECOND);
    expect((await world.ask(`db.a.${ZONE}`)).text).toBe('NOERROR 10.0.0.1');
    expect(await everything(server)).toEqual(without);
  });

  test('cluster IPs and pods are never published, even where they are public or private addresses are allowed', async () => {
    await delegate({ delegation: { privateAddresses: true } });
    const annotations = { 'external-dns.kubernetes.io/internal-hostname': `a.${ZONE}` };
    await world.push(
      'east',
      [
        service('shop/db', { ips: ['198.51.100.1'], endpoints: ['198.51.100.2'], annotations, exported: true }),
        service('shop/pods', {
          endpoints: ['198.51.100.3'],
          annotations: { 'kubedoh/hostname': `b.${ZONE}` },
          exported: true,
        }),
        ...[
          'db.shop.svc.cluster.local',
          'db.shop.svc.clusterset.local',
          'pods.shop.svc.clusterset.local',
          `a.${ZONE}`,
        ].map((target, at) => claim(`t${at}.${ZONE}`, '192.0.2.1', { target })),
      ],
      { network: 'default' },
    );
    const names = ['a', 'b', 't0', 't1', 't2', 't3'].map((label) => `${label}.${ZONE}`);
    expect((await world.ask(names[3])).text).toBe('NOERROR 198.51.100.2');
    expect(await textsOf(await startNameServer({ near: 'east' }), names)).toEqual(names.map(() => 'NXDOMAIN -'));
  });

  test("a load balancer's hostname is a CNAME, and is resolved at the apex, among several, or where no CNAME may lead", async () => {
    const fallback = {
      'a.cloud.example': ['198.51.100.1', '10.0.0.1'],
      'b.cloud.example': ['198.51.100.2'],
      'lb.corp.example': ['198.51.100.3'],
    };
    const cname = (label, target) => ({ name: `${label}.${ZONE}`, type: 'CNAME', values: [target] });
    const records = [
      cname('www', SHOP),
      cname('real', 'lb.corp.example'),
      cname('fleet', 'web.shop.lb.fleet.internal'),
      cname('ec2', 'vm.ec2.internal'),
    ];
    await delegate({ hostZones: [{ domain: 'corp.example' }], records });
    await world.push('east', [
      web('192.0.2.1'),
      claim(ZONE, 'a.cloud.example'),
      claim(SHOP, 'a.cloud.example'),
      claim(`both.${ZONE}`, 'a.cloud.example'),
    ]);
    await world.push('west', [claim(`both.${ZONE}`, 'b.cloud.example')]);
    const names = [SHOP, ZONE, ...['both', 'www', 'real', 'fleet', 'ec2'].map((label) => `${label}.${ZONE}`)];

    const server = await startNameServer({ fallback });
    expect(await textsOf(server, names)).toEqual([
      'NOERROR CNAME a.cloud.example',
      'NOERROR A 198.51.100.1',
      'NOERROR A 198.51.100.1 | A 198.51.100.2',
      `NOERROR CNAME a.cloud.example | CNAME ${SHOP}`,
      'NOERROR A 198.51.100.3',
      'NOERROR A 192.0.2.1',
      'NXDOMAIN -',
    ]);
    expect([await server.text(SHOP, 'CAA'), await server.text('a.cloud.example')]).toEqual([
      'NOERROR CNAME a.cloud.example',
      'REFUSED -',
    ]);

    const alone = await startNameServer();
    expect(await textsOf(alone, names.slice(0, 3))).toEqual([
      'NOERROR CNAME a.cloud.example',
      'SERVFAIL -',
      'NOERROR CNAME a.cloud.example',
    ]);
    expect([await alone.text(ZONE, 'CNAME'), await alone.text(ZONE, 'CAA')]).toEqual(['NOERROR -', 'NOERROR -']);
  });
});

describe('certificates', () => {
  test("a challenge is a CNAME for the apex, each public name and each wildcard's parent, from inside too", async () => {
    await delegate({ delegation: { acmeChallenges: 'acme.example.com' } });
    await world.push('east', [claim(SHOP, '192.0.2.1'), claim(`*.team.${ZONE}`, '192.0.2.1')]);
    const server = await startNameServer();
    for (const name of [ZONE, SHOP, `team.${ZONE}`, `a.team.${ZONE}`]) {
      expect(await server.text(`_acme-challenge.${name}`, 'TXT')).toBe(`NOERROR CNAME ${name}.acme.example.com`);
      expect((await world.ask(`_acme-challenge.${name}`, { type: 'TXT' })).text).toBe(
        `NOERROR ${name}.acme.example.com`,
      );
    }
    const others = [`_acme-challenge.none.${ZONE}`, `_acme-challenge._acme-challenge.${SHOP}`];
    expect(await textsOf(server, others, 'TXT')).toEqual(['NXDOMAIN -', 'NXDOMAIN -']);
  });

  test("without acmeChallenges, the clusters' TXT records answer together, even a drained one's", async () => {
    await delegate();
    for (const id of ['east', 'west'])
      await world.push(id, [dnsEndpoint('certs/a', [[`_acme-challenge.${SHOP}`, 'TXT', [id]]])]);
    await world.call('drainCluster', { cluster: 'west' });
    const { answers } = await (await startNameServer()).ask(`_acme-challenge.${SHOP}`, 'TXT');
    expect(answers.map(({ data }) => String(data)).sort()).toEqual(['east', 'west']);
  });

  test('CAA records are read as a zone file writes them', async () => {
    await delegate({
      records: [{ name: ZONE, type: 'CAA', values: ['0 issue "ca.example; id=a b"', ' 128  ISSUEWILD ; '] }],
    });
    const { answers } = dnsPacket.decode((await (await startNameServer()).ask(ZONE, 'CAA')).bytes);
    expect(answers.map(({ data }) => `${data.flags} ${data.tag} ${data.value}`).sort()).toEqual([
      '0 issue ca.example; id=a b',
      '128 issuewild ;',
    ]);
  });
});

test.for([
  [{ delegation: { nameServers: [`ns.${ZONE}`] } }, /needs glue: add an A or AAAA record/],
  [
    { delegation: { nameServers: [`ns.${ZONE}`] }, records: [{ name: `ns.${ZONE}`, type: 'A', values: ['10.0.0.1'] }] },
    /only private addresses/,
  ],
  [{ delegation: { nameServers: ['192.0.2.1'] } }, /must be a (domain )?name/],
  [{ delegation: { nameServers: [NAME_SERVERS[0], 'NS1.example.com.'] } }, /listed twice/],
  [{ delegation: { acmeChallenges: `acme.${ZONE}` } }, /name a domain at your DNS provider/],
  [{ records: [{ name: ZONE, type: 'CAA', values: ['issue ca.example'] }] }, /must be flags, a tag and a value/],
])('the config %j is refused', ([config, message]) => {
  expect(() => delegate(config)).toThrow(message);
});

describe('it cannot be used as an amplifier', () => {
  /** Counts what becomes of 600 queries, under a limit whose clock stands still. */
  async function flood(nameOf, sourceOf, typeOf = () => 'A') {
    await delegate();
    await world.push('east', [
      claim(SHOP, '192.0.2.1'),
      claim(`*.w.${ZONE}`, '192.0.2.1'),
      claim(`lb.${ZONE}`, 'lb.cloud.example'),
    ]);
    const limiter = new Limiter(50);
    const server = await startNameServer({
      limiter: { judge: (source, likeness) => limiter.judge(source, likeness, 1000) },
    });
    const counts = { whole: 0, truncated: 0, dropped: 0 };
    for (let at = 0; at < 600; at++) {
      const query = queryBytes(nameOf(at), typeOf(at));
      const response = await server.send(query, sourceOf(at));
      const isTruncated = response && dnsPacket.decode(Buffer.from(response)).flag_tc;
      if (isTruncated) expect(response.length).toBeLessThanOrEqual(query.length);
      counts[response ? (isTruncated ? 'truncated' : 'whole') : 'dropped']++;
    }
    return counts;
  }
  const oneNetwork = (at) => `192.0.2.${at % 256}`;

  test.for([
    ['one name', () => SHOP, oneNetwork],
    [
      'one name in many cases',
      (at) => (at % 2 ? SHOP.toUpperCase() : SHOP),
      (at) => `2001:db8:0:${(at % 256).toString(16)}::1`,
    ],
    ['absent names', (at) => `n${at}.${ZONE}`, oneNetwork],
    ['names below a wildcard', (at) => `n${at}.w.${ZONE}`, oneNetwork],
    ['foreign names', (at) => `n${at}.example`, oneNetwork],
    ['many types at an alias', () => `lb.${ZONE}`, oneNetwork, (at) => `UNKNOWN_${1000 + at}`],
    ['many types that a name lacks', () => SHOP, oneNetwork, (at) => `UNKNOWN_${1000 + at}`],
  ])('a flood of %s from one network is limited, and some of the excess is truncated', async ([, ...how]) => {
    const { whole, truncated, dropped } = await flood(...how);
    expect([whole, truncated > 150, dropped > 150]).toEqual([100, true, true]);
  });

  test.for([
    ['other networks', (at) => `10.${at >> 8}.${at % 256}.1`],
    ['TCP', () => undefined],
  ])('%s are not held to that limit', async ([, sourceOf]) => {
    expect((await flood(() => SHOP, sourceOf)).whole).toBe(600);
  });

  test('a UDP reply stays within 1,232 bytes, whatever the client offers', async () => {
    await delegate({ records: [{ name: SHOP, type: 'TXT', values: ['a'.repeat(3000)] }] });
    const server = await startNameServer();
    const query = dnsPacket.encode({
      questions: [{ name: SHOP, type: 'TXT' }],
      additionals: [{ type: 'OPT', name: '.', udpPayloadSize: 4096 }],
    });
    const [overTcp, overUdp] = [await server.send(query), await server.send(query, '192.0.2.1')];
    expect([overTcp.length > 3000, overUdp.length <= 1232, dnsPacket.decode(Buffer.from(overUdp)).flag_tc]).toEqual([
      true,
      true,
      true,
    ]);
  });
});
