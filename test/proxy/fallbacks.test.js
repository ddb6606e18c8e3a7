import { createSocket } from 'node:dgram';
import * as dnsPacket from 'dns-packet';
import { beforeAll, expect, test } from 'vitest';
import { queryBytes } from '../support/answers.ts';
import { describeOnMachine, startMachine } from '../support/machine.ts';
import { service } from '../support/objects.ts';
import { BIN, later, sleep } from '../support/processes.ts';
import { startProxy, udpServer } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

const WEB = 'web.shop.svc.cluster.local';
const RCODES = { FORMERR: 1, SERVFAIL: 2, NXDOMAIN: 3 };
let worker;

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', [service('shop/web', { ips: ['10.96.0.1'] }), service('shop/db', { ips: ['10.96.0.2'] })]);
});

/** Answers a query with an address, or with an rcode. */
function replyTo({ id, questions }, outcome, fields) {
  const answers = outcome in RCODES ? [] : [{ name: questions[0].name, type: 'A', ttl: 60, data: outcome }];
  return dnsPacket.encode({ type: 'response', id, flags: RCODES[outcome] ?? 0, questions, answers, ...fields });
}

/** Starts a proxy with a fallback for each handler. `asked` lists the names that each of them has been sent. */
async function proxyWith(...handlers) {
  const asked = handlers.map(() => []);
  const args = ['--cluster', 'east'];
  for (const [at, handle] of handlers.entries()) {
    const address = await udpServer(async (bytes) => {
      const query = dnsPacket.decode(bytes);
      const { name } = query.questions[0];
      if (!name.startsWith('loop-')) asked[at].push(name);
      return handle(query, asked[at].length);
    });
    args.push('--fallback', address);
  }
  const proxy = await startProxy(worker, args);
  return { ...proxy, asked, textOf: async (name) => (await proxy.ask(name)).text };
}

const OFFICE = 'NOERROR A 10.9.0.1';
const denying = (query) => replyTo(query, 'NXDOMAIN');

test.concurrent.for([
  ['FORMERR to EDNS', (query) => replyTo(query, query.additionals.length > 0 ? 'FORMERR' : '10.9.0.1')],
  [
    'a FORMERR with no question',
    (query) =>
      query.additionals.length > 0 ? replyTo(query, 'FORMERR', { questions: [] }) : replyTo(query, '10.9.0.1'),
  ],
  ['trailing bytes', (query) => Buffer.concat([replyTo(query, '10.9.0.1'), Buffer.alloc(7)])],
  [
    'stray datagrams first',
    (query) => [
      dnsPacket.encode(query),
      replyTo({ ...query, questions: [{ name: 'other.office', type: 'A' }] }, '10.6.6.6'),
      replyTo(query, '10.6.6.6').subarray(0, 14),
      replyTo(query, '10.9.0.1'),
    ],
  ],
])('a fallback that sends %s is of use', async ([, handle], { expect }) => {
  expect(await (await proxyWith(handle)).textOf('wiki.office')).toBe(OFFICE);
});

test.concurrent("a slow first fallback's answer beats the second's denial, and is kept for the retry", async ({
  expect,
}) => {
  const slow = (query) =>
    sleep(query.questions[0].name === 'slow.office' ? 2500 : 0).then(() => replyTo(query, '10.9.0.1'));
  const proxy = await proxyWith(slow, denying);
  expect(await proxy.textOf('wiki.office')).toBe(OFFICE);
  expect(await proxy.textOf('slow.office')).toBe('SERVFAIL -');
  await sleep(1500);
  expect(await proxy.textOf('slow.office')).toBe(OFFICE);
});

test.concurrent('lost packets do not change the order, and a dead fallback is passed over until it is back', async ({
  expect,
}) => {
  let isDead = false;
  const proxy = await proxyWith(
    (query, count) => (isDead || count === 1 ? undefined : replyTo(query, '10.9.0.1')),
    denying,
  );
  for (const name of ['a', 'b', 'c']) expect(await proxy.textOf(`${name}.office`)).toBe(OFFICE);

  isDead = true;
  await Promise.all(['d', 'e', 'f'].map((name) => proxy.ask(`${name}.office`)));
  for (const name of ['g', 'h', 'i', 'j']) expect(await proxy.textOf(`${name}.office`)).toBe('NXDOMAIN -');
  expect(proxy.asked[0].filter((name) => /^[g-j]\./.test(name)).length).toBeLessThan(4);

  isDead = false;
  let count = 0;
  await expect.poll(() => proxy.textOf(`n${count++}.office`)).toBe(OFFICE);
});

test.concurrent('a failure is remembered for a moment, and resolver.arpa is never passed on', async ({ expect }) => {
  let outcome = 'SERVFAIL';
  const proxy = await proxyWith((query) => replyTo(query, outcome));
  for (let count = 0; count < 10; count++) expect(await proxy.textOf('broken.office')).toBe('SERVFAIL -');
  expect(await proxy.textOf('_dns.resolver.arpa')).toBe('NOERROR -');
  expect(proxy.asked[0].length).toBeLessThan(3);
  expect(proxy.asked[0]).not.toContain('_dns.resolver.arpa');
  outcome = '10.9.0.1';
  await expect.poll(() => proxy.textOf('broken.office')).toBe(OFFICE);
});

test("a flood for a silent fallback is shed and counted, and the fleet's names go on answering", async () => {
  const proxy = await proxyWith(() => undefined);
  const flood = createSocket('udp4');
  later(() => flood.close());
  for (let at = 0; at < 4000; at++) {
    flood.send(queryBytes(`n${at}.office`), proxy.port, '127.0.0.1');
    // Waiting for an answer now and then keeps the flood from being lost in the kernel.
    if (at % 100 === 0) expect(await proxy.textOf(WEB)).toBe('NOERROR A 10.96.0.1');
  }
  expect(await proxy.textOf('db.shop.svc.cluster.local')).toBe('NOERROR A 10.96.0.2');
  await expect.poll(() => proxy.metric('queries_total{result="shed"}')).toBeGreaterThan(500);
});

describeOnMachine(['dig'], 'on a machine of its own', () => {
  test('a wildcard listener replies from the address that was asked, and refuses a public neighbour', async () => {
    const machine = await startMachine();
    const ip = (line) => machine.mustRun('ip', line.split(' '));
    await ip('address add 10.1.1.1/24 dev lo');
    await ip('address add 203.0.113.5/24 dev lo');
    const proxy = machine.start(process.execPath, [BIN, 'proxy', '--listen', ':53', '--url', 'http://127.0.0.1:9']);
    await proxy.output(/listening on/);
    const statusOf = async (from, to) => {
      const { stdout } = await machine.run('dig', ['-b', from, `@${to}`, '+tries=1', '+time=1', '_dns.resolver.arpa']);
      return /status: (\w+)/.exec(stdout)?.[1];
    };
    expect(await statusOf('127.0.0.1', '10.1.1.1')).toBe('NOERROR');
    expect(await statusOf('203.0.113.5', '10.1.1.1')).toBe('NOERROR');
    expect(await statusOf('203.0.113.9', '203.0.113.5')).toBe('REFUSED');
    await ip('address add 10.2.2.2/24 dev lo');
    await expect.poll(() => statusOf('127.0.0.1', '10.2.2.2')).toBe('NOERROR');
  });
});
