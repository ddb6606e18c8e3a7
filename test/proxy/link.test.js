import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { createServer as createTcpServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import * as packet from 'dns-packet';
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { addressFromBytes } from '../../src/dns/address.ts';
import { DNS_MESSAGE, Rcode, Type } from '../../src/dns/codes.ts';
import { generateCertificate } from '../../src/node/certificate.ts';
import { addressesInHosts } from '../../src/proxy/link/addresses.ts';
import { MAX_REQUESTS } from '../../src/proxy/link/connection.ts';
import { createWorkerLink, readReply } from '../../src/proxy/link/worker-link.ts';
import { TokenRefused, Unreachable } from '../../src/proxy/resolver.ts';
import { startNetworkProxy, startSocksProxy } from '../support/network-proxy.ts';
import { service } from '../support/objects.ts';
import { freePort, later, until } from '../support/processes.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

const WEB = { name: 'web.shop.svc.cluster.local', type: Type.A };
const addressesOf = ({ reply }) => reply.rrset.map(({ data }) => addressFromBytes(data));

function linkTo(url, { token = async () => ADMIN, ca, cluster, fallbacks = [] } = {}) {
  const logged = [];
  const log = { info: (message) => logged.push(message), warn: (message) => logged.push(message) };
  const link = createWorkerLink({ access: { url, token, ca }, cluster, fallbacks, log });
  later(() => link.close());
  return Object.assign(link, { logged });
}

/** Moves on the clock by which the link judges the age of its addresses and its token. */
function skipAhead(ms) {
  const now = Object.getPrototypeOf(performance).now.bind(performance);
  const offset = performance.now() - now() + ms;
  vi.spyOn(performance, 'now').mockImplementation(() => now() + offset);
}

async function listen(server, host, port) {
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(port, host), 'listening');
  later(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { sockets, port: server.address().port };
}

/** Stands in for the Worker, to misbehave as it will not. `fault` returns true if it has dealt with a request. */
async function startStandIn({ host = '127.0.0.1', port = 0, certificate, fault = () => false } = {}) {
  const requests = [];
  const server = certificate ? createTlsServer(certificate) : createServer();
  server.keepAliveTimeout = 0;
  server.on('request', async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    requests.push(request);
    if (!body || (await fault(request, response))) return;
    const { questions } = packet.decode(body);
    const answers = [{ name: questions[0].name, type: 'A', ttl: 5, data: host }];
    response.writeHead(200, { 'content-type': DNS_MESSAGE, 'kubedoh-hints': 'drawn, unheard-of' });
    response.end(packet.encode({ type: 'response', questions, answers }));
  });
  const listening = await listen(server, host, port);
  return { ...listening, requests, url: `http://${host}:${listening.port}` };
}

/** A resolver that gives `addresses` for every name, or SERVFAIL if there are none. */
async function startFallback(addresses) {
  const socket = createSocket('udp4');
  const fallback = { address: '127.0.0.1', addresses, asked: [] };
  socket.on('message', (message, peer) => {
    const { id, questions } = packet.decode(message);
    const [{ name, type }] = questions;
    fallback.asked.push(name);
    const answers = type === 'A' ? fallback.addresses.map((data) => ({ name, type, ttl: 1, data })) : [];
    const flags = packet.RECURSION_AVAILABLE | (fallback.addresses.length > 0 ? 0 : Rcode.SERVFAIL);
    socket.send(packet.encode({ id, type: 'response', flags, questions, answers }), peer.port, peer.address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  later(() => socket.close());
  return Object.assign(fallback, { port: socket.address().port });
}

beforeEach(() => {
  // The developer's own proxy settings must not reach the link, which runs in this process.
  for (const name of Object.keys(process.env)) if (/^(https?|no)_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

describe('with a real Worker', () => {
  let worker;
  beforeAll(async () => {
    worker = await startWorker();
    await worker.push('east', service('shop/web', { ips: ['10.96.0.7'] }));
    await until(async () => (await worker.ask(WEB.name, 'A', { home: 'east' })).answers.length > 0, 'the service');
  });

  test('it reads answers, denials, extended errors and the zones', async () => {
    const link = linkTo(worker.url, { cluster: 'east' });
    expect(addressesOf(await link.ask(WEB))).toEqual(['10.96.0.7']);
    const { reply: denial } = await link.ask({ ...WEB, name: `no-${WEB.name}` });
    expect(denial).toMatchObject({ rcode: Rcode.NXDOMAIN, authoritative: true, authority: [{ type: Type.SOA }] });
    const { reply: refusal } = await link.ask({ ...WEB, name: 'example.com' });
    expect(refusal).toMatchObject({ rcode: Rcode.REFUSED, errors: [{ code: 20 }] });
    expect((await link.clientInfo()).clusters).toMatchObject([{ id: 'east' }]);
    expect(link.logged).toEqual([]);
  });

  test('a refused token is logged once, and a new one is used at once', async () => {
    let token = 'kdh_revoked';
    const link = linkTo(worker.url, { cluster: 'east', token: async () => token });
    await expect(link.ask(WEB)).rejects.toThrow(TokenRefused);
    await expect(link.clientInfo()).rejects.toThrow(TokenRefused);
    expect(link.state).toBe('refused');
    token = ADMIN;
    expect(addressesOf(await link.ask(WEB))).toEqual(['10.96.0.7']);
    expect(link.logged).toEqual([expect.stringContaining('refused the token'), 'the Worker is answering']);
  });

  test('an unknown cluster is named once, however often the zones are read', async () => {
    const link = linkTo(worker.url, { cluster: 'eats' });
    await expect(link.ask(WEB)).rejects.toThrow(Unreachable);
    await link.clientInfo();
    await expect(link.ask(WEB)).rejects.toThrow('has no cluster eats');
    expect(link.logged).toEqual([expect.stringContaining('Compare --cluster with')]);
  });

  test('with no token it is refused, until the Worker allows anonymous queries', async () => {
    const link = linkTo(worker.url, { token: async () => undefined });
    await expect(link.clientInfo()).rejects.toThrow(TokenRefused);
    await worker.configure({ anonymousQueries: true });
    await expect.poll(() => link.clientInfo().catch(() => link.state)).toBe('up');
    expect(link.logged).toEqual([expect.stringContaining('needs a token'), 'the Worker is answering']);
  });
});

describe('requests', () => {
  test('they share a connection and one read of the token, which is read again later', async () => {
    const server = await startStandIn();
    const token = vi
      .fn()
      .mockResolvedValueOnce('old')
      .mockRejectedValueOnce(new Error('empty'))
      .mockResolvedValue('new');
    const link = linkTo(server.url, { token });
    for (let count = 0; count < 20; count++) expect((await link.ask(WEB)).hints).toEqual(['drawn']);
    // On a busy machine, a slow request may have been sent twice.
    expect(server.sockets.length).toBeLessThan(5);
    expect(token).toHaveBeenCalledTimes(1);
    for (const expected of ['Bearer old', 'Bearer new']) {
      skipAhead(10_000);
      await link.ask(WEB);
      expect(server.requests.at(-1).headers.authorization).toBe(expected);
    }
    expect(server.requests[0].url).toBe('/dns-query');
  });

  test.each([
    ['is reset', (request) => request.socket.resetAndDestroy()],
    ['has gone silent', () => true],
  ])('a kept connection that %s costs no query', async (_, misbehave) => {
    const used = new Set();
    const fault = (request) => (used.has(request.socket) ? misbehave(request) : !used.add(request.socket));
    const link = linkTo((await startStandIn({ fault })).url);
    await Promise.all([link.ask(WEB), link.ask(WEB), link.ask(WEB)]);
    expect(addressesOf(await link.ask(WEB))).toEqual(['127.0.0.1']);
    expect(link.logged).toEqual([]);
  });

  test.each([
    ["a CDN's challenge", 403, 'text/html', '<p>Are you human?'],
    ["a gateway's problem", 401, 'application/problem+json', '{"type":"about:blank"}'],
    ['a broken problem', 401, 'application/problem+json', 'null'],
    ['a captive portal', 200, 'text/html', '<p>Sign in'],
    ['an outage', 502, 'text/html', ''],
    ['a malformed message', 200, DNS_MESSAGE, 'abc'],
    ['an oversized message', 200, DNS_MESSAGE, Buffer.alloc(70_000)],
    ['another question', 200, DNS_MESSAGE, packet.encode({ type: 'response', questions: [{ name: 'a', type: 'A' }] })],
  ])('%s is neither an answer nor a refused token', async (_, status, type, body) => {
    const fault = (_request, response) => response.writeHead(status, { 'content-type': type }).end(body);
    const link = linkTo((await startStandIn({ fault })).url);
    await expect(link.ask(WEB)).rejects.toThrow(Unreachable);
    await expect(link.clientInfo()).rejects.toThrow(Unreachable);
    expect(link.state).toBe('unreachable');
    expect(link.logged).toHaveLength(1);
  });

  test('a hung Worker fails every query, holds no connection, and is used again when it wakes', async () => {
    let isHung = true;
    const server = await startStandIn({ fault: () => isHung });
    const link = linkTo(server.url);
    const failures = await Promise.all(Array.from({ length: 200 }, () => link.ask(WEB).catch((error) => error)));
    expect(failures.filter((error) => error instanceof Unreachable)).toHaveLength(200);
    await until(() => server.sockets.every((socket) => socket.destroyed), 'the connections to close');
    isHung = false;
    await link.ask(WEB);
    expect(link.logged).toEqual(['the Worker gave no answer within 2 s', 'the Worker is answering']);
  });

  test('a burst waits for a bounded number of connections', async () => {
    // With the timers stopped, no request stalls or expires however busy the machine is.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    try {
      const server = await startStandIn();
      const link = linkTo(server.url);
      await Promise.all(Array.from({ length: MAX_REQUESTS + 32 }, () => link.ask(WEB)));
      expect(server.sockets.length).toBeLessThanOrEqual(MAX_REQUESTS);
    } finally {
      vi.useRealTimers();
    }
  });
});

describe("the Worker's addresses", () => {
  test('it starts while neither the name nor the Worker is there', async () => {
    const port = await freePort();
    const fallback = await startFallback([]);
    const link = linkTo(`http://worker.test:${port}`, { fallbacks: [fallback] });
    await expect(link.ask(WEB)).rejects.toThrow(Unreachable);
    fallback.addresses = ['127.0.0.1'];
    skipAhead(1000);
    await expect(link.ask(WEB)).rejects.toThrow(Unreachable);
    const server = await startStandIn({ port });
    await link.ask(WEB);
    expect(server.requests[0].url).toBe('/dns-query?forward=false');
    expect(link.logged).toEqual([expect.stringContaining('cannot look up worker.test'), 'the Worker is answering']);
  });

  test('it moves past a closed address and a silent one, and stays with the one that works', async () => {
    const { port } = await startStandIn();
    const silent = await listen(createTcpServer(), '127.0.0.3', port);
    const fallback = await startFallback(['127.0.0.2', '127.0.0.3', '127.0.0.1']);
    const link = linkTo(`http://worker.test:${port}`, { fallbacks: [fallback] });
    for (let count = 0; count < 20; count++) expect(addressesOf(await link.ask(WEB))).toEqual(['127.0.0.1']);
    expect(silent.sockets.length).toBeGreaterThan(0);
    expect(silent.sockets.length).toBeLessThan(5);
  });

  test('it keeps them while look-ups fail, and follows a change', async () => {
    const { port } = await startStandIn();
    await startStandIn({ host: '127.0.0.2', port });
    const fallback = await startFallback(['127.0.0.1']);
    const link = linkTo(`http://worker.test:${port}`, { fallbacks: [fallback] });
    const askLater = async () => {
      skipAhead(30_000);
      return addressesOf(await link.ask(WEB));
    };
    await link.ask(WEB);
    Object.assign(fallback, { addresses: [], asked: [] });
    while (fallback.asked.length < 10) expect(await askLater()).toEqual(['127.0.0.1']);
    fallback.addresses = ['127.0.0.2'];
    await expect.poll(askLater).toEqual(['127.0.0.2']);
  });

  test('localhost and the hosts file come before the fallback', async () => {
    const { port } = await startStandIn();
    const fallback = await startFallback([]);
    await linkTo(`http://localhost:${port}`, { fallbacks: [fallback] }).ask(WEB);
    expect(fallback.asked).toEqual([]);
    const hosts = '# 10.0.0.1 dns\n10.0.0.2\tother DNS\r\n10.0.0.3 dns.corp # dns\n fd00::4 dns\nnonsense dns';
    expect(addressesInHosts(hosts, 'dns')).toEqual(['10.0.0.2', 'fd00::4']);
  });
});

describe('TLS', () => {
  let certificate;
  beforeAll(async () => {
    certificate = await generateCertificate(['worker.test']);
  });

  test("the certificate must be trusted, and for the Worker's name", async () => {
    const { port } = await startStandIn({ certificate });
    const fallbacks = [await startFallback(['127.0.0.1'])];
    await linkTo(`https://worker.test:${port}`, { fallbacks, ca: certificate.cert }).ask(WEB);
    const untrusting = linkTo(`https://worker.test:${port}`, { fallbacks });
    await expect(untrusting.ask(WEB)).rejects.toThrow(Unreachable);
    expect(untrusting.logged).toEqual([expect.stringContaining('--ca-file')]);
    const misnamed = linkTo(`https://other.test:${port}`, { fallbacks, ca: certificate.cert });
    await expect(misnamed.ask(WEB)).rejects.toThrow(Unreachable);
  });

  test.each([
    ['an HTTP proxy', async (routes) => (await startNetworkProxy(routes)).url],
    ['a SOCKS proxy', startSocksProxy],
  ])("through %s, one tunnel is kept and only the proxy's name is looked up", async (_, startProxy) => {
    const server = await startStandIn({ certificate });
    const proxyUrl = await startProxy({ 'worker.test:443': server.port });
    vi.stubEnv('HTTPS_PROXY', proxyUrl.replace('127.0.0.1', 'gate.test'));
    const fallback = await startFallback(['127.0.0.2', '127.0.0.1']);
    const link = linkTo('https://worker.test', { fallbacks: [fallback], ca: certificate.cert });
    for (let count = 0; count < 20; count++) await link.ask(WEB);
    expect(server.sockets.length).toBeLessThan(5);
    expect(new Set(fallback.asked)).toEqual(new Set(['gate.test']));
    expect(link.hostnames).toEqual(['worker.test', 'gate.test']);
  });
});

describe('which records are rotated', () => {
  const alias = { name: 'a', type: 'CNAME', data: 'b' };
  const address = { name: 'b', type: 'A', data: '10.0.0.1' };
  const signed = { typeCovered: 'A', algorithm: 13, labels: 1, signersName: 'b', signature: Buffer.alloc(64) };
  const signature = { name: 'b', type: 'RRSIG', data: signed };
  const pointer = { name: 'a', type: 'PTR', data: 'b' };

  test.each([
    ['addresses after a CNAME', 'A', [alias, address, address], { answers: 1, rrset: 2 }],
    ['signed addresses', 'A', [alias, address, address, signature], { answers: 4, rrset: 0 }],
    ['PTR records', 'PTR', [pointer, pointer], { answers: 2, rrset: 0 }],
  ])('%s', (_, type, answers, expected) => {
    const questions = [{ name: 'a', type }];
    const message = packet.encode({ type: 'response', questions, answers, additionals: [address] });
    const reply = readReply(message, { name: 'a', type: Type[type] });
    expect({ answers: reply.answers.length, rrset: reply.rrset.length }).toEqual(expected);
    expect(reply.additional).toHaveLength(1);
  });
});
