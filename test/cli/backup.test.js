import { generateKeyPairSync } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { BIN, run, tempFile } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startServe, startWorker } from '../support/worker.ts';

const NAMES = [
  'web.shop.lb.fleet.internal',
  'web.shop.svc.clusterset.local',
  'web.shop.svc.cluster.local',
  'shop.corp.example',
  'none.corp.example',
];

const objectsOf = (number, namespace, created) => [
  service('shop/web', {
    ips: [`10.96.0.${number}`],
    endpoints: [`10.0.0.${number}`],
    balancer: [`192.0.2.${number}`],
    exported: true,
    annotations: {
      'service.alpha.kubernetes.io/static-ip': 'true',
      'service.alpha.kubernetes.io/dns-label-name': 'store',
    },
  }),
  ingress(`${namespace}/web`, { 'shop.corp.example': [] }, { balancer: [`192.0.2.1${number}`], created }),
];

let source;
let target;
let backup;
let file;
const tokens = {};

beforeAll(async () => {
  [source, target] = await Promise.all([startWorker(), startServe()]);
  await source.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }] });
  // The rival's Ingress is the older, so only the order of the pushes says who owns the hostname.
  await source.push('east', objectsOf(1, 'shop', 2025));
  await source.push('west', objectsOf(2, 'rival', 2015));
  await source.api('POST', '/v1/shared-names/web.shop/drain', { cluster: 'west', reason: 'a slow disk' });
  const requests = { query: {}, view: { namespaces: ['shop'] }, push: { cluster: 'east' }, metrics: {} };
  for (const [role, request] of Object.entries(requests)) {
    tokens[role] = await source.api('POST', '/v1/tokens', { role, name: `the ${role} one`, ...request });
  }
  await source.api('DELETE', `/v1/tokens/${tokens.metrics.id}`);
  const jwks = { keys: [generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ format: 'jwk' })] };
  const identity = {
    issuer: 'https://north.example',
    subject: 'system:serviceaccount:kubedoh:exporter',
    jwks,
    uid: 'n',
  };
  await source.api('PUT', '/v1/clusters/north/identity', identity);
  backup = await source.cli(['backup']);
  file = tempFile('fleet.backup', backup.stdout);
});

const eventsOf = async (worker) => (await worker.api('GET', '/v1/events')).events;

async function answersOf(worker) {
  const asked = NAMES.flatMap((name) =>
    ['east', 'west'].map((home) => worker.ask(name, 'A', { home, token: tokens.query.token })),
  );
  return (await Promise.all(asked)).map(({ rcode, answers }) => ({ rcode, answers }));
}

test('a backup holds no token', () => {
  expect(backup).toMatchObject({ code: 0, stderr: '' });
  expect(backup.stdout).not.toMatch(/kdh_|test-admin-token/);
});

test('a backup that cannot be written fails', async () => {
  const result = await run('sh', ['-c', '"$0" "$1" backup > /dev/full', process.execPath, BIN], { env: target.env });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/^kubedoh: .*no space left.*\n$/) });
});

describeWith(['script'], 'on a terminal', () => {
  test('a backup is refused', async () => {
    const result = await run('script', ['-qec', `'${process.execPath}' '${BIN}' backup`, '/dev/null'], {
      env: source.env,
    });
    expect(result).toMatchObject({ code: 2, stdout: expect.stringContaining('kubedoh backup > fleet.backup') });
  });
});

test('a cut-off file changes nothing', async () => {
  const before = await eventsOf(target);
  const result = await target.cli(['restore', '-'], { input: backup.stdout.slice(0, -20) });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('standard input is cut off') });
  expect(await target.api('GET', '/v1/clusters')).toEqual([]);
  expect(await eventsOf(target)).toEqual(before);
});

test('a backup restored on an empty server gives the same answers, tokens and events', async () => {
  const own = await eventsOf(target);
  const result = await target.cli(['restore', file]);
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('with 2 clusters') });
  for (const role of ['query', 'view', 'push']) expect(result.stdout).toContain(tokens[role].id);

  for (const path of ['/v1/tokens', '/v1/identities', '/v1/config', '/v1/config/history', '/v1/shared-names']) {
    expect(await target.api('GET', path), path).toEqual(await source.api('GET', path));
  }
  const restored = expect.objectContaining({ type: 'backup.restored' });
  expect(await eventsOf(target)).toEqual([...(await eventsOf(source)), ...own, restored]);
  const answers = await answersOf(target);
  expect(answers).toEqual(await answersOf(source));
  expect(JSON.stringify(answers)).toContain('192.0.2.11');
  expect((await target.show('west')).warnings).toEqual((await source.show('west')).warnings);
  expect((await target.request('/metrics', { token: tokens.metrics.token })).status).toBe(401);
  await target.checkpointed();
});

test('a fleet with clusters needs --force, which revives no revoked token and keeps the one in use', async () => {
  await target.api('DELETE', `/v1/tokens/${tokens.query.id}`);
  const mine = await target.api('POST', '/v1/tokens', { role: 'admin' });
  const newer = await target.api('POST', '/v1/tokens', { role: 'query' });
  const env = { KUBEDOH_TOKEN: mine.token };
  expect(await target.cli(['restore', file], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--force'),
  });

  const result = await target.cli(['restore', file, '--force', '-o', 'json'], { env });
  expect(JSON.parse(result.stdout)).toMatchObject({
    tokensBroughtBack: [],
    tokensStillRevoked: [{ id: tokens.query.id }],
    tokensRemoved: [{ id: newer.id }],
    tokensKept: [{ id: mine.id }],
  });
  const statusFor = async ({ token }) => (await target.request('/v1/client-info', { token })).status;
  expect(await Promise.all([tokens.query, newer, mine].map(statusFor))).toEqual([401, 401, 200]);
});
