import { beforeAll, expect, test } from 'vitest';
import { ingress } from '../support/hostnames.ts';
import { service } from '../support/objects.ts';
import { until } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const NAME = 'web.shop.lb.fleet.internal';

let worker;
let asOperator;
let limited;
const read = async (path, token) => (await worker.request(path, { token })).text();

beforeAll(async () => {
  worker = await startWorker();
  await worker.configure({ hostZones: [{ domain: 'corp.example', namespaces: ['*'] }] });
  for (const [at, cluster] of ['east', 'west'].entries()) {
    await worker.push(cluster, [
      service('shop/web', { ips: ['10.96.0.1'], endpoints: ['10.0.0.1'], balancer: [`192.0.2.${at + 1}`] }),
      ingress('shop/site', { 'both.corp.example': [] }, { annotations: { 'kubedoh/weight': '5' } }),
    ]);
  }
  const env = { KUBEDOH_TOKEN: await worker.token('operator') };
  asOperator = (...args) => worker.cli(args, { env });
  limited = (await worker.api('POST', '/v1/tokens', { role: 'view', namespaces: ['shop'] })).token;
});

test('an operator drains a name and a cluster, reads why, and undoes it', async () => {
  const first = await asOperator('names', 'drain', 'web.shop', '--cluster=east', '--reason=bad rollout', '--for=2h');
  const [, until] = /^web.shop is drained in east until (\S+)\.\n$/.exec(first.stderr);
  expect((Date.parse(until) - Date.now()) / 3_600_000).toBeCloseTo(2, 1);
  expect((await worker.ask(NAME)).text).toBe('NOERROR A 192.0.2.2');

  const second = await asOperator('clusters', 'drain', 'west', '--reason', 'new kernel', '--for', '1d');
  expect(second.stderr).toContain(`west is drained for 1d.\nwarning: no healthy cluster is left for ${NAME}.`);

  const commands = [
    ['clusters', 'show', 'east'],
    ['clusters', 'show', 'west'],
    ['names', 'list'],
  ];
  const [east, west, list] = await Promise.all(commands.map(async (args) => (await asOperator(...args)).stdout));
  expect(east).toContain(`web.shop, until ${until}: bad rollout`);
  expect(west).toMatch(/Drained: +until \S+: new kernel/);
  expect(list).toMatch(/web.shop.lb.* drained in east,west/);

  for (const path of [`/v1/explain?name=${NAME}`, '/v1/shared-names/web.shop']) {
    expect(await read(path)).toContain(`the name is drained in this cluster, until ${until}: bad rollout`);
    expect(await read(path)).toMatch(/the cluster is drained, until \S+: new kernel/);
    expect(await read(path, limited)).toContain(`the name is drained in this cluster, until ${until}"`);
  }
  const pages = [`/v1/explain?name=${NAME}`, '/v1/shared-names/web.shop', '/v1/clusters', '/v1/clusters/east'];
  const unprivileged = [read(`/resolve?name=${NAME}`), ...pages.map((path) => read(path, limited))];
  expect((await Promise.all(unprivileged)).join()).not.toMatch(/rollout|kernel/);

  const undone = await asOperator('names', 'undrain', 'web.shop', '--cluster', 'east');
  expect(undone.stderr).toBe('web.shop is no longer drained in east.\n');
  expect((await worker.ask(NAME)).text).toBe('NOERROR A 192.0.2.1');
});

test.for([
  [undefined, 204],
  ['{"reason":"\\u001b[2J"}', 400],
  ['{"forSeconds":0}', 400],
  ['{"for":"2h"}', 400],
])('a drain with the body %s gets %i', async ([body, status]) => {
  expect((await worker.request('/v1/clusters/west/drain', { method: 'POST', body })).status).toBe(status);
});

test('a limited token is not told of a policy that another namespace may have set', async () => {
  expect(await read('/v1/clusters/east')).toContain('kubedoh/weight is ignored');
  expect(await read('/v1/clusters/east', limited)).not.toContain('kubedoh/weight');
});

test('a drain does not hide that a cluster is stale', async () => {
  await worker.push('silent', [], { intervalMs: 1000 });
  await worker.api('POST', '/v1/clusters/silent/drain');
  await until(async () => (await worker.show('silent')).stale, 'the cluster to go stale');
  expect((await asOperator('clusters', 'list')).stdout).toMatch(/^silent +drained and stale /m);
});
