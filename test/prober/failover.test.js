import { describe, expect, test } from 'vitest';
import { SHARED, show, useFreshWorld, web, world } from '../registry/fresh-world.js';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import {
  answer,
  askWorker,
  configure,
  EAST,
  eventsLike,
  NAME,
  NORTH,
  pass,
  site,
  startFleet,
  startReplica,
  WEST,
} from './fleet.js';

useFreshWorld();

const kill = (...addresses) => addresses.map((address) => world.network.dead.add(address));
const revive = () => world.network.dead.clear();
const dialled = () => [...new Set(world.network.dialled.map(({ address, port }) => `${address} ${port}`))].sort();

async function secondsUntil(follower, values, name) {
  for (let tenths = 0; tenths < 900; tenths++) {
    if ((await answer(follower, name)) === values) return tenths / 10;
    await pass(0.1);
  }
  return Infinity;
}

describe("a replica's own probes", () => {
  test('three failures take an address away, and ten seconds of passes bring it back, with the Worker down', async () => {
    const { west } = await startFleet();
    expect(await answer(west)).toBe(EAST);
    world.registry.setMode('down');
    kill(EAST);
    expect(await secondsUntil(west, WEST)).toSatisfy((seconds) => seconds >= 5 && seconds <= 7.1);
    revive();
    expect(await secondsUntil(west, EAST)).toSatisfy((seconds) => seconds >= 10 && seconds <= 12.1);
  });

  test('two failures change nothing, and a probe that flaps must pass for longer each time', async () => {
    const { west } = await startFleet();
    kill(EAST);
    await pass(3.9);
    revive();
    expect(await secondsUntil(west, WEST)).toBe(Infinity);
    for (const least of [10, 20, 40, 60, 60]) {
      kill(EAST);
      await pass(8);
      revive();
      expect(await secondsUntil(west, EAST)).toSatisfy((seconds) => seconds >= least && seconds <= least + 2.1);
    }
  });

  test('an address that was never seen to answer stays, and clusters show lists it', async () => {
    kill(EAST);
    const { west } = await startFleet();
    await pass(30);
    expect([await answer(west), await answer()]).toEqual([EAST, EAST]);
    expect([(await show('east')).neverReached, (await show('west')).neverReached]).toEqual([[`${EAST} tcp:80`], []]);
  });

  test('what it has seen outlasts a restart, and a damaged record is begun again', async () => {
    const { west } = await startFleet();
    world.registry.setMode('down');
    west.kill();
    kill(EAST);
    west.start();
    expect(await secondsUntil(west, WEST)).toBeLessThan(8);
    await pass(1);
    west.kill();
    expect(await answer(west.start())).toBe(WEST);

    west.kill();
    west.disk.probes = '{"format":1,"answered":[7]}';
    west.start();
    await pass(20);
    expect(await answer(west)).toBe(EAST);
    expect(west.logs).toContainEqual(expect.stringMatching(/^the record of earlier probes cannot be used/));
  });

  test('if every address fails, the probes are ignored, and an unready cluster stays out', async () => {
    const { north } = await startFleet({ north: { ready: false } });
    kill(EAST, WEST);
    await pass(10);
    expect(await world.clock.run(north.ask(NAME))).toMatchObject({
      text: `NOERROR ${EAST}`,
      errors: '0 no candidate passes its probes, so they are ignored',
    });
  });

  test('one of several addresses goes alone, and a cluster that loses a whole family makes way', async () => {
    const { west } = await startFleet({ east: { balancer: [EAST, '192.0.2.11', '2001:db8::1'] } });
    kill(EAST);
    await pass(8);
    expect([await answer(west), await answer(west, NAME, 'AAAA')]).toEqual(['192.0.2.11', '2001:db8::1']);
    kill('192.0.2.11');
    await pass(8);
    expect(await answer(west)).toBe(WEST);
  });

  test("a load balancer's hostname is down when all of its addresses fail, or it no longer exists", async () => {
    const { hostnames } = world.network;
    const ALB = 'alb.cloud.example';
    hostnames.set(ALB, ['198.51.100.1', '198.51.100.2', '169.254.169.254']);
    const { west } = await startFleet({ east: { balancer: [ALB] } });
    kill('198.51.100.1');
    expect(await secondsUntil(west, WEST)).toBe(Infinity);

    // The new addresses have never answered, but the name has.
    kill('198.51.100.3');
    hostnames.set(ALB, ['198.51.100.1', '198.51.100.3']);
    expect(await secondsUntil(west, WEST)).toBeLessThan(8);
    revive();
    expect(await secondsUntil(west, ALB)).toBeLessThan(13);

    hostnames.delete(ALB);
    expect(await secondsUntil(west, WEST), 'a resolver that fails says nothing').toBe(Infinity);
    hostnames.set(ALB, []);
    expect(await secondsUntil(west, WEST)).toBeLessThan(8);
    expect(dialled().join()).not.toContain('169.254');
  });

  test('a verdict affects only the names that use its probe', async () => {
    await configure();
    const apps = (balancer) => [
      web([balancer], { annotations: { 'kubedoh/probe': 'tcp:8080' }, exported: true }),
      ingress(
        'shop/a',
        { 'a.corp.example': ['web'] },
        { balancer: [balancer], annotations: { 'kubedoh/probe': 'http:80/up' } },
      ),
      ingress('shop/b', { 'b.corp.example': ['web'], 'c.corp.example': ['web'] }, { balancer: [balancer] }),
    ];
    await world.push('east', apps(EAST));
    await world.push('west', apps(WEST));
    const east = await startReplica('east');
    await pass(6);
    expect(east.prober.watched).toHaveLength(6);
    const answers = () => [
      'a.corp.example',
      'b.corp.example',
      SHARED,
      'web.shop.svc.clusterset.local',
      'web.shop.lb.east.fleet.internal',
    ];
    const all = async () => {
      const found = [];
      for (const name of answers()) found.push(await answer(east, name));
      return found;
    };

    kill(`${EAST} 80 a.corp.example`);
    await pass(8);
    expect(await all()).toEqual([WEST, EAST, EAST, '10.96.0.1', EAST]);
    kill(`${EAST} 8080`);
    await pass(8);
    expect(await all()).toEqual([WEST, EAST, WEST, '10.96.0.1', EAST]);
  });

  test("a claim that leads to another of kubedoh's names follows that name's probes", async () => {
    await configure();
    const annotations = { 'kubedoh/hostname': 'lb.corp.example', 'kubedoh/probe': 'tcp:443' };
    const apps = (balancer) => [
      web([]),
      service('infra/edge', { ips: ['10.96.0.2'], endpoints: ['10.0.0.2'], balancer: [balancer], annotations }),
      ingress('shop/site', { [NAME]: ['web'] }, { annotations: { target: 'lb.corp.example' } }),
    ];
    await world.push('east', apps(EAST));
    await world.push('west', apps(WEST));
    const east = await startReplica('east', { probe: ['192.0.2.0/24'] });
    await pass(6);
    expect(east.prober.watched.map(({ probe }) => probe).sort()).toEqual([`${EAST} tcp:443`, `${WEST} tcp:443`]);
    kill(EAST);
    expect(await secondsUntil(east, WEST)).toBeLessThan(8);
  });
});

describe('what is probed', () => {
  const probed = { annotations: { 'kubedoh/probe': 'tcp:99' } };
  const objects = [
    web(['192.0.2.50'], { externalIPs: ['192.0.2.51'], ...probed }),
    service('shop/mysql', {
      ips: ['10.96.0.3'],
      balancer: ['192.0.2.52'],
      annotations: { 'kubedoh/hostname': 'db.corp.example' },
    }),
    ingress(
      'shop/a',
      { 'a.corp.example': ['web'] },
      { balancer: [EAST, '203.0.113.1', '169.254.169.254', '127.0.0.1'] },
    ),
    ingress('shop/b', { 'b.corp.example': ['web'] }, { annotations: { target: '192.0.2.53' } }),
    ingress(
      'shop/c',
      { 'c.corp.example': ['web'] },
      { balancer: ['192.0.2.54'], annotations: { 'kubedoh/probe': 'none' } },
    ),
    ingress('shop/d', { 'in.no.zone.example': ['web'] }, { balancer: ['192.0.2.55'] }),
    ingress('thief/a', { 'a.corp.example': [] }, { balancer: ['192.0.2.56'], created: 2027 }),
    dnsEndpoint('shop/e', [['e.corp.example', 'A', ['192.0.2.57']]], probed),
  ];

  test.for([
    [true, [`${EAST} 80`, '192.0.2.50 99', '203.0.113.1 80']],
    [['192.0.2.0/24'], [`${EAST} 80`, '192.0.2.50 99', '192.0.2.51 99', '192.0.2.53 80', '192.0.2.57 99']],
  ])('with --probe %s', async ([probe, expected]) => {
    await configure();
    await world.push('east', objects);
    await startReplica('east', { probe });
    await pass(10);
    expect(dialled()).toEqual(expected);
  });

  test('probes: false ends every verdict at once, and nothing more is sent', async () => {
    const { west } = await startFleet();
    kill(EAST);
    await pass(10);
    await configure({ probes: false });
    await pass(1);
    expect([await answer(west), await answer()]).toEqual([EAST, EAST]);
    world.network.dialled.length = 0;
    await pass(30);
    expect(dialled()).toEqual([]);
    await configure();
    expect(await secondsUntil(west, WEST)).toBeLessThan(8);
  });
});

describe("the fleet's verdict", () => {
  test('it steers the Worker and a replica that does not probe, and every report tells of it', async () => {
    await startFleet();
    const plain = await startReplica(null, { id: 'office', probe: false });
    kill(EAST);
    expect(await secondsUntil(plain, WEST)).toBeLessThan(8);
    await pass(3);
    expect(await answer()).toBe(WEST);

    const failing = (site, hasVote) => ({
      site,
      state: 'failing',
      hasVote,
      cause: 'timed out',
      since: expect.any(String),
    });
    const detail = await world.call('showSharedName', { name: NAME });
    expect(detail.healthyClusters.sort()).toEqual(['north', 'west']);
    expect(detail.probes[0]).toMatchObject({
      probe: `${EAST} tcp:80`,
      cluster: 'east',
      verdict: 'down',
      sites: [failing('east', false), failing('north', true), failing('west', true)],
    });
    expect(await world.call('overview', { page: 1 })).toMatchObject({ totals: { degraded: 1 }, failingProbeCount: 1 });

    revive();
    expect(await secondsUntil(plain, EAST)).toBeLessThan(14);
    const seen = '(north, west|west, north)';
    expect(await eventsLike(/^probe|healthy/)).toEqual([
      expect.stringMatching(`^probe.down east ${EAST} tcp:80 has failed since TIME .timed out., as seen from ${seen}$`),
      expect.stringMatching(`^name.unhealthy east ${NAME} its probe ${EAST} tcp:80 has failed since TIME`),
      expect.stringMatching(`^probe.up east ${EAST} tcp:80 passes, as seen from (north|west)`),
      `name.healthy east ${NAME} it can take traffic`,
    ]);
  });

  test('when one cluster loses its path, only its own clients move', async () => {
    const { east, west, north } = await startFleet();
    west.blocked.add(EAST);
    await pass(20);
    expect([await answer(east), await answer(west), await answer(north), await answer()]).toEqual([
      EAST,
      WEST,
      EAST,
      EAST,
    ]);
  });

  test("a site has no vote on its own cluster's addresses, for or against", async () => {
    await configure();
    for (const id of ['east', 'west']) await world.push(id, site(id));
    const east = await startReplica('east');
    await pass(6);
    east.blocked.add(EAST);
    await pass(20);
    expect([await answer(east), await answer()]).toEqual([WEST, EAST]);

    east.blocked.clear();
    const west = await startReplica('west');
    await pass(20);
    west.blocked.add(EAST);
    await pass(10);
    expect([await answer(east), await answer()]).toEqual([EAST, WEST]);
  });

  test('a site that sees most other clusters fail has no vote, not even for a moment', async () => {
    await configure();
    for (const id of ['east', 'west', 'north']) await world.push(id, site(id));
    const north = await startReplica('north');
    await pass(6);
    north.blocked = new Set([EAST, WEST]);
    await pass(20);
    expect([await answer(north), await answer(), await eventsLike(/^probe/)]).toEqual([NORTH, EAST, []]);
  });

  test('the replicas of one site have one vote', async () => {
    const { north } = await startFleet();
    const crowd = [];
    for (const name of ['a', 'b', 'c']) crowd.push(await startReplica('west', { id: name, name }));
    await pass(6);
    for (const each of crowd) each.blocked.add(EAST);
    await pass(10);
    expect(await answer()).toBe(EAST);
    north.blocked.add(EAST);
    await pass(10);
    expect(await answer()).toBe(WEST);
  });

  test.for([true, false])(
    'reports lapse 30 s after a site has gone, and until then cost no row (socket: %s)',
    async (hasSockets) => {
      await configure({ freshnessSeconds: 120 });
      for (const id of ['east', 'west']) await world.push(id, site(id));
      const west = await startReplica('west', {}, (each) => Object.assign(each, { hasSockets }));
      await pass(6);
      kill(EAST);
      await pass(600);
      const reportRow = () => world.registry.sql("SELECT json FROM documents WHERE kind = 'probeReport'");
      const before = reportRow();
      await pass(600);
      expect([await answer(), reportRow()]).toEqual([WEST, before]);

      west.kill();
      await pass(20);
      expect(await answer()).toBe(WEST);
      // An idle Registry forgets who has polled, and then counts from when it wakes.
      await pass(hasSockets ? 12 : 42);
      expect(await answer()).toBe(EAST);
      expect(await eventsLike(/^probe/)).toHaveLength(2);
    },
  );

  test("a new pod keeps up its site's vote on an address that died before it began", async () => {
    await configure();
    for (const id of ['east', 'west']) await world.push(id, site(id));
    const old = await startReplica('west');
    await pass(6);
    kill(EAST);
    await pass(10);
    const fresh = await startReplica('west', { id: 'fresh', name: 'fresh' });
    old.kill();
    await pass(120);
    expect([await answer(fresh), await answer()]).toEqual([WEST, WEST]);
    revive();
    expect(await secondsUntil(undefined, EAST)).toBeLessThan(4);
  });

  test('an outage of the Registry lapses nothing, and one that is wiped is told again', async () => {
    await startFleet();
    kill(EAST);
    await pass(120);
    world.registry.setMode('down');
    await pass(120);
    world.registry.setMode('up');
    await pass(60);
    expect(await eventsLike(/^probe/)).toHaveLength(1);
    world.registry.wipe();
    await pass(400);
    expect(await askWorker()).toMatchObject({ text: `NOERROR ${WEST}`, errors: '' });
  });
});

describe('static records', () => {
  const DB = 'db.corp.example';
  const entry = (type, value, fields) => ({ name: DB, type, values: [value], probe: 'tcp:5432', ...fields });

  async function withRecords(...records) {
    await configure({ records });
    const office = await startReplica(null, { id: 'office' });
    await pass(6);
    return office;
  }

  test('each family fails over by priority, down to a CNAME, with the events and reports of a claim', async () => {
    const office = await withRecords(
      entry('A', EAST, { priority: 1 }),
      entry('A', WEST, { priority: 2 }),
      entry('AAAA', '2001:db8::1', { priority: 1 }),
      entry('AAAA', '2001:db8::2', { priority: 2 }),
      entry('CNAME', 'sorry.cloud.example', { priority: 3, probe: 'none' }),
    );
    const both = async (follower) => [await answer(follower, DB), await answer(follower, DB, 'AAAA')];
    expect(await both(office)).toEqual([EAST, '2001:db8::1']);
    kill(EAST);
    await pass(8);
    expect([await both(office), await both()]).toEqual([1, 2].map(() => [WEST, '2001:db8::1']));
    expect(await eventsLike(/^name/)).toEqual([
      `name.unhealthy ${DB} record#1: its probe ${EAST} tcp:5432 has failed since TIME (timed out), as seen from token office`,
    ]);
    expect((await world.call('nameHealth')).names).toMatchObject([{ name: DB, clusters: 5, healthyClusters: 4 }]);
    kill(WEST);
    await pass(8);
    expect(await both(office)).toEqual(['sorry.cloud.example', 'sorry.cloud.example']);
  });

  test('weights are drawn among the entries that pass', async () => {
    const office = await withRecords(
      entry('A', EAST, { weight: 3 }),
      entry('A', WEST, { weight: 1 }),
      entry('A', NORTH, { weight: 50 }),
      { name: DB, type: 'TXT', values: ['hello'] },
    );
    kill(NORTH);
    await pass(8);
    const drawn = [];
    for (let turn = 0; turn < 400; turn++) drawn.push(await answer(office, DB));
    const { [EAST]: east, ...others } = Object.groupBy(drawn, (value) => value);
    expect([Math.round(east.length / 100), Object.keys(others)]).toEqual([3, [WEST]]);
  });

  test.for([
    [[entry('A', EAST, { probe: 'udp:53' })], /must be none, tcp:PORT/],
    [[entry('TXT', 'a')], /only A, AAAA and CNAME/],
    [[entry('A', EAST, { priority: 1 }), entry('A', WEST, { weight: 1 })], /choose one of the two/],
    [[entry('CNAME', 'a.example'), { name: DB, type: 'TXT', values: ['a'] }], /must be the only record/],
    [['a.example', 'b.example'].map((value) => entry('CNAME', value, { probe: undefined })), /give each a priority/],
  ])('%j is refused', ([records, message]) => {
    expect(() => configure({ records })).toThrow(message);
  });
});
