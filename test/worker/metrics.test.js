import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { exporterMetrics } from '../../src/exporter/listen/metrics.ts';
import { service } from '../support/objects.js';
import { mustRun, root } from '../support/processes.js';
import { describeWith } from '../support/programs.js';
import { startWorker } from '../support/worker.js';

let text;

beforeAll(async () => {
  const worker = await startWorker();
  await worker.push('east', service('shop/web', { ips: ['10.96.0.1'] }));
  await worker.api('POST', '/v1/tokens', { role: 'view', name: 'a "quoted" \\ name', expiresInSeconds: 60 });
  for (const name of ['web', 'web', 'none']) await worker.ask(`${name}.shop.svc.cluster.local`);
  text = await (await worker.request('/metrics', { token: await worker.token('view') })).text();
});

test.for([
  'kubedoh_cluster_state{cluster="east",state="active"} 1',
  'kubedoh_cluster_revision{cluster="east"} 1',
  'kubedoh_cluster_objects{cluster="east",kind="services"} 1',
  'kubedoh_queries_total{rcode="NOERROR",type="A"} 2',
  'kubedoh_queries_total{rcode="NXDOMAIN",type="A"} 1',
  'kubedoh_kv_writes_budget 800',
])('%s', (line) => expect(text.split('\n')).toContain(line));

test('every metric that an alert uses exists', async () => {
  const exposed = text + (await exporterMetrics('east', {}).metrics());
  const used = readFileSync(`${root}deploy/alerts.yaml`, 'utf8').match(/kubedoh_\w+/g);
  expect(used.filter((name) => !exposed.includes(`# TYPE ${name} `))).toEqual([]);
});

describeWith(['promtool'], 'promtool', () => {
  test('passes the metrics', async () =>
    expect(await mustRun('promtool', ['check', 'metrics'], { input: text })).toBe(''));
  test('passes the rules', async () =>
    expect(await mustRun('promtool', ['check', 'rules', 'deploy/alerts.yaml'])).toMatch(/SUCCESS/));
});
