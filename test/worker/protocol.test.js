import * as dnsPacket from 'dns-packet';
import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { CONFORMANCE_OBJECTS, opt, queryBytes, readReply } from '../support/answers.ts';
import { alias, service } from '../support/objects.ts';
import { startWorker } from '../support/worker.ts';

const WEB = 'web.shop.svc.cluster.local';
const GOOD = queryBytes(WEB);
const encoded = (bytes) => Buffer.from(bytes).toString('base64url');
const padding = opt({ options: [{ code: 'PADDING', length: 10 }] });

let worker;
const exchange = async (bytes) => Buffer.from(await (await worker.post(bytes)).bytes());

beforeAll(async () => {
  worker = await startWorker();
  const addresses = (count) => Array.from({ length: count }, (_, at) => `10.8.${at >> 8}.${at & 255}`);
  await worker.push('one', [
    CONFORMANCE_OBJECTS,
    service('big/some', { endpoints: addresses(900) }),
    service('big/many', { endpoints: addresses(20_000) }),
    Array.from({ length: 11 }, (_, at) => alias(`chain/c${at}`, at === 0 ? WEB : `c${at - 1}.chain.svc.cluster.local`)),
  ]);
});

describe('HTTP', () => {
  test('an answer has its type, length and lifetime', async () => {
    const response = await worker.request(`/dns-query?dns=${encoded(GOOD)}`);
    const body = await response.bytes();
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'application/dns-message',
      'content-length': String(body.length),
      'cache-control': 'private, max-age=30',
      'access-control-allow-origin': '*',
    });
    expect(readReply(body).text).toBe('NOERROR A 10.96.0.20');
  });

  test.for([
    ['absent.shop.svc.cluster.local', 'private, max-age=5'],
    ['dangling.shop.svc.cluster.local', 'private, max-age=5'],
    ['ping.shop.svc.cluster.local', 'no-store'],
    ['example.org', 'no-store'],
  ])('%s is cached as %s', async ([name, caching]) => {
    expect((await worker.ask(name)).headers.get('cache-control')).toBe(caching);
  });

  const asType = (type, body = GOOD) => ({ method: 'POST', body, headers: { 'content-type': type } });
  const stream = (bytes) => ({ ...asType('application/dns-message', new Blob([bytes]).stream()), duplex: 'half' });
  test.for([
    ['padding', `?dns=${encoded(GOOD)}==`, {}, 200],
    ['escaped padding', `?dns=${encoded(GOOD)}%3D%3D`, {}, 200],
    ['other parameters', `?x=1&dns=${encoded(GOOD)}&y`, {}, 200],
    ['a media type in capitals, with a parameter', '', asType('Application/DNS-Message; charset=x'), 200],
    ['a chunked body', '', stream(GOOD), 200],
    ['no dns', '', {}, 400],
    ['an empty dns', '?dns=', {}, 400],
    ['not base64url', '?dns=AAAAAAAAAAAA/AAAAAAA', {}, 400],
    ['under 12 bytes', '?dns=AAAA', {}, 400],
    ['an empty body', '', asType('application/dns-message', ''), 400],
    ['another type', '', asType('text/plain'), 415],
    ['the largest body', '', asType('application/dns-message', new Uint8Array(65_535)), 200],
    ['too large a body', '', asType('application/dns-message', new Uint8Array(65_536)), 413],
    ['too large a chunked body', '', stream(new Uint8Array(65_536)), 413],
    ['PUT', '', { method: 'PUT' }, 405],
  ])('%s', async ([, search, init, status]) => {
    const response = await worker.request(`/dns-query${search}`, init);
    expect(response.status).toBe(status);
    if (status === 405) expect(response.headers.get('allow')).toBe('GET, POST, OPTIONS');
    if (status !== 200) expect(await response.json()).toMatchObject({ status, detail: expect.any(String) });
  });

  test('a preflight needs no token, and only the DNS routes have one', async () => {
    for (const path of ['/dns-query', '/resolve', '/clusters/one/namespaces/shop/dns-query']) {
      const { status, headers } = await worker.request(path, { method: 'OPTIONS', token: null });
      expect([status, headers.get('access-control-allow-headers')]).toEqual([
        204,
        'accept, authorization, content-type',
      ]);
    }
    const { status, headers } = await worker.request('/v1/clusters', { method: 'OPTIONS', token: null });
    expect([status, headers.get('allow'), headers.get('access-control-allow-origin')]).toEqual([405, 'GET', null]);
  });
});

describe('DNS', () => {
  test("the ID and the question's bytes come back, and targets keep their case", async () => {
    const query = queryBytes('DB.Shop.svc.Cluster.local', 'A', { id: 0xbeef, additionals: [] });
    const bytes = await exchange(query);
    expect(bytes.subarray(12, query.length)).toEqual(query.subarray(12));
    expect(readReply(bytes)).toMatchObject({
      id: 0xbeef,
      flag_aa: true,
      flag_rd: true,
      flag_ra: false,
      additionals: [],
    });
    expect(readReply(bytes).answers[0]).toMatchObject({
      name: 'DB.Shop.svc.Cluster.local',
      data: 'pg.data.svc.cluster.local',
    });
  });

  test('names are compressed', async () => {
    expect((await worker.ask('plain.data.svc.cluster.local')).size).toBe(
      queryBytes('plain.data.svc.cluster.local').length + 3 * 16,
    );
  });

  test('a label that holds a dot is one label', async () => {
    const query = queryBytes('web-shop.svc.cluster.local');
    query[16] = '.'.charCodeAt(0);
    expect(readReply(await exchange(query)).rcode).toBe('NXDOMAIN');
  });

  const question = { name: WEB, type: 'A' };
  const withFlags = (flags) => queryBytes(WEB, 'A', { flags });
  test.for([
    ['a cut-off question', GOOD.subarray(0, 20), 'FORMERR'],
    ['a cut-off OPT', GOOD.subarray(0, -1), 'FORMERR'],
    ['trailing bytes', Buffer.concat([GOOD, Buffer.of(0)]), 'FORMERR'],
    ['no question', queryBytes(WEB, 'A', { questions: [] }), 'FORMERR'],
    ['two questions', queryBytes(WEB, 'A', { questions: [question, question] }), 'FORMERR'],
    ['two OPTs', queryBytes(WEB, 'A', { additionals: [opt(), opt()] }), 'FORMERR'],
    ['a response', queryBytes(WEB, 'A', { type: 'response' }), 'FORMERR'],
    ['a pointer to itself', Buffer.from('000000000001000000000000c00c00010001', 'hex'), 'FORMERR'],
    ['a pointer into the header', Buffer.from('000000000001000000000000c00000010001', 'hex'), 'FORMERR'],
    ['an update', withFlags(5 << 11), 'NOTIMP'],
    ['a cut-off update', withFlags(5 << 11).subarray(0, 14), 'NOTIMP'],
    ['AXFR', queryBytes('cluster.local', 'AXFR'), 'NOTIMP'],
    ['IXFR', queryBytes('cluster.local', 'IXFR'), 'NOTIMP'],
    ['class CH', queryBytes(WEB, 'A', { questions: [{ ...question, class: 'CH' }] }), 'REFUSED'],
    ['class ANY', queryBytes(WEB, 'A', { questions: [{ ...question, class: 'ANY' }] }), 'NOERROR'],
  ])('%s', async ([, bytes, rcode]) => expect(readReply(await exchange(bytes)).rcode).toBe(rcode));

  test('EDNS copies DO alone, and refuses later versions', async () => {
    const cookie = { code: 10, data: Buffer.alloc(8) };
    const { additionals } = await worker.ask(WEB, 'A', {
      fields: { additionals: [opt({ flags: 0xffff, options: [cookie] })] },
    });
    expect(additionals).toMatchObject([{ flags: 0x8000, options: [] }]);
    const later = await worker.ask(WEB, 'A', { fields: { additionals: [opt({ ednsVersion: 1 })] } });
    expect(later).toMatchObject({ rcode: 'NOERROR', answers: [], additionals: [{ extendedRcode: 1, ednsVersion: 0 }] });
  });

  test.for([
    [WEB, 'A'],
    ['example.org', 'A'],
    ['many.big.svc.cluster.local', 'A'],
    ['many.big.svc.cluster.local', 'SRV'],
  ])('a padded query for %s %s gets a padded reply', async ([name, type]) =>
    expect((await worker.ask(name, type, { fields: { additionals: [padding] } })).size % 468).toBe(0),
  );

  test.for([
    ['dual.shop.svc.cluster.local', 'ANY', 'NOERROR A 10.96.0.21'],
    ['six.shop.svc.cluster.local', 'ANY', 'NOERROR AAAA fd00:10:96::22'],
    ['cluster.local', 'ANY', 'NOERROR SOA *'],
    ['cluster.local', 'NS', 'NOERROR NS ns.dns.cluster.local'],
    [WEB, 'UNKNOWN_4321', 'NOERROR -'],
    ['c10.chain.svc.cluster.local', 'A', 'SERVFAIL -'],
  ])('%s %s', async ([name, type, text]) => expect((await worker.ask(name, type)).text).toBe(text));

  test('ten CNAMEs are followed', async () => {
    expect((await worker.ask('c9.chain.svc.cluster.local')).chain).toHaveLength(11);
  });

  test('failures name their cause', async () => {
    expect((await worker.ask('ping.shop.svc.cluster.local')).errors).toMatch(/loop/);
    expect(await worker.ask('example.org')).toMatchObject({
      flag_aa: false,
      errors: expect.stringMatching(/^20 .*no upstream/),
    });
  });

  test('a large service answers a different subset each time, within 2,808 bytes', async () => {
    const replies = [await worker.ask('many.big.svc.cluster.local'), await worker.ask('many.big.svc.cluster.local')];
    for (const { size, flag_tc, chain } of replies) {
      expect(size).toBeLessThanOrEqual(2808);
      expect([flag_tc, new Set(chain).size]).toEqual([false, 172]);
    }
    expect(replies[0].text).not.toBe(replies[1].text);
  });

  test('a service that spans shards has all of its endpoints', async () => {
    for (const host of ['10-8-0-0', '10-8-40-7', '10-8-78-31']) {
      expect((await worker.ask(`${host}.many.big.svc.cluster.local`)).chain).toEqual([
        `A ${host.replaceAll('-', '.')}`,
      ]);
    }
  });

  test('SRV drops additional records first, then whole records with TC', async () => {
    const extras = ({ additionals }) =>
      additionals.filter(({ type }) => type !== 'OPT').map(({ name, data }) => `${name} ${data}`);
    expect(extras(await worker.ask('pg-0.pg.data.svc.cluster.local', 'SRV'))).toEqual([
      'pg-0.pg.data.svc.cluster.local 10.244.3.10',
      'pg-0.pg.data.svc.cluster.local fd00:244::a',
    ]);
    const some = await worker.ask('some.big.svc.cluster.local', 'SRV');
    expect([some.flag_tc, some.answers.length]).toEqual([false, 900]);
    expect(extras(some).length).toBeLessThan(900);
    const many = await worker.ask('many.big.svc.cluster.local', 'SRV');
    expect([many.flag_tc, extras(many).length, many.size > 65_000]).toEqual([true, 0, true]);
  });

  test('no bytes give a 5xx or an unreadable reply', async () => {
    const valid = fc.constantFrom(
      GOOD,
      queryBytes('_sql._tcp.pg.data.svc.cluster.local', 'SRV', { additionals: [padding] }),
      queryBytes('20.0.96.10.in-addr.arpa', 'PTR'),
    );
    const mutated = fc
      .tuple(valid, fc.array(fc.tuple(fc.nat(80), fc.nat(255)), { maxLength: 4 }), fc.nat(200))
      .map(([bytes, edits, length]) => {
        const copy = Buffer.from(bytes);
        for (const [at, value] of edits) copy[at % copy.length] = value;
        return copy.subarray(0, length);
      });
    const rcodes = new Set();
    const survives = fc.asyncProperty(
      fc.oneof(fc.uint8Array({ maxLength: 120, size: 'max' }), mutated, mutated),
      async (bytes) => {
        const response = await worker.post(bytes);
        const body = Buffer.from(await response.bytes());
        expect(response.status).toBe(bytes.length < 12 ? 400 : 200);
        if (bytes.length < 12) return;
        const reply = readReply(body);
        expect([dnsPacket.decode.bytes, reply.type, reply.id]).toEqual([
          body.length,
          'response',
          (bytes[0] << 8) | bytes[1],
        ]);
        expect(reply.rcode).not.toBe('SERVFAIL');
        rcodes.add(reply.rcode);
      },
    );
    await fc.assert(survives, { seed: 8484, numRuns: 2000 });
    expect([...rcodes].sort()).toEqual(['FORMERR', 'NOERROR', 'NOTIMP', 'NXDOMAIN', 'REFUSED']);
  });
});

describe('JSON', () => {
  const json = async (path) => (await worker.request(path)).json();

  test.for(['/dns-query', '/resolve', '/clusters/one/dns-query'])('%s', async (path) => {
    expect(await json(`${path}?name=${WEB}.&cd=1&do=true`)).toEqual({
      ...{ Status: 0, TC: false, RD: true, RA: false, AD: false, CD: true },
      Question: [{ name: `${WEB}.`, type: 1 }],
      Answer: [{ name: `${WEB}.`, type: 1, TTL: 30, data: '10.96.0.20' }],
    });
  });

  test('types by number or name, and every section', async () => {
    expect(await json(`/resolve?name=_http._tcp.${WEB}&type=33`)).toMatchObject({
      Answer: [{ data: `0 100 80 ${WEB}.` }],
      Additional: [{ data: '10.96.0.20' }],
    });
    expect(await json(`/resolve?name=${WEB}&type=https`)).toMatchObject({
      Question: [{ type: 65 }],
      Authority: [{ type: 6 }],
    });
    expect((await json('/resolve?name=dns-version.cluster.local&type=TXT')).Answer[0].data).toBe('"1.1.0"');
    expect(await json('/resolve?name=example.org')).toMatchObject({
      Status: 5,
      Comment: expect.stringMatching(/no upstream/),
    });
  });

  test.for([
    '',
    'name=a..b',
    `name=${'a'.repeat(64)}`,
    'name=caf%C3%A9',
    'name=a&type=BOGUS',
    'name=a&type=65536',
    'name=a&cd=maybe',
  ])('?%s is refused', async (search) => expect((await json(`/resolve?${search}`)).status).toBe(400));
});
