import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { service } from '../support/objects.ts';
import { serveOnLoopback } from '../support/processes.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

const QUERY = '?name=web.shop.svc.cluster.local';

let worker;
const tokens = { admin: ADMIN, none: null, unknown: 'kdh_unknown' };
const status = async (path, token, init) => (await worker.request(path, { token, ...init })).status;

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  for (const role of ['query', 'view']) tokens[role] = await worker.token(role);
  tokens.push = await worker.token('push', 'east');
});

test('a stranger cannot learn whether a cluster exists', async () => {
  const path = `/clusters/nowhere/dns-query${QUERY}`;
  const callers = ['none', 'unknown', 'push', 'query'];
  expect(await Promise.all(callers.map((who) => status(path, tokens[who])))).toEqual([401, 401, 403, 404]);
});

test('a token is taken as the Basic password, and in the path only if its role is query', async () => {
  expect(
    await status(`/dns-query${QUERY}`, null, { headers: { authorization: `Basic ${btoa(`any:${tokens.query}`)}` } }),
  ).toBe(200);
  expect(await status(`/clusters/east/dns-query/${tokens.query}${QUERY}`, null)).toBe(200);
  for (const role of ['view', 'admin', 'push']) {
    const response = await worker.request(`/dns-query/${tokens[role]}${QUERY}`, { token: null });
    expect(response.status).toBe(403);
    expect(await response.text()).not.toContain(tokens[role]);
  }
});

test('a revoked or expired token stops working', async () => {
  const [revoked, expiring] = [
    await worker.api('POST', '/v1/tokens', { role: 'query' }),
    await worker.api('POST', '/v1/tokens', { role: 'query', expiresInSeconds: 2 }),
  ];
  for (const { token } of [revoked, expiring]) expect(await status(`/dns-query${QUERY}`, token)).toBe(200);
  await worker.api('DELETE', `/v1/tokens/${revoked.id}`);
  expect(await status(`/dns-query${QUERY}`, revoked.token)).toBe(401);
  await expect.poll(() => status(`/dns-query${QUERY}`, expiring.token)).toBe(401);
});

test('only hashes are stored, and none is listed', async () => {
  await worker.checkpointed();
  const catalog = await (await worker.kv()).get('catalog');
  const hash = createHash('sha256').update(tokens.view).digest('hex');
  expect([catalog.includes(hash), catalog.includes(tokens.view)]).toEqual([true, false]);
  expect(JSON.stringify(await worker.api('GET', '/v1/tokens'))).not.toMatch(new RegExp(`${hash}|kdh_`));
});

test('anonymousQueries opens resolving, and nothing else', async () => {
  await worker.configure({ anonymousQueries: true });
  expect([
    await status(`/dns-query${QUERY}`, null),
    await status(`/dns-query${QUERY}`, 'wrong'),
    await status('/v1/names', null),
  ]).toEqual([200, 401, 401]);
});

test("only an admin sees the secrets in an upstream's URL", async () => {
  await worker.configure({ upstreams: ['http://me:secret@127.0.0.1:9/dns-query/secret?key=secret'] });
  const upstream = async (path, token) => (await (await worker.request(path, { token })).json()).upstreams[0];
  expect(await upstream('/v1/config', ADMIN)).toContain('secret');
  expect([await upstream('/v1/config', tokens.view), await upstream('/configz', ADMIN)]).toEqual(
    Array(2).fill('http://***@127.0.0.1:9/***?***'),
  );
});

test('with no admin secret the Worker refuses, and says how to set it', async () => {
  const bare = await startWorker({ adminToken: '' });
  for (const path of [`/dns-query${QUERY}`, '/v1/clusters', '/readyz']) {
    const response = await bare.request(path, { token: null });
    expect([response.status, (await response.json()).detail]).toEqual([
      503,
      expect.stringContaining('wrangler secret put KUBEDOH_ADMIN_TOKEN'),
    ]);
  }
});

describe('clusterIdentities', () => {
  const claims = {
    iss: 'https://issuer.example',
    sub: 'system:serviceaccount:kubedoh:exporter',
    aud: ['kubedoh'],
    exp: Date.now() / 1000 + 3600,
  };
  const keys = {};
  const sign = (cluster, changes) =>
    new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg: 'ES256' }).sign(keys[cluster].privateKey);

  beforeAll(async () => {
    const jwks = {};
    for (const cluster of ['inline', 'remote']) {
      keys[cluster] = await generateKeyPair('ES256');
      jwks[cluster] = { keys: [await exportJWK(keys[cluster].publicKey)] };
    }
    const issuer = await serveOnLoopback(
      createServer(({ url, headers }, response) =>
        response
          .writeHead(url === '/keys' && /^kubedoh\//.test(headers['user-agent']) ? 200 : 500)
          .end(JSON.stringify(jwks.remote)),
      ),
    );
    const entry = (cluster, source) => ({ cluster, issuer: claims.iss, subject: claims.sub, ...source });
    await worker.configure({
      clusterIdentities: [
        entry('inline', { jwks: jwks.inline }),
        entry('remote', { jwksUri: `${issuer}/keys` }),
        entry('broken', { jwksUri: `${issuer}/none` }),
      ],
    });
  });

  test.for([
    ['inline keys', 'inline', () => sign('inline'), 200],
    ['keys by URL', 'remote', () => sign('remote'), 200],
    ['keys that cannot be fetched', 'broken', () => sign('remote'), 503],
    ["another cluster's key, with the same issuer and subject", 'inline', () => sign('remote'), 401],
    ['a cluster with no entry', 'east', () => sign('inline'), 401],
    ['another issuer', 'inline', () => sign('inline', { iss: 'https://other.example' }), 401],
    ['a clock 45 s ahead', 'inline', () => sign('inline', { nbf: Date.now() / 1000 + 45 }), 200],
    ['a clock 90 s ahead', 'inline', () => sign('inline', { nbf: Date.now() / 1000 + 90 }), 401],
    ['expired 30 s ago', 'inline', () => sign('inline', { exp: Date.now() / 1000 - 30 }), 200],
    ['expired 90 s ago', 'inline', () => sign('inline', { exp: Date.now() / 1000 - 90 }), 401],
    ['no expiry', 'inline', () => sign('inline', { exp: undefined }), 401],
    ['no signature', 'inline', () => new UnsecuredJWT(claims).encode(), 401],
    ['not a JWT', 'inline', () => 'a.b.c', 401],
  ])('%s', async ([, cluster, token, expected]) =>
    expect(await status(`/v1/clusters/${cluster}/head`, await token())).toBe(expected),
  );

  test('it may do nothing but push', async () => {
    expect(await status('/v1/clusters/inline', await sign('inline'))).toBe(401);
  });
});
