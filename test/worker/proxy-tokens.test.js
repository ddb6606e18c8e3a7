import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { service } from '../support/objects.ts';
import { serveOnLoopback } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const NAME = 'web.shop.svc.cluster.local';
const ISSUER = 'https://kubernetes.default.svc';
const EXPORTER = 'system:serviceaccount:kubedoh:kubedoh-exporter';
const PROXY = 'system:serviceaccount:kubedoh:kubedoh-proxy';
const SKEW_SECONDS = 60;

let worker;
let issuerUrl;
const keys = {};
const fetched = [];

const inSeconds = (seconds) => Date.now() / 1000 + seconds;
const claims = (changes) => ({ iss: ISSUER, sub: PROXY, aud: ['kubedoh'], exp: inSeconds(3600), ...changes });
const sign = (cluster, changes) =>
  new SignJWT(claims(changes)).setProtectedHeader({ alg: 'ES256', kid: cluster }).sign(keys[cluster].privateKey);
const entry = (cluster, fields = { jwks: keys[cluster].jwks }) => ({
  cluster,
  issuer: ISSUER,
  subject: EXPORTER,
  proxySubject: PROXY,
  ...fields,
});
const remoteEntry = (cluster, path) => entry(cluster, { jwksUri: issuerUrl + path });
const trust = (...clusterIdentities) => worker.configure({ clusterIdentities });
const status = async (token, path = `/dns-query?name=${NAME}`) => (await worker.request(path, { token })).status;
const answer = async (token, home) => (await worker.ask(NAME, 'A', { token, home })).text;

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  await worker.push('west', service('shop/web', { ips: ['10.96.0.2'] }));
  for (const kid of ['east', 'west', 'stranger']) {
    const { privateKey, publicKey } = await generateKeyPair('ES256');
    keys[kid] = { privateKey, jwks: { keys: [{ ...(await exportJWK(publicKey)), kid }] } };
  }
  // The first part of a path says whose keys it serves.
  const issuer = createServer(({ url }, response) => {
    fetched.push(url);
    const jwks = keys[url.split('/')[1]]?.jwks;
    response.writeHead(jwks || url === '/junk' ? 200 : 500).end(JSON.stringify(jwks ?? {}));
  });
  issuerUrl = await serveOnLoopback(issuer);
});

beforeEach(async () => {
  fetched.length = 0;
  await trust(entry('east'), entry('west'));
});

test('clusters that share an issuer and a subject are told apart by their keys, and each is its own home', async () => {
  expect(await answer(await sign('east'))).toBe('NOERROR A 10.96.0.1');
  expect(await answer(await sign('west'))).toBe('NOERROR A 10.96.0.2');
  const info = await worker.request('/v1/client-info', { token: await sign('west') });
  expect(await info.json()).toMatchObject({ role: 'query', home: 'west' });
});

test('as with any query token, the URL may name another home', async () => {
  expect(await answer(await sign('east'), 'west')).toBe('NOERROR A 10.96.0.2');
});

test.for([
  ["the exporter's token", () => sign('east', { sub: EXPORTER })],
  ['no subject', () => sign('east', { sub: undefined })],
  ['another issuer', () => sign('east', { iss: 'https://other.example' })],
  ['another audience', () => sign('east', { aud: ['api'] })],
  ['no expiry', () => sign('east', { exp: undefined })],
  ['an expired token', () => sign('west', { exp: inSeconds(-90) })],
  ['an unknown key', () => sign('stranger')],
  ['no signature', () => new UnsecuredJWT(claims()).encode()],
  ['a token that is too long', () => sign('east', { padding: 'x'.repeat(13_000) })],
  ['not a JWT', () => 'a.b.c'],
])('%s cannot query', async ([, make]) => {
  const token = await make();
  expect([await status(token), await status(token, '/v1/client-info')]).toEqual([401, 401]);
});

test('an entry with no proxySubject lets nobody query', async () => {
  await trust({ ...entry('east'), proxySubject: undefined });
  for (const sub of [PROXY, EXPORTER, undefined]) expect(await status(await sign('east', { sub }))).toBe(401);
});

test('a token that has queried can do nothing else', async () => {
  const token = await sign('east');
  expect(await status(token)).toBe(200);
  for (const path of ['/v1/clusters/east/head', '/v1/clusters', '/v1/config', '/v1/tokens', '/metrics'])
    expect(await status(token, path), path).toBe(401);
});

test('a remembered token ends when it expires', async () => {
  const token = await sign('east', { exp: Math.ceil(inSeconds(3 - SKEW_SECONDS)) });
  expect(await status(token)).toBe(200);
  await expect.poll(() => status(token), { timeout: 15_000 }).toBe(401);
});

test.for([
  ['is removed', () => entry('west')],
  ['has other keys', () => entry('east', { jwks: keys.stranger.jwks })],
  ['has another proxySubject', () => ({ ...entry('east'), proxySubject: 'system:serviceaccount:a:b' })],
])('a remembered token ends when its identity %s', async ([, changed]) => {
  const token = await sign('east');
  expect(await status(token)).toBe(200);
  await trust(changed());
  expect([await status(token), await status(token, '/v1/client-info')]).toEqual([401, 401]);
});

test('a remembered token outlives changes to the rest of the catalog, and is not checked again', async () => {
  const [token, fresh] = [await sign('east'), await sign('east')];
  expect(await status(token)).toBe(200);
  // Checking either token from now on would fetch these keys first, since the URL names west.
  await trust(entry('east'), remoteEntry('west', '/west/untouched'));
  await worker.push('north', service('shop/web', { ips: ['10.96.0.3'] }));
  await answer(token, 'west');
  expect(fetched).toEqual([]);
  await answer(fresh, 'west');
  expect(fetched).toEqual(['/west/untouched']);
});

test.for(['/down', '/junk'])(
  'keys that cannot be loaded from %s are a 503, and are not asked for each time',
  async (path) => {
    await trust(entry('east'), remoteEntry('west', path), entry('north', { jwks: keys.stranger.jwks }));
    const token = await sign('west');
    for (let round = 0; round < 10; round++) expect(await status(token)).toBe(503);
    expect(await status(token, '/v1/client-info')).toBe(503);
    expect(fetched.length).toBeLessThan(8);
    expect(await status(await sign('east'))).toBe(200);
  },
);

test('among many clusters, a token is found by its key or by the URL, and a stranger costs 8 fetches', async () => {
  const ids = Array.from({ length: 30 }, (_, index) => `c${index}`);
  const inline = ids.map((id) => entry(`inline-${id}`, { jwks: keys.stranger.jwks }));
  const remote = ids.map((id) => remoteEntry(id, `/stranger/${id}`));
  await trust(...inline, ...remote, entry('east'), remoteEntry('west', '/west/many'));
  expect(await answer(await sign('east'))).toBe('NOERROR A 10.96.0.1');
  expect(await answer(await sign('west'), 'west')).toBe('NOERROR A 10.96.0.2');
  expect(await status(await sign('west'), '/v1/client-info?cluster=west')).toBe(200);
  expect(fetched).toEqual(['/west/many']);

  const { privateKey } = await generateKeyPair('ES256');
  const forged = await new SignJWT(claims()).setProtectedHeader({ alg: 'ES256', kid: 'none' }).sign(privateKey);
  expect(await status(forged)).toBe(401);
  expect(fetched).toHaveLength(1 + 8);
});

test('a config in which the proxy could push is refused', async () => {
  const cause = /proxySubject.*ServiceAccount of its own/;
  await expect(trust({ ...entry('east'), proxySubject: EXPORTER })).rejects.toThrow(cause);
  await expect(trust(entry('east'), { ...entry('east'), subject: PROXY, proxySubject: undefined })).rejects.toThrow(
    cause,
  );
});

test('a proxy is given the feed only if its identity has the role replica, and its socket ends with that', async () => {
  const token = await sign('east');
  const readFeed = () => worker.request('/v1/feed/changes', { token, method: 'POST', body: '{"name":"a"}' });
  expect((await readFeed()).status).toBe(403);
  for (const change of [{ proxyRole: 'query' }, { jwks: keys.stranger.jwks }]) {
    const replica = { ...entry('east'), proxyRole: 'replica' };
    await trust(replica);
    expect(await (await readFeed()).json()).toMatchObject({ home: 'east', format: 1 });
    expect(await answer(token)).toBe('NOERROR A 10.96.0.1');
    expect(await status(token, '/v1/clusters/east/head')).toBe(401);

    const socket = new WebSocket(`${worker.url}/v1/feed`, { headers: { authorization: `Bearer ${token}` } });
    const messages = [];
    await once(
      socket.on('message', (data) => messages.push(String(data))),
      'open',
    );
    const closed = once(socket, 'close');
    await trust({ ...replica, ...change });
    expect(String((await closed)[1])).toBe('unauthorized');
    expect(messages).toEqual([]);
  }
});
