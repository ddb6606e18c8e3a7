import { beforeAll, expect, test, vi } from 'vitest';
import { app } from '../../src/worker/routes/app.ts';
import { queryBytes } from '../support/answers.ts';
import { service } from '../support/objects.ts';
import { ADMIN, startWorker } from '../support/worker.ts';

// The router is imported only to list its routes. The build supplies the console's files, so one stands for them all.
vi.mock('kubedoh:console', () => ({ default: [{ path: '/' }] }));
vi.mock('kubedoh:openapi', () => ({ default: '' }));
vi.mock('cloudflare:workers', () => ({}));

const STRANGERS = ['no token', 'unknown token'];
const ADMINS = ['admin', 'first admin'];
const OPERATORS = ['operator', ...ADMINS];
const FLEET_VIEWERS = ['view', ...OPERATORS];
const VIEWERS = ['limited view', ...FLEET_VIEWERS];
const IN_URL = ['query', 'limited query'];
const RESOLVERS = [...IN_URL, 'replica', ...VIEWERS];
const REPLICAS = ['replica', ...ADMINS];
const PUSHERS = ['push', ...ADMINS];
const EVERYONE = [...STRANGERS, 'push', "another cluster's push", 'metrics', ...RESOLVERS];

const dnsRows = ['', '/clusters/{cluster}', '/clusters/{cluster}/namespaces/{namespace}'].flatMap((prefix) =>
  [`GET ${prefix}/dns-query`, `POST ${prefix}/dns-query`, `GET ${prefix}/resolve`].flatMap((route) => [
    [route, RESOLVERS],
    [`${route}/{token}`, IN_URL],
  ]),
);

/** Who may use each route. Everybody else must be refused. */
const ALLOWED = {
  ...Object.fromEntries(dnsRows),
  'GET /': EVERYONE,
  'GET /healthz': EVERYONE,
  'GET /readyz': EVERYONE,
  'GET /version': EVERYONE,
  'GET /v1/proof': EVERYONE,
  'GET /openapi.json': EVERYONE,
  'GET /v1/client-info': RESOLVERS,
  'GET /metrics': ['metrics', ...VIEWERS],

  'GET /v1/clusters/{cluster}/head': PUSHERS,
  'POST /v1/clusters/{cluster}/shards': PUSHERS,
  'POST /v1/clusters/{cluster}/commit': PUSHERS,
  'POST /v1/clusters/{cluster}/heartbeat': PUSHERS,
  'GET /v1/clusters/{cluster}/look-ups': PUSHERS,
  'POST /v1/clusters/{cluster}/look-ups': PUSHERS,
  'PUT /v1/clusters/{cluster}/lease': PUSHERS,
  'POST /v1/clusters/{cluster}/lease/release': PUSHERS,

  'GET /v1/feed': REPLICAS,
  'POST /v1/feed/changes': REPLICAS,
  'POST /v1/feed/blobs': REPLICAS,

  'POST /v1/feed/probes': REPLICAS,
  'GET /v1/replicas': FLEET_VIEWERS,
  'POST /v1/replicas/disconnect': ADMINS,
  'GET /v1/clusters': VIEWERS,
  'GET /v1/clusters/{cluster}': VIEWERS,
  'GET /v1/clusters/{cluster}/dns': VIEWERS,
  'GET /v1/events': VIEWERS,
  'GET /v1/explain': VIEWERS,
  'GET /v1/answers': VIEWERS,
  'GET /v1/overview': VIEWERS,
  'GET /v1/names': VIEWERS,
  'GET /v1/shared-names': VIEWERS,
  'GET /v1/shared-names/{name}': VIEWERS,
  'GET /v1/shared-names/{name}/timeline': VIEWERS,
  'GET /v1/clusters/{cluster}/rehearsal': FLEET_VIEWERS,
  'GET /v1/config': FLEET_VIEWERS,
  'GET /v1/config/history': FLEET_VIEWERS,
  'GET /v1/config/history/{revision}': FLEET_VIEWERS,
  'GET /v1/identities': FLEET_VIEWERS,
  'GET /configz': FLEET_VIEWERS,
  'GET /v1/check': FLEET_VIEWERS,
  'GET /v1/check/upstreams/{index}': FLEET_VIEWERS,
  'GET /v1/check/identities/{index}': FLEET_VIEWERS,
  'POST /v1/check/upload': VIEWERS,

  'POST /v1/clusters/{cluster}/drain': OPERATORS,
  'POST /v1/clusters/{cluster}/undrain': OPERATORS,
  'POST /v1/shared-names/{name}/drain': OPERATORS,
  'POST /v1/shared-names/{name}/undrain': OPERATORS,

  'PUT /v1/clusters/{cluster}/identity': ADMINS,
  'POST /v1/clusters/{cluster}/adopt': ADMINS,
  'DELETE /v1/clusters/{cluster}': ADMINS,
  'POST /v1/shared-names/{name}/release': ADMINS,
  'POST /v1/shared-names/{name}/allow': ADMINS,
  'PUT /v1/config': ADMINS,
  'PUT /v1/config/federations': ADMINS,
  'POST /v1/config/rollback': ADMINS,
  'POST /v1/backup': ADMINS,
  'POST /v1/backup/pages': ADMINS,
  'POST /v1/restores': ADMINS,
  'POST /v1/restores/{id}/records': ADMINS,
  'POST /v1/restores/{id}/finish': ADMINS,
  'GET /v1/tokens': ADMINS,
  'POST /v1/tokens': ADMINS,
  'DELETE /v1/tokens/{id}': ADMINS,
};

let worker;
const tokens = { 'no token': null, 'unknown token': 'kdh_unknown', 'first admin': ADMIN };

beforeAll(async () => {
  worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'], exported: true }));
  for (const role of ['query', 'replica', 'metrics', 'view', 'operator', 'admin'])
    tokens[role] = await worker.token(role);
  for (const role of ['query', 'view']) {
    tokens[`limited ${role}`] = (await worker.api('POST', '/v1/tokens', { role, namespaces: ['shop'] })).token;
  }
  tokens.push = await worker.token('push', 'east');
  tokens["another cluster's push"] = await worker.token('push', 'west');
});

/** The Registry checks a role again, so these routes get a body that takes the request that far. */
function bodyFor(route) {
  if (route.startsWith('POST') && route.includes('/dns-query')) return queryBytes('web.shop.svc.cluster.local', 'A');
  return /\{name\}\/(un)?drain$/.test(route) ? JSON.stringify({ cluster: 'east' }) : undefined;
}

async function statusOf(route, token) {
  const [method, template] = route.split(' ');
  const cluster = method === 'DELETE' ? 'gone' : 'east';
  const values = { cluster, namespace: 'shop', name: 'web.shop', token: token ?? '' };
  const path = template.replace(/\{(\w+)\}/g, (_, parameter) => values[parameter] ?? '1');
  const response = await worker.request(`${path}?name=web.shop.svc.cluster.local`, {
    method,
    token: template.includes('{token}') ? null : token,
    body: bodyFor(route),
    headers: route.includes('/dns-query') ? { 'content-type': 'application/dns-message' } : {},
  });
  await response.arrayBuffer();
  return response.status;
}

test.for(Object.entries(ALLOWED))('%s', async ([route, allowed]) => {
  const [seen, expected] = [{}, {}];
  for (const who of EVERYONE) {
    const status = await statusOf(route, tokens[who]);
    // A caller who is let in may still be told that the request lacks a body, or names nothing that exists.
    seen[who] = [200, 204, 400, 404, 409].includes(status) ? 'let in' : status;
    const refusal = STRANGERS.includes(who) ? 401 : 403;
    expected[who] = allowed.includes(who) ? 'let in' : refusal;
  }
  expect(seen).toEqual(expected);
});

test('the table has a row for every route, and a caller for every role', async () => {
  const { paths } = await (await worker.request('/openapi.json')).json();
  // The DNS routes are only in the document, and a route that nobody described is only in the router.
  const described = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const routed = app.routes
    .filter(({ method }) => method !== 'ALL')
    .map(({ method, path }) => `${method} ${path.replace(/:(\w+)/g, '{$1}')}`);
  expect(Object.keys(ALLOWED).sort()).toEqual([...new Set([...described, ...routed])].sort());

  const roles = paths['/v1/tokens'].post.requestBody.content['application/json'].schema.properties.role.enum;
  expect(EVERYONE).toEqual(expect.arrayContaining(roles));
});
