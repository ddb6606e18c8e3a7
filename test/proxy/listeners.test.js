import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import * as dnsPacket from 'dns-packet';
import * as fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { ownInterfaces } from '../../src/proxy/listen/addresses.ts';
import { AllowList } from '../../src/proxy/listen/allow-list.ts';
import { MAX_CONNECTIONS } from '../../src/proxy/listen/tcp.ts';
import { opt, queryBytes, readReply } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { freePort, later, serveOnLoopback, tempFile, until } from '../support/processes.ts';
import { exchangeUdp, startProxy } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

const WEB = 'web.shop.svc.cluster.local';
const WEB_ANSWER = 'NOERROR A 10.96.0.1';
const headless = (count) =>
  service(`shop/of-${count}`, { endpoints: Array.from({ length: count }, (_, at) => `10.1.0.${at + 1}`) });
const weighted = (weight, address) =>
  service('shop/split', {
    ips: ['10.96.0.2'],
    exported: true,
    balancer: [address],
    annotations: { 'kubedoh/policy': 'weighted', 'kubedoh/weight': String(weight) },
  });
const framed = (message) => Buffer.concat([Buffer.of(message.length >> 8, message.length & 255), message]);
const hasIPv6 = ownInterfaces().some(({ address }) => address === '::1');

let worker;
let proxy;
let silent;

/** Opens a connection, whose `replies` settle when the proxy has closed it. */
async function open(port, localAddress) {
  const socket = connect({ port, host: '127.0.0.1', localAddress, noDelay: true });
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk)).on('error', () => {});
  const replies = new Promise((resolve) => socket.on('close', resolve)).then(() => {
    const messages = [];
    for (let rest = Buffer.concat(chunks); rest.length > 0; rest = rest.subarray(2 + rest.readUInt16BE(0))) {
      messages.push(rest.subarray(2, 2 + rest.readUInt16BE(0)));
    }
    return messages;
  });
  later(() => socket.destroy());
  await once(socket, 'connect');
  return { socket, replies };
}

beforeAll(async () => {
  worker = await startWorker();
  const objects = [service('shop/web', { ips: ['10.96.0.1'] }), headless(40), headless(100), weighted(3, '192.0.2.1')];
  await worker.push('east', objects);
  await worker.push('west', [weighted(1, '192.0.2.2')], { domains: ['west.local'] });
  proxy = await startProxy(worker);
  // This connection waits out its idle time while the other tests run.
  silent = await open(proxy.port);
  silent.socket.write(Buffer.of(0));
});

test.for([
  [40, undefined, true],
  [40, 100, true],
  [40, 1232, false],
  [100, 4096, true],
])('%i addresses with an EDNS size of %s have TC: %s, whether cached or not', async ([count, size, isCut]) => {
  const name = `of-${count}.shop.svc.cluster.local`;
  for (const _ of [1, 2]) {
    const reply = await proxy.ask(name, 'A', { additionals: size ? [opt({ udpPayloadSize: size })] : [] });
    expect([reply.flag_tc, reply.answers.length < count]).toEqual([isCut, isCut]);
    expect(reply.size).toBeLessThanOrEqual(size > 512 ? 1232 : 512);
  }
  expect(new Set((await proxy.askTcp(name)).chain).size).toBe(count);
});

test("the Worker's extended errors are passed on, and padding is not echoed", async () => {
  expect(await proxy.ask('example.org')).toMatchObject({ rcode: 'REFUSED', errors: expect.stringMatching(/^20 /) });
  const padded = await proxy.ask('kubedoh.example.org', 'A', {
    additionals: [opt({ options: [{ code: 'PADDING', length: 4 }] })],
  });
  expect(padded.additionals[0].options.map(({ code }) => code)).toEqual([15]);
});

test('a weighted name reaches both of its clusters', async () => {
  const replies = await Promise.all(Array.from({ length: 80 }, () => proxy.ask('split.shop.svc.clusterset.local')));
  expect(new Set(replies.map(({ text }) => text))).toEqual(new Set(['NOERROR A 192.0.2.1', 'NOERROR A 192.0.2.2']));
});

test('pipelined queries are all answered, however they are cut, and after the client has stopped writing', async () => {
  const { socket, replies } = await open(proxy.port);
  const ids = Array.from({ length: 300 }, (_, id) => id);
  const stream = Buffer.concat(ids.map((id) => framed(queryBytes(id % 2 ? WEB : `no-${id}.${WEB}`, 'A', { id }))));
  for (const byte of stream.subarray(0, 70)) await new Promise((resolve) => socket.write(Buffer.of(byte), resolve));
  socket.end(stream.subarray(70));
  const answered = (await replies).map(readReply).toSorted((a, b) => a.id - b.id);
  expect(answered.map(({ id, text }) => [id, text])).toEqual(ids.map((id) => [id, id % 2 ? WEB_ANSWER : 'NXDOMAIN -']));
});

test('what is not a query is dropped, and a query that cannot be served is told why', async () => {
  const { socket, replies } = await open(proxy.port);
  const messages = [
    Buffer.of(1, 2, 3),
    Buffer.from('GET / HTTP/1.1\r\n\r\n'),
    queryBytes(WEB, 'A', { id: 1, type: 'response' }),
    queryBytes(WEB, 'A', { id: 2, questions: [] }),
    queryBytes(WEB, 'AXFR', { id: 3 }),
  ];
  socket.end(Buffer.concat(messages.map(framed)));
  expect((await replies).map(readReply).map(({ id, rcode }) => `${id} ${rcode}`)).toEqual(['2 FORMERR', '3 NOTIMP']);
});

test('arbitrary bytes get a well-formed response or none, and the proxy goes on answering', async () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const damaged = edits.map((list) => {
    const bytes = queryBytes(WEB);
    for (const [at, byte] of list) bytes[at % bytes.length] = byte;
    return bytes;
  });
  const message = fc.oneof(damaged, fc.uint8Array({ maxLength: 600, size: 'max' }).map(Buffer.from));
  const udp = createSocket('udp4');
  later(() => udp.close());
  let answered = 0;
  const property = fc.asyncProperty(fc.array(message, { minLength: 10, maxLength: 20 }), async (messages) => {
    for (const each of messages) udp.send(each, proxy.port, '127.0.0.1');
    const { socket, replies } = await open(proxy.port);
    socket.end(Buffer.concat([...messages.map(framed), messages[0].subarray(0, 9)]));
    for (const reply of await replies) {
      answered++;
      expect(dnsPacket.decode(reply).type).toBe('response');
      expect(messages.some((each) => each.subarray(0, 2).equals(reply.subarray(0, 2)))).toBe(true);
    }
    expect((await proxy.ask(WEB)).text).toBe(WEB_ANSWER);
  });
  await fc.assert(property, { seed: 5300, numRuns: 60 });
  expect(answered).toBeGreaterThan(100);
  expect(await proxy.metric('queries_total{result="dropped"}')).toBeGreaterThan(100);
});

test('by default it answers local clients only', () => {
  const allowed = new AllowList(undefined);
  const local = [
    '127.0.0.9',
    '::1',
    '10.1.2.3',
    '::ffff:172.31.0.1',
    '192.168.0.1',
    '100.127.0.1',
    'fd00::1',
    'fe80::1%eth0',
  ];
  const own = ownInterfaces().map(({ address }) => address);
  const strangers = ['8.8.8.8', '::ffff:8.8.8.8', '172.32.0.1', '100.128.0.1', '2001:db8:dead::1'];
  expect([...local, ...own, ...strangers].filter((address) => !allowed.has(address))).toEqual(strangers);
});

test.runIf(hasIPv6 && process.platform === 'linux')('a config file sets both families and who may ask', async () => {
  const port = await freePort();
  const config = { apiVersion: 'kubedoh/v1alpha1', kind: 'ProxyConfiguration', url: worker.url, cluster: 'west' };
  const file = tempFile('proxy.json', { ...config, allow: ['127.0.0.2', '::1/128'] });
  const flags = ['--config', file, '--cluster', 'east', '--listen', `127.0.0.1:${port}`, '--listen', `[::1]:${port}`];
  const strict = await startProxy(worker, flags, { env: { KUBEDOH_URL: '' } });
  for (const route of [{ from: '127.0.0.2' }, { host: '::1' }]) {
    expect(readReply(await exchangeUdp(port, queryBytes(WEB), route)).text).toBe(WEB_ANSWER);
  }
  expect(await strict.ask(WEB)).toMatchObject({ text: 'REFUSED -', errors: '18 see --allow' });
  const { socket, replies } = await open(port);
  socket.end(framed(queryBytes(WEB)));
  expect(await replies).toEqual([]);
});

test('SIGTERM lets queries in flight finish, and idle connections cannot lock a client out', async () => {
  const held = [];
  const gate = createServer((request, response) => {
    if (request.url.includes('dns-query')) held.push(() => response.writeHead(502).end());
    else response.writeHead(502).end();
  });
  const draining = await startProxy({ env: { KUBEDOH_URL: await serveOnLoopback(gate) } }, [], { ready: false });
  expect([await draining.isReady(), (await fetch(`${draining.metricsUrl}/healthz`)).status]).toEqual([false, 200]);
  const oldest = await open(draining.port);
  for (let count = 1; count < MAX_CONNECTIONS; count++) await open(draining.port);
  const replies = Promise.all([draining.ask(WEB), draining.askTcp(`other.${WEB}`)]);
  await oldest.replies;
  const taken = async () =>
    (await draining.metric('queries_in_flight')) + (await draining.metric('queries_total{result="failed"}'));
  await until(async () => (await taken()) >= 2, 'both queries to arrive');
  const exited = draining.server.stop();
  await draining.server.output(/stopping/);
  for (const release of held) release();
  expect((await replies).map(({ rcode }) => rcode)).toEqual(['SERVFAIL', 'SERVFAIL']);
  expect(await exited).toBe(0);
});

test.for([
  [['--listen', '5300'], 2, /--listen: .*must be HOST:PORT/],
  [['--fallback', 'dns.test'], 2, /--fallback: .*must be IP or IP:PORT/],
  [['--allow', '10.0.0.0/33'], 2, /--allow: .*must be a CIDR/],
  [['--fallback', '127.0.0.1:5300'], 2, /127.0.0.1:5300 is this proxy/],
  [['--listen', '127.0.0.1:53', '--fallback-from', '-'], 2, /no nameserver other than this proxy/],
  [['--listen', 'TAKEN'], 1, /cannot listen on .*Choose another address with --listen/],
])('%j is refused', async ([flags, code, message]) => {
  const args = flags.map((flag) => flag.replace('TAKEN', `127.0.0.1:${proxy.port}`));
  const result = await worker.cli(['proxy', ...args], { input: 'search lan\nnameserver 127.0.0.1 # itself\n' });
  expect(result).toMatchObject({ code, stderr: expect.stringMatching(message) });
});

test('a connection that never finishes a query is closed', async () => {
  expect(await silent.replies).toEqual([]);
});
