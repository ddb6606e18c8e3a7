import { beforeEach, expect, test } from 'vitest';
import { Rcode, Type } from '../../src/dns/codes.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { LookUps } from '../../src/exporter/look-ups.ts';
import { UpstreamFailure } from '../../src/resolver/upstreams/exchange.ts';
import { dnsEndpoint, ingress } from '../support/hostnames.ts';
import { MINUTE, SECOND, show, useFreshWorld, world } from './fresh-world.js';

useFreshWorld();

const NAME = 'mail.corp.example';
const [OURS, OTHER, REAL] = ['192.0.2.1', '192.0.2.2', '203.0.113.25'];
const ZONES = { hostZones: [{ domain: 'corp.example' }] };
const mail = (namespace = 'sandbox', address = OURS) =>
  ingress(`${namespace}/mail`, { [NAME]: [] }, { balancer: [address].flat() });

/** Maps each name of the real zone to its address, or to the rcode that asking for it fails with. */
let realZone;
let asked;

beforeEach(async () => {
  realZone = { [NAME]: REAL };
  asked = [];
  await world.configure(ZONES);
});

async function ask(name, type) {
  asked.push(name);
  const data = realZone[name];
  if (data === 'silent') await world.clock.sleep(2 * SECOND);
  if (data === 'silent' || data in Rcode) throw new UpstreamFailure('failed', Rcode[data]);
  if (!data) return emptyReply(Rcode.NXDOMAIN);
  return { ...emptyReply(Rcode.NOERROR), answers: type === Type.A ? [{ name, type, ttl: 60, data }] : [] };
}

function lookUp(cluster) {
  const options = { ask, clock: world.clock, log: { warn() {} }, stop: new AbortController().signal };
  return world.clock.run(new LookUps({ ...options, pusher: world.home.pusher(cluster) }).catchUp());
}

async function exportWithResolver(cluster, ...objects) {
  if ((await world.push(cluster, objects, { looksUp: true })).hasLookUps) await lookUp(cluster);
}

const answer = async (name = NAME) => (await world.ask(name)).text.replace('NOERROR ', '');
const detail = () => world.call('showSharedName', { name: NAME });

test('a claim to a name that points elsewhere waits, with a warning and one event, and owns nothing', async () => {
  await exportWithResolver('east', mail());
  await exportWithResolver('east', mail());
  expect(await answer()).toBe('REFUSED');
  expect(await detail()).toMatchObject({ owners: [], waiting: true });
  const message = expect.stringMatching(/waits.*203\.0\.113\.25.*kubedoh names allow mail\.corp\.example/);
  expect((await show('east')).warnings).toEqual([{ object: 'Ingress sandbox/mail', message }]);
  const { events } = await world.call('listEvents', { name: NAME, limit: 100 });
  expect(events.filter(({ type }) => type === 'name.waiting')).toMatchObject([{ cluster: 'east', message }]);

  await exportWithResolver('east');
  await exportWithResolver('west', mail('post', REAL));
  expect([await answer(), (await detail()).owners]).toEqual([REAL, ['post']]);
});

test.for([
  ['is not in the real zone', {}, OURS, OURS],
  ['points at the claim', { [NAME]: OURS }, OURS, OURS],
  ['is there only by a wildcard', { [NAME]: REAL, '*.corp.example': REAL }, OURS, OURS],
  ['differs from the wildcard', { [NAME]: REAL, '*.corp.example': OTHER }, OURS, 'REFUSED'],
  ["has its load balancer's address", { [NAME]: REAL, 'lb.example.net': REAL }, 'lb.example.net', 'lb.example.net'],
  [
    'has a load balancer that cannot be resolved',
    { [NAME]: REAL, 'lb.example.net': 'REFUSED' },
    'lb.example.net',
    'REFUSED',
  ],
  ['is refused', { [NAME]: 'REFUSED' }, OURS, OURS],
])('a name that %s', async ([, zone, address, expected]) => {
  realZone = zone;
  const startedAt = world.clock.now();
  await exportWithResolver('east', mail('sandbox', address));
  expect(await answer()).toBe(expected);
  expect(world.clock.now() - startedAt).toBeLessThan(5 * SECOND);
});

test.for(['SERVFAIL', 'silent'])('30 s of %s counts as not looked up, and delays no other name', async (failure) => {
  realZone = { [NAME]: failure };
  await world.push('east', [mail(), ingress('shop/web', { 'shop.corp.example': [] })], { looksUp: true });
  const seen = [];
  world.clock.after(25 * SECOND, async () =>
    seen.push(await world.home.ask(NAME), await world.home.ask('shop.corp.example')),
  );
  await lookUp('east');
  expect([...seen.map(({ text }) => text), await answer()]).toEqual(['REFUSED', `NOERROR ${OURS}`, OURS]);
});

test('a silent resolver holds up many names no longer than one', async () => {
  const names = Array.from({ length: 600 }, (_, at) => `app-${at}.corp.example`);
  realZone = new Proxy({}, { get: () => 'silent' });
  const startedAt = world.clock.now();
  await exportWithResolver('east', ingress('shop/all', {}, { tls: names }));
  expect(world.clock.now() - startedAt).toBeLessThan(40 * SECOND);
  expect(await Promise.all([names[0], names[599]].map((name) => answer(name)))).toEqual([OURS, OURS]);
  expect(world.registry.sql('SELECT * FROM look_ups')).toEqual([]);
});

test("a push's other changes take effect before its look-ups", async () => {
  const shop = (address) => ingress('shop/web', { 'shop.corp.example': [] }, { balancer: [address] });
  await exportWithResolver('east', shop(OURS));
  await world.push('east', [shop(OTHER), mail()], { looksUp: true });
  expect([await answer('shop.corp.example'), await answer()]).toEqual([OTHER, 'REFUSED']);
});

test('a name is looked up once its claim has an address, and not for other records', async () => {
  const text = dnsEndpoint('sandbox/proof', [[NAME, 'TXT', ['proof']]]);
  await world.push('east', [mail('sandbox', []), text]);
  await exportWithResolver('east', mail('sandbox', []), text, ingress('shop/all', { '*.apps.corp.example': [] }));
  expect([asked, await answer('x.apps.corp.example')]).toEqual([[], OURS]);
  await exportWithResolver('east', mail(), text);
  expect([await answer(), (await world.ask(NAME, { type: 'TXT' })).rrset.length]).toEqual(['REFUSED', 1]);
});

test("when one cluster's claim is let in, that namespace's others are too, and no other namespace's", async () => {
  await exportWithResolver('east', mail('post'), mail('sandbox', OTHER));
  await exportWithResolver('west', mail('post', REAL));
  expect(await answer()).toBe(`${OURS} ${REAL}`);
  expect((await detail()).claims.filter(({ waiting }) => waiting)).toMatchObject([{ namespace: 'sandbox' }]);
});

test('admission is final, through a new address, a gap, and a lost Registry', async () => {
  realZone = {};
  await exportWithResolver('east', mail());
  realZone = { [NAME]: REAL };
  for (const objects of [[mail('sandbox', [])], [], [mail('sandbox', OTHER)]])
    await exportWithResolver('east', ...objects);
  expect(await answer()).toBe(OTHER);
  await loseRegistry();
  await exportWithResolver('east', mail());
  expect(await answer()).toBe(OURS);
});

test('a waiting claim is judged again when it changes, and not before', async () => {
  await exportWithResolver('east', mail());
  realZone = { [NAME]: OURS };
  await exportWithResolver('east', mail(), ingress('shop/web', { 'shop.corp.example': [] }));
  expect(await answer()).toBe('REFUSED');
  await exportWithResolver('east', mail('sandbox', [OURS, OTHER]));
  expect(await answer()).toBe(`${OURS} ${OTHER}`);
});

test('a claim that is not looked up is let in, unless its namespace is waiting', async () => {
  await exportWithResolver('east', mail());
  await world.push('east', [mail('sandbox', OTHER)]);
  await world.push('west', [mail()]);
  realZone = { [NAME]: 'REFUSED' };
  await exportWithResolver('north', mail());
  expect([await answer(), (await detail()).owners]).toEqual(['REFUSED', []]);
  await world.push('west', [mail(), mail('post', OTHER)]);
  expect(await answer()).toBe(OTHER);
});

test('what an exporter left undone is let in by the next one, if that makes no look-ups', async () => {
  await world.push('east', [mail()], { looksUp: true });
  expect(await answer()).toBe('REFUSED');
  expect(await world.push('east', [mail()])).toMatchObject({ changed: false });
  expect(await answer()).toBe(OURS);
});

test('a finding about an earlier address decides nothing', async () => {
  await world.push('east', [mail('sandbox', REAL)], { looksUp: true });
  const { lookUps } = await world.call('listLookUps', { cluster: 'east' });
  await world.push('east', [mail()], { looksUp: true });
  await world.call('takeFindings', { cluster: 'east', findings: [{ ...lookUps[0], outcome: 'clear' }] });
  expect(await answer()).toBe('REFUSED');
});

test('names allow lets a claim in, behind any owner that has come meanwhile', async () => {
  await exportWithResolver('east', mail());
  await exportWithResolver('west', mail('post', REAL));
  expect(await world.call('allowName', { name: NAME })).toEqual({
    name: NAME,
    namespaces: ['sandbox'],
    owners: ['post'],
  });
  await world.call('removeCluster', { cluster: 'west' });
  expect([await answer(), (await show('east')).warnings]).toEqual([OURS, []]);
});

test.for([{ namespaces: ['sand*'] }, { unclaimed: 'nxdomain' }])(
  'a zone with %j lets claims in for good',
  async (settings) => {
    await exportWithResolver('east', mail());
    await world.configure({ hostZones: [{ domain: 'corp.example', ...settings }] });
    expect(await answer()).toBe(OURS);
    await world.configure(ZONES);
    expect(await answer()).toBe(OURS);
  },
);

test('a claim that came before its zone is looked up when the zone is added', async () => {
  await world.configure({});
  await exportWithResolver('east', mail());
  await world.configure(ZONES);
  expect([asked, await answer()]).toEqual([[], 'REFUSED']);
  await exportWithResolver('east', mail());
  expect((await detail()).waiting).toBe(true);
});

async function loseRegistry() {
  await world.clock.advance(2 * MINUTE);
  world.registry.wipe();
  await answer();
  await world.clock.advance(3 * MINUTE);
}

async function restoreBackup() {
  const { records, cursors } = await world.call('beginBackup');
  for (const cursor of cursors) records.push(...(await world.call('readBackup', cursor)).records);
  await world.call('removeCluster', { cluster: 'east' });
  await lookUp('east');
  const { id } = await world.call('beginRestore', { force: true });
  await world.call('stageRecords', { id, records });
  while (!(await world.call('finishRestore', { id })).outcome);
}

test.for([loseRegistry, restoreBackup])('waiting and pending claims outlast $name', async (mishap) => {
  await exportWithResolver('east', mail());
  const objects = [mail(), ingress('shop/web', { 'shop.corp.example': [] })];
  await world.push('east', objects, { looksUp: true });
  await mishap();
  expect([await answer(), await answer('shop.corp.example')]).toEqual(['REFUSED', 'REFUSED']);
  await exportWithResolver('east', ...objects);
  expect([await answer(), await answer('shop.corp.example')]).toEqual(['REFUSED', OURS]);
});
