// Lists, metrics, events, the warnings of a drain and real answers must all tell the same story of a name's health.
import { expect, test } from 'vitest';
import { drainWarningsFor } from '../../src/api/names.ts';
import { World } from '../simulation/world.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { seededRandom, service } from '../support/objects.ts';
import { MINUTE, useFreshWorld, world } from './fresh-world.js';

useFreshWorld();

const CLUSTERS = ['a', 'b', 'c'];
const HOSTNAME = 'web.corp.example';
const EXPORT = 'web.shop.svc.clusterset.local';
/** Each name, with what events and `names drain` call it, and the Service that decides its health. */
const NAMES = [
  { name: HOSTNAME, subject: HOSTNAME, backend: 'site' },
  { name: EXPORT, subject: 'web.shop', backend: 'web' },
];

/** Every address ends in its cluster's number, so an answer shows which clusters gave it. */
const numberOf = (id) => CLUSTERS.indexOf(id) + 1;

function push(target, { id, network = 'flat', ready = {}, hasBalancer, hasText }) {
  const n = numberOf(id);
  const pod = (backend) => [`${ready[backend] === false ? '!' : ''}10.1.0.${n}`];
  const balancer = hasBalancer ? [`198.51.100.${n}`] : undefined;
  const objects = [
    service('shop/web', { ips: [`10.96.0.${n}`], endpoints: pod('web'), exported: true, balancer }),
    service('shop/site', { ips: [`10.96.1.${n}`], endpoints: pod('site') }),
    ingress('shop/site', { [HOSTNAME]: ['site'] }, { balancer: [`192.0.2.${n}`] }),
    hasText ? dnsEndpoint('shop/proof', [[HOSTNAME, 'TXT', ['verified']]]) : [],
  ];
  return target.push(id, objects, { network, intervalMs: MINUTE });
}

async function listOf(target) {
  const names = [];
  let after;
  do {
    const page = await target.call('listSharedNames', { search: '', after });
    names.push(...page.names);
    after = page.next;
  } while (after);
  return names;
}

/** Gives the clusters that answer any client at all. */
async function clustersAnswering(target, name) {
  const answering = new Set();
  for (const home of [undefined, ...CLUSTERS]) {
    const { rrset } = await target.ask(name, { home });
    for (const { data } of rrset) answering.add(CLUSTERS[data.split('.').at(-1) - 1]);
  }
  return [...answering];
}

/** A fleet on a world of its own, which also keeps the plain truth about each cluster. */
class RandomFleet {
  constructor(seed) {
    this.world = new World(seed);
    this.random = seededRandom(seed);
    const toss = () => this.random() < 0.5;
    this.clusters = CLUSTERS.map((id) => ({
      id,
      network: this.random.pick(['one', 'two']),
      hasBalancer: toss(),
      hasText: toss(),
      ready: { web: true, site: true },
      drains: new Set(),
    }));
  }

  async start() {
    await this.world.configure({ hostZones: [{ domain: 'corp.example' }] });
    for (const cluster of this.clusters) await push(this.world, cluster);
  }

  healthyFor({ name, backend }) {
    const isHealthy = ({ ready, drains, isSilent }) =>
      ready[backend] && !isSilent && !drains.has('cluster') && !drains.has(name);
    return this.clusters.filter(isHealthy).map(({ id }) => id);
  }

  /** Makes one change. If it was a drain, gives its cluster, the names that it covers, and those that it warned of. */
  async change() {
    const cluster = this.random.pick(this.clusters);
    const { name, subject, backend } = this.random.pick(NAMES);
    const what = this.random.pick(['readiness', 'readiness', 'silence', 'cluster', name]);
    if (what === 'readiness') {
      cluster.ready[backend] = !cluster.ready[backend];
      cluster.isSilent = false;
      await push(this.world, cluster);
    } else if (what === 'silence') {
      await this.#silence(cluster);
    } else if (cluster.drains.delete(what)) {
      await this.world.call(what === name ? 'undrainName' : 'undrainCluster', { cluster: cluster.id, name: subject });
    } else {
      cluster.drains.add(what);
      const outcome = await this.world.call(what === name ? 'drainName' : 'drainCluster', {
        cluster: cluster.id,
        ...(what === name && { name: subject }),
      });
      const { failingOpen } = outcome ?? drainWarningsFor(cluster.id, await listOf(this.world));
      return { id: cluster.id, covers: what === name ? [name] : [HOSTNAME, EXPORT], failingOpen };
    }
  }

  async #silence(silent) {
    silent.isSilent = true;
    for (let minute = 0; minute < 4; minute++) {
      await this.world.clock.advance(MINUTE);
      for (const cluster of this.clusters) if (!cluster.isSilent) await push(this.world, cluster);
    }
    await this.world.call('poll');
  }
}

/** Replays the events, and gives the clusters that they leave healthy. */
function healthyByEvents(events, subject) {
  return CLUSTERS.filter((id) => {
    const own = events.filter(({ cluster, name }) => cluster === id && (name === null || name === subject));
    const endsIn = (bad, good) => own.findLast(({ type }) => type === bad || type === good)?.type === bad;
    return !(
      endsIn('name.unhealthy', 'name.healthy') ||
      endsIn('name.drained', 'name.undrained') ||
      endsIn('cluster.drained', 'cluster.undrained') ||
      endsIn('cluster.stale', 'cluster.active')
    );
  });
}

test('over random fleets, every view of health agrees with the truth, and so with every other', async () => {
  const seen = { failingOpen: 0, outOfReach: 0, warned: 0, quiet: 0 };
  for (let seed = 1; seed <= 25; seed++) {
    const fleet = new RandomFleet(seed);
    await fleet.start();
    for (let step = 0; step < 14; step++) {
      const drain = await fleet.change();
      const list = await listOf(fleet.world);
      const gauges = (await fleet.world.call('nameHealth')).names;
      const { events } = await fleet.world.call('listEvents', { limit: 500 });
      for (const each of NAMES) {
        const { name, subject } = each;
        const where = `seed ${seed}, step ${step}, ${name}`;
        const healthy = fleet.healthyFor(each);
        const { healthyClusters, failsOpenTo } = list.find((summary) => summary.name === name);
        expect(healthyClusters.toSorted(), where).toEqual(healthy);
        expect(gauges.find((gauge) => gauge.name === name).healthyClusters, where).toBe(healthy.length);
        expect(healthyByEvents(events, subject), where).toEqual(healthy);

        const doubtful = (await clustersAnswering(fleet.world, name)).filter((id) => !healthy.includes(id));
        expect(failsOpenTo, where).toEqual(expect.arrayContaining(doubtful));
        expect(doubtful.length > 0, where).toBe(failsOpenTo.length > 0);
        if (doubtful.length > 0) seen[healthy.length > 0 ? 'outOfReach' : 'failingOpen']++;

        if (!drain?.covers.includes(name)) continue;
        const isWarned = drain.failingOpen.includes(name);
        if (doubtful.includes(drain.id) || healthy.length === 0) expect(isWarned, where).toBe(true);
        if (doubtful.length === 0) expect(isWarned, where).toBe(false);
        seen[isWarned ? 'warned' : 'quiet']++;
      }
    }
    fleet.world.registry.close();
  }
  for (const [what, times] of Object.entries(seen)) expect(times, what).toBeGreaterThan(10);
});

test('a TXT record does not hide that an Ingress is down, so draining the last healthy cluster warns', async () => {
  await world.configure({ hostZones: [{ domain: 'corp.example' }] });
  await push(world, { id: 'a', hasText: true, ready: { site: false } });
  await push(world, { id: 'b' });
  expect((await listOf(world)).find(({ name }) => name === HOSTNAME).healthyClusters).toEqual(['b']);
  expect(await world.call('drainName', { cluster: 'b', name: HOSTNAME })).toMatchObject({ failingOpen: [HOSTNAME] });
});

test('the drain of an export with no load balancer warns if its clients can reach no other cluster', async () => {
  await push(world, { id: 'a', network: 'one' });
  await push(world, { id: 'b', network: 'two' });
  const outcome = await world.call('drainName', { cluster: 'a', name: 'web.shop' });
  expect(outcome).toMatchObject({ failingOpen: [EXPORT], outOfReach: [EXPORT] });
  expect((await world.ask(EXPORT, { home: 'a' })).text).toBe('NOERROR 10.96.0.1');
});
