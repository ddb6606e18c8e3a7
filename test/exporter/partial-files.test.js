import { beforeAll, expect, test } from 'vitest';
import { Pusher } from '../../src/exporter/push.ts';
import { shownCounts } from '../../src/snapshot/manifest.ts';
import { blobOf } from '../../src/snapshot/partition.ts';
import { ingress } from '../support/hostnames.ts';
import { list, node, pod, service, serviceExport, snapshotOf } from '../support/objects.ts';
import { tempFile } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const KUBECTL = 'kubectl get namespaces,nodes,services,endpointslices,pods,ingresses -A -o json';
const WHOLE = [service('shop/pg', { endpoints: ['pg-0@10.244.0.5'] }), pod('shop/pg-0', ['10.244.0.5'])].flat();
const GET_ALL = WHOLE.filter(({ kind }) => kind !== 'EndpointSlice');

let worker;
beforeAll(async () => {
  worker = await startWorker();
});

const exportText = (cluster, content, ...flags) =>
  worker.cli(['export', '--cluster', cluster, '--from-file', tempFile('input', content), ...flags]);
const exportObjects = (cluster, objects, ...flags) => exportText(cluster, list(objects), ...flags);
const answer = async (home, name) => (await worker.ask(name, 'A', { home })).text;
const pg = (home) => answer(home, 'pg.shop.svc.cluster.local');

test('a file without EndpointSlices is held until it is forced, and then only warned of', async () => {
  await worker.push('all', WHOLE);
  const held = await exportObjects('all', GET_ALL);
  expect([held.code, await pg('all')]).toEqual([1, expect.stringContaining('10.244.0.5')]);
  expect(held.stderr).toMatch(/held, because it has Services but no EndpointSlices.*in 60 s.*--force/);
  expect(held.stderr).toContain(KUBECTL);
  expect(JSON.stringify((await worker.show('all')).warnings)).toContain('leaves out a whole kind');

  expect((await exportObjects('all', GET_ALL, '--force')).code).toBe(0);
  expect(await pg('all')).toMatch(/^NXDOMAIN/);
  const next = await exportObjects('all', [GET_ALL, service('shop/new', { ips: ['10.96.0.2'] })[0]]);
  expect(next).toMatchObject({ code: 0, stderr: expect.stringContaining('Services but no EndpointSlices') });
});

test('it is held over a revision that has no record of its kinds, as 0.1.0 stored them', async () => {
  const snapshot = snapshotOf(WHOLE);
  const blob = blobOf(JSON.stringify({ ...snapshot.manifest, counts: shownCounts(snapshot.manifest) }));
  const pusher = new Pusher(worker.client, { cluster: 'old', intervalMs: 3_600_000 });
  await pusher.push({ ...snapshot, blob }, await pusher.head());
  expect(await exportObjects('old', GET_ALL)).toMatchObject({ code: 1, stderr: expect.stringContaining('is held') });
  expect(await pg('old')).toContain('10.244.0.5');
});

test.for([['--sources', 'service'], ['--force']])('a file without its Ingresses is held until %s', async (flags) => {
  const stored = await exportObjects('hosts', [WHOLE, ingress('shop/web', { 'a.test': ['pg'] })]);
  expect(stored.stdout).toContain('1 hostname.');
  const held = await exportObjects('hosts', WHOLE);
  expect([held.code, held.stderr]).toEqual([1, expect.stringMatching(/pods,ingresses -A.*held.*no Ingress/s)]);
  expect((await exportObjects('hosts', WHOLE, ...flags)).code).toBe(0);
  expect((await worker.show('hosts')).counts).not.toHaveProperty('hostnames');
});

test('a listing of a cluster whose last EndpointSlice has gone is not held', async () => {
  await worker.push('live', WHOLE);
  expect(await worker.push('live', GET_ALL)).toMatchObject({ revision: 2 });
});

test('any other kind that has gone gets a warning, unless the config has no use for it', async () => {
  await worker.push('other', [WHOLE, node('n', 'eu', 'eu-a'), serviceExport('shop/pg')]);
  const withoutPods = WHOLE.filter(({ kind }) => kind !== 'Pod');
  const { code, stderr } = await exportObjects('other', withoutPods, '--pods', 'disabled');
  expect([code, stderr.match(/(?<=has no )\w+/g)]).toEqual([0, ['Nodes', 'ServiceExports']]);
  expect(stderr).toContain('pods,ingresses,serviceexports.multicluster.x-k8s.io -A');
});

test.for([
  ['a manifest', 'apiVersion: v1\nkind: Service\nmetadata: {name: pg}\nspec: {ports: [{port: 80}]}\n'],
  ['a redacted bundle', list(service('shop/pg', { ips: ['***HIDDEN***'], endpoints: ['10.244.0.5'] }))],
])('%s, whose Services are all skipped, is refused even by force', async ([, content]) => {
  await worker.push('skipped', WHOLE);
  const { code, stderr } = await exportText('skipped', content, '--force');
  expect([code, await pg('skipped')]).toEqual([1, expect.stringContaining('10.244.0.5')]);
  expect(stderr).toMatch(/every Service in .*input is skipped.*pg/);
  expect(stderr).toContain(KUBECTL);
});

test('Services that a selector leaves out are not skipped ones', async () => {
  expect((await exportObjects('selected', WHOLE, '--label-selector', 'team=none')).code).toBe(0);
});

test('a cluster-info dump is called by its name', async () => {
  const lists = ['NodeList', 'ServiceList'].map((kind) => JSON.stringify({ kind, apiVersion: 'v1', items: [] }));
  const { code, stderr } = await exportText('dump', `${lists.join('\n')}\n==== START logs for container a ====\nup\n`);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/from line 3, like a kubectl cluster-info dump/)]);
  expect(stderr).toContain(KUBECTL);
});

function withCorefile(name, Corefile, ip) {
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'kube-system' } };
  return [service('shop/web', { ips: [ip] }), { ...configMap, data: { Corefile } }];
}

test("a stanza for another cluster does not take that cluster's names", async () => {
  const own = (domain) => `.:53 {\n kubernetes ${domain} in-addr.arpa\n}\n`;
  const remote = 'west.local:53 {\n kubernetes west.local {\n  kubeconfig /etc/west\n }\n}\n';
  await exportObjects('east', withCorefile('coredns', remote + own('east.local'), '10.96.0.20'));
  await exportObjects('west', withCorefile('coredns', own('west.local'), '10.97.0.20'));
  expect(await answer('east', 'web.shop.svc.west.local')).toContain('10.97.0.20');
});

test("RKE2's ConfigMap gives the domain", async () => {
  const objects = withCorefile('rke2-coredns-rke2-coredns', '.:53 {\n kubernetes edge.local\n}', '10.43.0.20');
  expect((await exportObjects('edge', objects, '--dry-run')).stdout).toContain('Domain edge.local');
});
