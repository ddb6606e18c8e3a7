import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { exporterMetrics } from '../../src/exporter/listen/metrics.ts';
import { service } from '../support/objects.ts';
import { mustRun, root, tempDir } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';
import { startProxy } from '../support/proxy.ts';
import { startWorker } from '../support/worker.ts';

let text;
let worker;

const scrape = async (token) => (await worker.request('/metrics', { token })).text();
const shared = (path, endpoint) =>
  service(path, { ips: ['10.96.0.2'], endpoints: [endpoint], balancer: ['192.0.2.1'] });

beforeAll(async () => {
  worker = await startWorker();
  // Only this first query finds the isolate without a catalog.
  await worker.ask('cluster.local', 'TXT');
  await worker.configure({ freshnessSeconds: 300 });
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  await worker.api('POST', '/v1/tokens', { role: 'view', name: 'a "quoted" \\ name', expiresInSeconds: 60 });
  for (const name of ['web', 'web', 'none']) await worker.ask(`${name}.shop.svc.cluster.local`);
  await worker.push('west', [shared('shop/down', '!10.0.0.1'), shared('other/up', '10.0.0.2')]);
  // The second answer for the name that is down comes from the cache.
  for (const name of ['down.shop', 'down.shop', 'up.other']) await worker.ask(`${name}.lb.fleet.internal`, 'ANY');
  text = await scrape(await worker.token('metrics'));
});

test.for([
  'kubedoh_cluster_state{cluster="east",state="active"} 1',
  'kubedoh_cluster_revision{cluster="east"} 1',
  'kubedoh_cluster_objects{cluster="east",kind="services"} 1',
  'kubedoh_queries_total{rcode="NOERROR",type="A"} 2',
  'kubedoh_queries_total{rcode="NXDOMAIN",type="A"} 1',
  'kubedoh_queries_waited_total 1',
  'kubedoh_kv_writes_budget 800',
  'kubedoh_answers_failed_open_total 2',
  'kubedoh_name_clusters{name="down.shop.lb.fleet.internal",namespace="shop"} 1',
  'kubedoh_name_healthy_clusters{name="down.shop.lb.fleet.internal",namespace="shop"} 0',
  'kubedoh_name_healthy_clusters{name="up.other.lb.fleet.internal",namespace="other"} 1',
  'kubedoh_names{health="down"} 1',
])('%s', (line) => expect(text.split('\n')).toContain(line));

test("a limited token gets its own names and the clusters' states, even just after a scrape of the whole fleet", async () => {
  const { token } = await worker.api('POST', '/v1/tokens', { role: 'view', namespaces: ['shop'] });
  await scrape();
  const limited = await scrape(token);
  expect(limited.match(/(?<=# TYPE kubedoh_)\w+/g).join(' ')).toBe(
    'build_info registry_up cluster_state name_clusters name_healthy_clusters names',
  );
  expect(limited).toContain('down.shop');
  expect(limited).toContain('kubedoh_names{health="healthy"} 0');
  expect(limited).not.toContain('other');
});

test('a push shows in the next scrape', async () => {
  expect(await scrape()).toContain('kubedoh_names{health="down"} 1');
  await worker.push('west', [shared('shop/down', '10.0.0.1'), shared('other/up', '10.0.0.2')]);
  expect(await scrape()).toContain('kubedoh_names{health="down"} 0');
});

test('every metric that an alert uses exists', async () => {
  const proxy = await startProxy(worker, ['--replica', tempDir()]);
  const nameServer = await startProxy(worker, ['--replica', tempDir()], { command: 'nameserver' });
  const ofServers = await Promise.all(
    [proxy, nameServer].map(async (each) => (await fetch(`${each.metricsUrl}/metrics`)).text()),
  );
  const exposed = text + ofServers.join('') + (await exporterMetrics('east', {}).metrics());
  const used = readFileSync(`${root}deploy/alerts.yaml`, 'utf8').match(/kubedoh_\w+/g);
  expect(used.filter((name) => !exposed.includes(`# TYPE ${name} `))).toEqual([]);
});

describeWith(['promtool'], 'promtool', () => {
  test('passes the metrics', async () =>
    expect(await mustRun('promtool', ['check', 'metrics'], { input: text })).toBe(''));
  test('passes the rules', async () =>
    expect(await mustRun('promtool', ['check', 'rules', 'deploy/alerts.yaml'])).toMatch(/SUCCESS/));
});
