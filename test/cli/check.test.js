import { generateKeyPairSync } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { beforeAll, expect, test } from 'vitest';
import { checkTransport } from '../../src/cli/check/clients.ts';
import * as health from '../../src/cli/check/health.ts';
import { runChecks } from '../../src/cli/commands/check.ts';
import { service } from '../support/objects.ts';
import { freePort, serveOnLoopback, until } from '../support/processes.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

let worker;
let frontUrl;
/** The front gives each request to this, with a function that passes it on to the Worker. */
let meddle;

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  const front = createServer(async (request, response) => {
    const body = request.method === 'POST' ? await buffer(request) : undefined;
    const pass = async (changed) => {
      const { 'content-length': _, ...headers } = { ...request.headers, 'accept-encoding': 'identity', ...changed };
      const reply = await fetch(worker.url + request.url, { method: request.method, headers, body });
      return { status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.bytes() };
    };
    const reply = await meddle(request, pass);
    response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  frontUrl = await serveOnLoopback(front);
});

const check = (token = ADMIN, url = worker.url) => runChecks({ url, token: async () => token });
const failuresIn = (findings) => findings.filter(({ status }) => status === 'failure');
const failedChecks = async (...args) => failuresIn(await check(...args)).map(({ check }) => check);

test('a sound deployment passes every check, with a warning for plain HTTP, and nothing changes', async () => {
  const { events } = await worker.api('GET', '/v1/events');
  const { code, stdout } = await worker.cli(['check', '-o', 'json']);
  const { ok, checks } = JSON.parse(stdout);
  expect([code, ok]).toEqual([0, true]);
  expect(Object.fromEntries(checks.map(({ check, status }) => [check, status]))).toEqual({
    transport: 'warning',
    'bot challenges': 'ok',
    Worker: 'ok',
    'DoH by GET': 'ok',
    'DoH by POST': 'ok',
    'Content-Length': 'ok',
    'shared cache': 'ok',
    'clock skew': 'ok',
    'gzipped upload': 'ok',
    Registry: expect.stringMatching(/ok|warning/),
    checkpoints: expect.stringMatching(/ok|warning/),
    'KV budget': 'ok',
    'row budget': 'ok',
    clusters: 'ok',
  });
  expect((await worker.api('GET', '/v1/events')).events).toEqual(events);
});

const page = (status, headers) => ({ status, headers: { 'content-type': 'text/html', ...headers }, body: 'No.' });

test.for([
  ['bot challenges', ({ headers }, pass) => (headers['user-agent'] ? pass() : page(403))],
  ['DoH by GET', ({ url }, pass) => (url.includes('?dns=') ? page(200) : pass())],
  ['DoH by POST', ({ method, url }, pass) => (`${method} ${url}` === 'POST /dns-query' ? page(405) : pass())],
  ['gzipped upload', (_, pass) => pass({ 'content-encoding': 'identity' })],
  ['shared cache', (_, pass) => pass({ authorization: `Bearer ${ADMIN}` })],
  [
    'Content-Length',
    async (_, pass) => {
      const reply = await pass();
      delete reply.headers['content-length'];
      return reply;
    },
  ],
])('a front that breaks "%s" fails that check alone', async ([name, fault]) => {
  meddle = fault;
  expect(await failedChecks(ADMIN, frontUrl)).toEqual([name]);
});

test('each upstream and identity is tried, and no secret in a URL is repeated', async () => {
  const key = generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ format: 'jwk' });
  const outside = await serveOnLoopback(
    createServer(async (request, response) => {
      if (request.url === '/keys') return response.end(JSON.stringify({ keys: [key] }));
      if (request.url !== '/dns-query') return response.writeHead(404).end();
      const message = await buffer(request);
      message[2] |= 0x80;
      response.end(message);
    }),
  );
  const identity = (cluster, keys) => ({ cluster, issuer: 'https://issuer.example', subject: cluster, ...keys });
  await worker.configure({
    upstreams: [`${outside}/dns-query`, `${outside}/secret`],
    clusterIdentities: [
      identity('stored', { jwks: { keys: [key] } }),
      identity('fetched', { jwksUri: `${outside}/keys` }),
      identity('lost', { jwksUri: `${outside}/secret` }),
      identity('garbled', { jwks: { keys: [{ ...key, x: key.y }] } }),
    ],
  });
  const { code, stdout } = await worker.cli(['check'], { env: { KUBEDOH_TOKEN: await worker.token('view') } });
  expect(code).toBe(1);
  expect([...stdout.matchAll(/^(\w+) +((?:upstream|identity) \w+)/gm)].map(([, ...row]) => row.join(' '))).toEqual([
    'ok upstream 1',
    'failure upstream 2',
    'ok identity stored',
    'ok identity fetched',
    'failure identity lost',
    'failure identity garbled',
  ]);
  expect(stdout).toMatch(/answered HTTP 404\n +Correct or remove it/);
  expect(stdout).toMatch(/warning +cluster stored +it has an identity, but no push from it has been accepted/);
  expect(stdout).not.toContain('secret');
  await worker.configure({});
});

test('a lesser token checks what it may, and a wrong token or URL fails', async () => {
  const limited = (await worker.api('POST', '/v1/tokens', { role: 'view', namespaces: ['shop'] })).token;
  for (const token of [limited, await worker.token('query')]) {
    const findings = await check(token);
    expect([failuresIn(findings), findings.at(-1)]).toMatchObject([[], { check: 'token', status: 'warning' }]);
  }
  expect(await failedChecks('kdh_wrong')).toEqual(['token']);
  expect(await failedChecks('')).toEqual(['token']);
  expect(await failedChecks(ADMIN, `http://127.0.0.1:${await freePort()}`)).toEqual(['Worker']);
});

test('a stale cluster fails unless it is drained, and a Registry that is down fails', async () => {
  await worker.push('west', service('shop/web', { ips: ['10.97.0.1'] }), { intervalMs: 1000 });
  await until(async () => (await worker.show('west')).stale, 'west to go stale');
  expect(await failedChecks()).toEqual(['cluster west']);
  await worker.api('POST', '/v1/clusters/west/drain');
  expect(await failedChecks()).toEqual([]);

  await worker.checkpointed();
  await worker.stop();
  worker = await startWorker({ dataDir: worker.dataDir, registryDown: true });
  expect(await failedChecks()).toContain('Registry');
});

test('measurements are judged by their thresholds', () => {
  const clock = (seconds) => health.checkClock({ time: new Date(seconds * 1000).toISOString() }, 100_000, 130_000);
  const reporting = (count) => health.checkRequestBudget(Array(count).fill({ intervalSeconds: 15 }));
  const statuses = (...findings) => findings.map(({ status }) => status).join(' ');
  expect(statuses(...[39, 89, 115, 141, 191].map(clock))).toBe('failure warning ok warning failure');
  expect(statuses(...[250, 251].map(health.checkDistance))).toBe('ok warning');
  expect(statuses(...[0, 1].map(health.checkCheckpoints))).toBe('ok warning');
  expect(statuses(...[1000, 800].map((budget) => health.checkKvBudget(760, budget)))).toBe('ok warning');
  const rows = (written, time, budget = 1000) => health.checkRowBudget(written, budget, `2026-01-01T${time}:00Z`);
  expect(statuses(rows(800, '23:00'), rows(801, '23:00'), rows(9999, '23:00', 0))).toBe('ok warning ok');
  expect(statuses(rows(500, '12:00'), rows(501, '12:00'), rows(250, '00:00'))).toBe('ok warning ok');
  expect(statuses(reporting(8), reporting(9))).toBe('ok warning');
  expect(checkTransport({ url: 'http://dns.example.com' }).status).toBe('failure');
});
