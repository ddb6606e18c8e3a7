import { Pusher } from '../src/exporter/push.ts';
import { sleep } from '../test/support/processes.ts';
import { clusterObjects, SERVICES, serviceQuestions } from './support/clusters.js';
import { workload } from './support/load.js';
import { movingCluster } from './support/moving-cluster.js';
import { printTable } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { startWorkerd } from './support/workerd.js';

const SECONDS = 3;
const PUSH_EVERY_MS = 1000;

/**
 * Warm queries for one cluster's names, while another cluster pushes every second. The pushes go on in the empty
 * Worker's turns too, because the Registry shares the core here and would not on Cloudflare.
 */
export async function churn() {
  const { urls, writer, server } = await startWorkerd(['kubedoh'], { tls: true });
  await writer.push('big', clusterObjects(SERVICES));
  const pusher = new Pusher(writer.client, { cluster: 'busy', intervalMs: 15_000 });
  const busy = movingCluster(pusher, { id: 1, services: 500, domain: 'busy.local' });
  await busy.report();
  const load = workload(serviceQuestions(SERVICES), { method: 'GET', token: await writer.token('query') });

  let isDone = false;
  async function keepPushing() {
    const startedAt = performance.now();
    let revision;
    while (!isDone) {
      busy.moveEndpoint();
      [revision] = await Promise.all([busy.report(), sleep(PUSH_EVERY_MS)]);
    }
    return (revision - 1) / ((performance.now() - startedAt) / 1000);
  }
  const turns = [
    ['get', 'kubedoh'],
    ['get', 'empty'],
  ];
  const measuring = alternate(turns, SECONDS, { get: load }, urls).finally(() => {
    isDone = true;
  });
  const [rounds, pushesPerSecond] = await Promise.all([measuring, keepPushing()]);
  printTable(
    `Warm queries, beside ${pushesPerSecond.toFixed(1)} pushes a second`,
    ['', 'A second', 'p50, ms', 'p99, ms', 'To the empty Worker', 'Target'],
    [
      [...rowOf('kubedoh', rounds, 'get kubedoh', ['get empty']), 'at least 0.70'],
      [...rowOf('The empty Worker', rounds, 'get empty', ['']), ''],
    ],
  );
  await server.stop('SIGKILL');
}
