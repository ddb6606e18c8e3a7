// Keeps what this release stores and pushes in test/fixtures/releases, so that every later release must take it.

import { generateKeyPairSync } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { VERSION } from '../src/base/version.ts';
import { jsonRequest } from '../src/node/worker-client.ts';
import { CONFORMANCE_OBJECTS } from '../test/support/answers.ts';
import { dnsEndpoint, ingress } from '../test/support/hostnames.ts';
import { manyServices, namespace, node, service, serviceImport } from '../test/support/objects.ts';
import { cleanUp, mustRun, root } from '../test/support/processes.ts';
import { startServe } from '../test/support/worker.ts';

const folder = join(root, 'test/fixtures/releases', VERSION);
if (existsSync(folder)) {
  console.error(`The data of ${VERSION} is already kept, and must not change: raise the version first.`);
  process.exit(1);
}

const annotations = {
  'kubedoh/policy': 'failover',
  'service.alpha.kubernetes.io/dns-label-name': 'store',
  'service.alpha.kubernetes.io/static-ip': 'true',
};
const member = (name, at) => [
  namespace('kube-system', `uid-${name}`),
  node('n', 'us', `us-${at}`),
  service('shop/web', {
    ips: [`10.96.${at}.1`],
    endpoints: [`10.${at}.0.1`],
    balancer: [`192.0.2.${at}`],
    exported: true,
    annotations,
  }),
  service('shop/db', { endpoints: [`db-0@10.${at}.0.2`, `db-0@fd00::${at}`], exported: true }),
  serviceImport('shop/imported', [`10.250.0.${at}`]),
  ingress(
    'shop/front',
    { 'shop.corp.example': ['web'], '*.apps.corp.example': ['web'] },
    { balancer: [`192.0.2.1${at}`] },
  ),
  dnsEndpoint('shop/proof', [['proof.corp.example', 'TXT', [`from ${name}`]]]),
  manyServices(600),
];
const QUESTIONS = [
  ['web.shop.svc.clusterset.local', 'A'],
  ['_http._tcp.web.shop.lb.fleet.internal', 'SRV'],
  ['db-0.west.db.shop.svc.clusterset.local', 'AAAA'],
  ['imported.shop.svc.clusterset.local', 'A', 'east'],
  ['store.app.fleet.internal', 'A'],
  ['web.shop.fed.svc.cluster.local', 'A', 'west'],
  ['svc-599.bulk.svc.east.fleet.internal', 'A'],
  ['1.2.96.10.in-addr.arpa', 'PTR', 'west'],
  ['db.shop.svc.clusterset.local', 'A', 'east'],
  ['shop.corp.example', 'A', 'west'],
  ['any.apps.corp.example', 'A'],
  ['proof.corp.example', 'TXT'],
  ['db.corp.example', 'A'],
  ['nothing.corp.example', 'A'],
];
/** What these routes show is kept only in the Registry, or is not seen in any answer. */
const PAGES = [
  '/v1/config',
  '/v1/config/history',
  '/v1/identities',
  '/v1/shared-names/shop.corp.example',
  '/v1/shared-names/db.shop',
];

const worker = await startServe();
const requests = [];
const sendRequest = worker.client.send.bind(worker.client);
const send = async (method, path, body) =>
  JSON.parse(String(await sendRequest(jsonRequest({ method, path, body }))) || 'null');
worker.client.send = (request) => {
  const { method, path, body } = request;
  const isGzipped = body?.[0] === 0x1f;
  requests.push({ method, path, body: body && JSON.parse(isGzipped ? gunzipSync(body) : body) });
  return sendRequest(request);
};
const settings = { intervalMs: 365 * 86_400_000 };
await worker.configure({ defaultCluster: 'spec' });
await worker.configure({
  defaultCluster: 'spec',
  federations: [{ name: 'fed', domain: 'example.com' }],
  hostZones: [{ domain: 'corp.example', delegation: { nameServers: ['ns1.example.com', 'ns2.example.com'] } }],
  records: [
    { name: 'db.corp.example', type: 'A', values: ['192.0.2.99'], probe: 'tcp:5432', priority: 1 },
    { name: 'db.corp.example', type: 'A', values: ['192.0.2.98'], probe: 'tcp:5432', priority: 2 },
    { name: 'corp.example', type: 'CAA', values: ['0 issue "ca.example"'] },
  ],
});
await worker.api('PUT', '/v1/clusters/east/identity', {
  uid: 'uid-east',
  issuer: 'https://east.example',
  subject: 'system:serviceaccount:kubedoh:kubedoh-exporter',
  jwks: { keys: [generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ format: 'jwk' })] },
});
await worker.push('spec', CONFORMANCE_OBJECTS, settings);
await worker.push('east', member('east', 1), settings);
await worker.push('west', member('west', 2), settings);
await worker.push('west', member('west', 2), settings);
await worker.api('POST', '/v1/clusters/west/drain', { reason: 'new kernel' });
await worker.api('POST', '/v1/shared-names/db.shop/drain', { cluster: 'east', reason: 'bad rollout' });
const limited = await send('POST', '/v1/tokens', { role: 'query', namespaces: ['shop'] });
const revoked = await send('POST', '/v1/tokens', { role: 'query' });
await send('DELETE', `/v1/tokens/${revoked.id}`);
await send('POST', '/v1/tokens', { role: 'replica' });
const token = await worker.token('query');
await worker.checkpointed();

const answers = [];
for (const [name, type, home] of QUESTIONS)
  answers.push({ name, type, home, text: (await worker.ask(name, type, { home })).text });
const clusters = (await send('GET', '/v1/clusters')).map(({ id, revision, state }) => ({ id, revision, state }));
const pages = {};
for (const path of PAGES) pages[path] = await send('GET', path);
const tokens = { limited: limited.token, revoked: revoked.token };
const { stdout: backup } = await worker.cli(['backup']);
await worker.server.stop();

const expected = { token, tokens, clusters, answers, pages };
mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'expected.json'), `${JSON.stringify(expected, null, 2)}\n`);
writeFileSync(join(worker.dataDir, 'requests.json'), JSON.stringify(requests));
writeFileSync(join(worker.dataDir, 'fleet.backup'), backup);
// serve writes its config afresh at every start.
const flags = ['--owner=0', '--group=0', '--exclude=workerd.capnp'];
await mustRun('tar', [...flags, '-czf', join(folder, 'data.tar.gz'), '-C', worker.dataDir, '.']);
await cleanUp();
