import * as dnsPacket from 'dns-packet';
import { expect, test } from 'vitest';
import { Rcode, Type } from '../../src/dns/codes.ts';
import { parseQuery } from '../../src/dns/query.ts';
import { emptyReply } from '../../src/dns/reply.ts';
import { Cache, MAX_WAITING_QUERIES } from '../../src/proxy/cache/cache.ts';
import { RingStore } from '../../src/proxy/cache/ring-store.ts';
import { TokenRefused, Unreachable } from '../../src/proxy/resolver.ts';
import { opt, queryBytes, readReply } from '../support/answers.ts';
import { seededRandom } from '../support/objects.ts';

const NAME = 'web.shop.test';
const DAY = 86_400;
const record = (data, type = Type.A, name = NAME) => ({ name, type, ttl: 60, data });
const answerOf = (fields, hints = []) => ({ reply: { ...emptyReply(Rcode.NOERROR), ...fields }, hints });
const addresses = (...list) => answerOf({ rrset: list.map((data) => record(data)) });
const drawn = (address) => ({ ...addresses(address), hints: ['drawn'] });
const negative = (rcode) => answerOf({ rcode, authority: [record({ serial: 1, negativeTtl: 20 }, Type.SOA, 'test')] });
const unreachable = () => Promise.reject(new Unreachable('no route to the Worker'));
const settled = () => new Promise(setImmediate);

/** A cache whose time and source the test controls, since TTLs of up to a day must pass. */
function cacheOver(answer) {
  const random = seededRandom(1);
  const timers = new Set();
  const rig = { answer, asked: 0, isDown: false, now: 1_800_000_000_000 };
  const source = {
    ask: async (question) => rig.answer(++rig.asked, question),
    isDown: () => rig.isDown,
    needsWorker: ({ name }) => name.endsWith('.test'),
    startsInFleet: (name) => name.endsWith('.test'),
    isRecursive: true,
    onZonesChanged: (listener) => Object.assign(rig, { changeRoutes: listener }),
  };
  function after(ms, callback) {
    const timer = { at: rig.now + ms, callback };
    timers.add(timer);
    return () => timers.delete(timer);
  }
  const cache = new Cache(source, { now: () => rig.now, random, after });
  rig.respond = (name = NAME, type = 'A', fields = {}) =>
    cache.respond(parseQuery(queryBytes(name, type, fields)), 1232);
  rig.ask = async (...args) => readReply(await rig.respond(...args));
  rig.pass = (seconds) => {
    rig.now += seconds * 1000;
    for (const { at, callback } of timers) if (at <= rig.now) callback();
  };
  return rig;
}

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));

test.for([NAME, 'WeB.sHop.TEST'])('a hit for %s echoes the query, counts down and rotates', async (name) => {
  const rrset = ['10.0.0.1', '10.0.0.2', '10.0.0.3'].map((data) => record(data, Type.A, 'lb.shop.test'));
  const errors = [{ code: 0, text: 'a note' }];
  const rig = cacheOver(() =>
    answerOf({ answers: [record('lb.shop.test', Type.CNAME)], rrset, errors, authenticated: true }),
  );
  await rig.ask();
  rig.pass(7);
  const replies = await times(100, (id) => rig.ask(name, 'A', { id }));
  for (const [id, reply] of replies.entries()) {
    expect(reply).toMatchObject({
      id,
      questions: [{ name }],
      errors: '0 a note',
      flag_rd: true,
      flag_ra: true,
      flag_ad: false,
    });
    expect(reply.text).toBe('NOERROR A 10.0.0.1 | A 10.0.0.2 | A 10.0.0.3 | CNAME lb.shop.test');
    expect(reply.answers.map(({ ttl }) => ttl)).toEqual([53, 53, 53, 53]);
  }
  expect(new Set(replies.map(({ chain }) => chain[1])).size).toBe(3);
  const plain = await rig.ask(name, 'A', { additionals: [], flags: dnsPacket.AUTHENTIC_DATA });
  expect(plain).toMatchObject({ additionals: [], flag_rd: false, flag_ad: true, text: replies[0].text });
  expect(rig.asked).toBe(1);
});

test('the type and the DO and CD flags each make a question of its own', async () => {
  const rig = cacheOver((count) => addresses(`10.0.0.${count}`));
  // Type 65 is a capital letter as a byte, and type 97 its small one.
  for (const type of ['A', 'HTTPS', 'UNKNOWN_97']) await rig.ask(NAME, type);
  await rig.ask(NAME, 'A', { additionals: [opt({ flags: dnsPacket.DNSSEC_OK })] });
  await rig.ask(NAME, 'A', { flags: dnsPacket.CHECKING_DISABLED });
  expect([rig.asked, (await rig.ask()).text]).toEqual([5, 'NOERROR A 10.0.0.1']);
});

test('identical queries share a request, and a popular name is refreshed before it expires', async () => {
  const rig = cacheOver((count) => addresses(`10.0.0.${count}`));
  await times(20, () => rig.ask());
  rig.pass(50);
  await rig.ask();
  expect(rig.asked).toBe(1);
  expect((await rig.ask()).text).toBe('NOERROR A 10.0.0.1');
  await settled();
  rig.pass(20);
  expect([readReply(rig.respond()).text, rig.asked]).toEqual(['NOERROR A 10.0.0.2', 2]);
});

test.for([
  ['an unreachable source', unreachable],
  ['a SERVFAIL', () => answerOf({ rcode: Rcode.SERVFAIL })],
])('after %s, expired answers are served for a day, but never a denial', async ([, fail]) => {
  const rig = cacheOver((_, { name, type }) => {
    if (name !== NAME) return negative(Rcode.NXDOMAIN);
    return type === Type.A ? addresses('10.0.0.1') : negative(Rcode.NOERROR);
  });
  await Promise.all([rig.ask(), rig.ask(NAME, 'AAAA'), rig.ask('gone.test')]);
  rig.answer = fail;
  rig.pass(5);
  expect(await rig.ask('gone.test')).toMatchObject({ rcode: 'NXDOMAIN', authorities: [{ ttl: 15 }] });
  rig.pass(55);
  const stale = { rcode: 'NOERROR', errors: expect.stringMatching(/^3 /) };
  expect(await rig.ask()).toMatchObject({ ...stale, answers: [{ data: '10.0.0.1', ttl: 30 }] });
  expect(await rig.ask(NAME, 'AAAA')).toMatchObject({ ...stale, answers: [] });
  for (const name of ['gone.test', 'new.test']) expect((await rig.ask(name)).rcode).toBe('SERVFAIL');
  rig.pass(DAY + 1);
  expect((await rig.ask()).rcode).toBe('SERVFAIL');
});

test('a stale answer comes after a second if the source is slow, and at once if it is down', async () => {
  const rig = cacheOver(() => addresses('10.0.0.1'));
  await rig.ask();
  const slow = Promise.withResolvers();
  rig.answer = () => slow.promise;
  rig.pass(60);
  const waiting = rig.ask();
  rig.pass(1);
  expect((await waiting).errors).toMatch(/^3 /);
  rig.isDown = true;
  expect(readReply(rig.respond()).errors).toMatch(/^3 /);
  slow.resolve(addresses('10.0.0.2'));
  await settled();
  expect(await rig.ask()).toMatchObject({ text: 'NOERROR A 10.0.0.2', errors: '' });
});

test("a refused token ends the Worker's stale answers for good, and leaves the fallback's", async () => {
  const rig = cacheOver(() => addresses('10.0.0.1'));
  await Promise.all([rig.ask(), rig.ask('other.test'), rig.ask('outside.example')]);
  rig.pass(60);
  rig.answer = () => Promise.reject(new TokenRefused('the token was revoked'));
  expect(await rig.ask()).toMatchObject({ rcode: 'SERVFAIL', errors: '18 the token was revoked' });
  Object.assign(rig, { answer: unreachable, isDown: true });
  expect((await rig.ask('other.test')).rcode).toBe('SERVFAIL');
  expect((await rig.ask('outside.example')).rcode).toBe('NOERROR');
});

test.for([
  ['NXDOMAIN', negative(Rcode.NXDOMAIN)],
  ['REFUSED', answerOf({ rcode: Rcode.REFUSED })],
  ['a TTL of 0', answerOf({ rrset: [{ ...record('10.0.0.2'), ttl: 0 }] })],
])('an address that was replaced by %s does not come back as stale', async ([, replacement]) => {
  const rig = cacheOver((count) => [addresses('10.0.0.1'), replacement][count - 1] ?? unreachable());
  for (const _ of [1, 2]) await rig.ask().then(() => rig.pass(60));
  expect((await rig.ask()).text).toBe('SERVFAIL -');
});

test('every query for a weighted name has its own draw, and stale ones split as the recent draws did', async () => {
  const rig = cacheOver(() => drawn('10.0.0.9'));
  await times(150, () => rig.ask());
  rig.pass(600);
  rig.answer = (count) => drawn(count % 4 ? '10.0.0.1' : '10.0.0.2');
  await times(100, () => rig.ask());
  expect(rig.asked).toBe(250);
  Object.assign(rig, { answer: unreachable, isDown: true });
  const split = Object.groupBy(await times(1000, () => rig.ask()), ({ chain }) => chain[0]);
  expect(Object.keys(split).toSorted()).toEqual(['A 10.0.0.1', 'A 10.0.0.2']);
  expect(split['A 10.0.0.2'].length / 1000).toBeCloseTo(0.25, 1);
});

test('stale weighted answers leave out a cluster that the last draw was made without', async () => {
  const among = (drawnFrom, address) => ({ hints: ['drawn'], reply: { ...drawn(address).reply, drawnFrom } });
  const rig = cacheOver((count) => among(1, `10.0.0.${1 + (count % 3)}`));
  await times(150, () => rig.ask());
  rig.answer = (count) => among(2, `10.0.0.${1 + (count % 2)}`);
  await times(4, () => rig.ask());
  Object.assign(rig, { answer: unreachable, isDown: true });
  const given = (await times(300, () => rig.ask())).map(({ chain }) => chain[0]);
  expect(new Set(given)).toEqual(new Set(['A 10.0.0.1', 'A 10.0.0.2']));
});

test("no flood of outside names or of denials pushes out the fleet's stale answers", async () => {
  const large = Array.from({ length: 60 }, (_, at) => ({ type: Type.TXT, ttl: 60, data: String(at).repeat(100) }));
  const rig = cacheOver((_, { name }) => {
    if (name === NAME) return answerOf({ authoritative: true, rrset: [record('10.0.0.1')] });
    const answers = large.map((each) => ({ ...each, name }));
    return name.endsWith('.test')
      ? answerOf({ ...negative(Rcode.NXDOMAIN).reply, authoritative: true, answers })
      : answerOf({ answers });
  });
  await rig.ask();
  for (let at = 0; at < 3000; at++) await rig.respond(`n${at}.${at % 2 ? 'test' : 'example'}`, 'TXT');
  rig.pass(100);
  rig.answer = unreachable;
  expect((await rig.ask()).text).toBe('NOERROR A 10.0.0.1');
  expect((await rig.ask('n0.example', 'TXT')).rcode).toBe('SERVFAIL');
});

test('new routes expire what is cached or on its way, and so does a clock that is set back', async () => {
  const rig = cacheOver((count) => addresses(`10.0.0.${count}`));
  const early = rig.ask();
  rig.changeRoutes();
  await early;
  expect((await rig.ask()).text).toBe('NOERROR A 10.0.0.2');
  rig.pass(-10);
  expect((await rig.ask()).text).toBe('NOERROR A 10.0.0.3');
});

test('past the limit of waiting queries, a new name fails and a cached one answers', async () => {
  const rig = cacheOver(() => addresses('10.0.0.1'));
  await rig.ask();
  const waiting = times(MAX_WAITING_QUERIES, (at) => rig.respond(`n${at}.test`));
  expect(readReply(rig.respond('one-more.test'))).toMatchObject({
    rcode: 'SERVFAIL',
    errors: expect.stringMatching(/too many/),
  });
  expect(readReply(rig.respond()).rcode).toBe('NOERROR');
  expect((await rig.ask('outside.example')).rcode).toBe('NOERROR');
  await waiting;
  expect((await rig.ask('one-more.test')).rcode).toBe('NOERROR');
});

test.for([1, 2, 3])('the ring gives the latest value or nothing, and keeps what is recent (seed %i)', (seed) => {
  const random = seededRandom(seed);
  const ring = new RingStore(2048);
  const model = new Map();
  const keys = Array.from({ length: 60 }, (_, at) => `key-${at}`);
  const read = (key) => ring.get(Buffer.from(key))?.toString();
  for (let step = 0; step < 3000; step++) {
    const key = random.pick(keys);
    const value = random() < 0.1 ? undefined : String(step).padEnd(random.below(6) * 40, '.');
    if (value) ring.set(Buffer.from(key), Buffer.from(value));
    else ring.delete(Buffer.from(key));
    model.set(key, value);
    const kept = keys.filter(read);
    expect([read(key), ring.size]).toEqual([value, kept.length]);
    expect(kept.map(read)).toEqual(kept.map((each) => model.get(each)));
    if (step > 100) expect(kept.length).toBeGreaterThan(2);
  }
});
