import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as dnsPacket from 'dns-packet';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { opt } from '../support/answers.ts';
import { startBehindCoreDns } from '../support/coredns.ts';
import { alias, node, service } from '../support/objects.ts';
import { freePort, root, serveOnLoopback } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startWorker } from '../support/worker.ts';

const OBJECTS = [
  node('n', 'us', 'us-1'),
  service('shop/web', { ips: ['10.96.0.1'] }),
  alias('shop/pay', 'www.example.org'),
  alias('shop/gone', 'gone.example.org'),
  service('shop/elb', { ips: ['10.96.0.2'], endpoints: ['10.0.0.1'], balancer: ['host.example.org'] }),
  service('shop/blend', {
    ips: ['10.96.0.3'],
    endpoints: ['10.0.0.1'],
    balancer: ['www.example.org', 'gone.example.org', '192.0.2.99'],
  }),
];

describeWith(['coredns'], 'with a real CoreDNS as the upstream', () => {
  let worker;

  beforeAll(async () => {
    const started = await startBehindCoreDns(readFileSync(`${root}test/fixtures/example.org.zone`));
    worker = started.worker;
    await worker.configure({ upstreams: [started.upstream], federations: [{ name: 'fed', domain: 'example.org' }] });
    await worker.push('one', OBJECTS);
  });

  test.for([
    ['www.example.org', 'A', 'NOERROR CNAME host.example.org, A 192.0.2.1'],
    ['gone.example.org', 'A', 'NXDOMAIN '],
    ['pay.shop.svc.cluster.local', 'AAAA', 'NOERROR CNAME www.example.org, CNAME host.example.org, AAAA 2001:db8::1'],
    ['gone.shop.svc.cluster.local', 'A', 'NXDOMAIN CNAME gone.example.org'],
    ['old.ns.fed.svc.cluster.local', 'A', 'NOERROR CNAME old.ns.fed.svc.us-1.example.org, A 192.0.2.7'],
    ['elb.shop.lb.fleet.internal', 'A', 'NOERROR CNAME host.example.org, A 192.0.2.1'],
    ['blend.shop.lb.fleet.internal', 'AAAA', 'NOERROR AAAA 2001:db8::1'],
  ])('%s %s', async ([name, type, expected]) => {
    const { rcode, chain, flag_ra, flag_aa } = await worker.ask(name, type);
    expect([`${rcode} ${chain.join(', ')}`, flag_ra, flag_aa]).toEqual([expected, true, !name.endsWith('.org')]);
  });

  test('hostnames and addresses are merged, and not warned of', async () => {
    expect((await worker.ask('blend.shop.lb.fleet.internal')).text).toBe('NOERROR A 192.0.2.1 | A 192.0.2.99');
    expect((await worker.show('one')).warnings).toEqual([]);
  });

  test.for([
    ['MX', '10 mail.example.org.'],
    ['SOA', 'ns.example.org. admin.example.org. 1 7200 1800 86400 60'],
    ['TXT', '"two" "strings \\"here\\""'],
    ['HTTPS', '1 host.example.org. alpn=h2,h3 port=8443 ipv4hint=192.0.2.1'],
    ['CAA', '0 issue "ca.example"'],
    ['NAPTR', '1 2 "s" "sip" "" host.example.org.'],
    ['DNSKEY', '257 3 13 AQIDBA=='],
    ['65280', '\\# 3 C00C01'],
  ])('a record of type %s passes through unharmed', async ([type, data]) => {
    const { Answer } = await (await worker.request(`/resolve?name=example.org&type=${type}`)).json();
    expect(Answer.map((record) => record.data)).toEqual([data]);
  });

  test('signatures come with DO, and only then', async () => {
    const types = async (flag) =>
      (await (await worker.request(`/resolve?name=host.example.org&do=${flag}`)).json()).Answer;
    expect(await types(0)).toHaveLength(1);
    expect((await types(1))[1].data).toBe('A 13 3 300 20300101000000 20200101000000 1234 example.org. AQIDBA==');
  });
});

describe('with stand-ins for the upstreams', () => {
  let worker;
  let base;
  let requests;
  let behaviours;
  let counter = 0;
  let name;

  const soa = {
    name: 'example',
    type: 'SOA',
    ttl: 300,
    data: { mname: 'ns.example', rname: 'a.example', minimum: 40 },
  };
  const address = (owner, ttl = 100) => ({ name: owner, type: 'A', ttl, data: '192.0.2.1' });
  const message = (query, fields) =>
    dnsPacket.encode({ type: 'response', id: query.id, questions: query.questions, ...fields });
  const good = (query, response) => response.end(message(query, { answers: [address(query.questions[0].name)] }));
  const answering = (fields) => (query, response) => response.end(message(query, fields));

  beforeAll(async () => {
    worker = await startWorker();
    await worker.push('one', OBJECTS);
    base = await serveOnLoopback(
      createServer(async (request, response) => {
        const query = dnsPacket.decode(await buffer(request));
        requests.push({ path: request.url, headers: request.headers, query });
        (behaviours[request.url] ?? good)(query, response);
      }),
    );
  });

  beforeEach(async () => {
    [requests, behaviours, name] = [[], {}, `n${counter++}.example`];
    await worker.configure({ upstreams: [`${base}/first`, `${base.replace('//', '//me:s%40fe@')}/second`] });
  });

  test.for([
    ['is slow', () => {}],
    ['stalls in its body', (_, response) => response.write('x')],
    ['hangs up', (_, response) => response.destroy()],
    ['gives HTTP 500', (_, response) => response.writeHead(500).end()],
    ['redirects', (_, response) => response.writeHead(307, { location: '/elsewhere' }).end()],
    ['sends garbage', (_, response) => response.end('<html>not a DNS message</html>')],
    ['sends too much', (_, response) => response.end(Buffer.alloc(70_000))],
    [
      'cuts a record off',
      (query, response) => response.end(message(query, { answers: [address(name)] }).subarray(0, -1)),
    ],
    ['answers another question', answering({ questions: [{ name: 'other.example', type: 'A' }] })],
    ['answers with another ID', answering({ id: 7 })],
    ['answers for another name', answering({ answers: [address('other.example')] })],
    ['sends the query back', answering({ type: 'query' })],
    ['truncates', answering({ flags: dnsPacket.TRUNCATED_RESPONSE })],
    ['says SERVFAIL', answering({ flags: 2 })],
  ])('an upstream that %s is passed over, and if all do so, that is SERVFAIL', async ([, behaviour]) => {
    behaviours['/first'] = behaviour;
    expect((await worker.ask(name)).text).toBe('NOERROR A 192.0.2.1');
    expect(requests.map(({ path }) => path)).toEqual(['/first', '/second']);
    behaviours['/second'] = behaviour;
    const failed = await worker.ask(`other-${name}`);
    expect(failed).toMatchObject({
      rcode: 'SERVFAIL',
      errors: expect.stringMatching(/^22 upstream 127.0.0.1:\d+ .*; upstream /),
    });
    expect(failed.errors).not.toMatch(/fe@|second/);
  });

  test("nothing of the client's goes out", async () => {
    behaviours['/first'] = answering({ flags: 5 });
    const subnet = { code: 'CLIENT_SUBNET', ip: '203.0.113.0', sourcePrefixLength: 24 };
    await worker.ask(name.toUpperCase(), 'A', { fields: { id: 99, additionals: [opt({ options: [subnet] })] } });
    const [first, second] = requests;
    expect(first.query).toMatchObject({ id: 0, questions: [{ name }], additionals: [{ options: [{ code: 65301 }] }] });
    expect(JSON.stringify(first.headers)).not.toMatch(/authorization/);
    // Miniflare removes CF-Connecting-IP from every fetch, so that header cannot be seen here.
    expect(first.headers).toMatchObject({
      'user-agent': expect.stringMatching(/^kubedoh\/\d/),
      'x-real-ip': '0.0.0.0',
    });
    expect(second.headers.authorization).toBe(`Basic ${btoa('me:s@fe')}`);
  });

  test.for([
    'no.shop.svc.cluster.local',
    'no.fleet.internal',
    'no.clusterset.local',
    'printer.local',
    '9.9.168.192.in-addr.arpa',
    'x.10.in-addr.arpa',
  ])('%s never leaves', async (own) => expect([(await worker.ask(own)).rcode, requests]).toEqual(['NXDOMAIN', []]));

  test('a CNAME into our zones is finished here, whatever the upstream says of it', async () => {
    const ours = 'web.shop.svc.cluster.local';
    behaviours['/first'] = answering({
      flags: dnsPacket.AUTHENTIC_DATA,
      answers: [{ name, type: 'CNAME', ttl: 9, data: ours }, address(ours)],
      additionals: [address(ours)],
    });
    const reply = await worker.ask(name, 'A', { fields: { additionals: [opt({ flags: dnsPacket.DNSSEC_OK })] } });
    expect(reply).toMatchObject({
      chain: [`CNAME ${ours}`, 'A 10.96.0.1'],
      flag_ad: false,
      additionals: [{ type: 'OPT' }],
    });
  });

  test('a bare CNAME is followed with another question', async () => {
    behaviours['/first'] = (query, response) =>
      (query.questions[0].name === name ? answering({ answers: [{ name, type: 'CNAME', data: `to-${name}` }] }) : good)(
        query,
        response,
      );
    expect((await worker.ask(name)).chain).toEqual([`CNAME to-${name}`, 'A 192.0.2.1']);
  });

  test('the cache subtracts Age, counts down, and tells DO and CD apart', async () => {
    await worker.configure({ upstreams: [`${base}/first`] });
    behaviours['/first'] = (query, response) => good(query, response.setHeader('age', '30'));
    expect((await worker.ask(name)).answers[0].ttl).toBe(70);
    await expect.poll(async () => (await worker.ask(name)).answers[0].ttl).toBeLessThan(70);
    expect(requests).toHaveLength(1);
    await worker.ask(name, 'A', { fields: { flags: dnsPacket.CHECKING_DISABLED } });
    await worker.ask(name, 'A', { fields: { additionals: [opt({ flags: dnsPacket.DNSSEC_OK })] } });
    expect(requests.map(({ query }) => [query.flag_cd, query.additionals[0].flag_do])).toEqual([
      [false, false],
      [true, false],
      [false, true],
    ]);
  });

  test.for([
    [[soa], 1, 'private, max-age=40'],
    [[], 2, 'no-store'],
  ])('a negative is cached only with an SOA (%#)', async ([authorities, asked, caching]) => {
    await worker.configure({ upstreams: [`${base}/first`] });
    behaviours['/first'] = answering({ flags: 3, authorities });
    expect((await worker.ask(name)).headers.get('cache-control')).toBe(caching);
    expect([(await worker.ask(name)).rcode, requests.length]).toEqual(['NXDOMAIN', asked]);
  });

  test('an expired answer is served when the upstreams fail', async () => {
    behaviours['/first'] = answering({ answers: [address(name, 1)] });
    await worker.ask(name);
    behaviours['/first'] = behaviours['/second'] = answering({ flags: 2 });
    await expect
      .poll(() => worker.ask(name))
      .toMatchObject({ answers: [{ ttl: 30 }], errors: expect.stringMatching(/^3 /) });
  });

  test('an upstream that is down fails an alias, and an address still answers beside a hostname', async () => {
    await worker.configure({ upstreams: [`http://127.0.0.1:${await freePort()}/dns-query`] });
    expect(await worker.ask('pay.shop.svc.cluster.local')).toMatchObject({
      text: 'SERVFAIL -',
      errors: expect.stringMatching(/could not be reached/),
    });
    expect(await worker.ask('blend.shop.lb.fleet.internal')).toMatchObject({
      text: 'NOERROR A 192.0.2.99',
      errors: expect.stringMatching(/^23 /),
    });
    expect((await worker.ask('blend.shop.lb.fleet.internal', 'AAAA')).text).toBe('SERVFAIL -');
  });

  test('a loop is noticed, directly and through another resolver', async () => {
    const other = await startWorker();
    const doh = async (target) => `${target.url}/dns-query/${await target.token('query')}`;
    await other.configure({ upstreams: [await doh(worker)] });
    for (const target of [worker, other]) {
      await worker.configure({ upstreams: [await doh(target)] });
      expect(await worker.ask(name)).toMatchObject({
        rcode: 'SERVFAIL',
        errors: expect.stringMatching(/forwarding loop/),
      });
    }
  });
});
