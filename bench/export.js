import { join } from 'node:path';
import { podEnvironment } from '../test/support/kubelet.js';
import { TOKENS } from '../test/support/kubernetes.js';
import { root, run } from '../test/support/processes.js';
import { startServe } from '../test/support/worker.js';
import { addIngresses, addPods, apiServerWith } from './support/api-server.js';
import { range, SERVICES } from './support/clusters.js';
import { peakMibIn } from './support/memory.js';
import { median, printTable, whole } from './support/report.js';

const HEAD = ['', 'Services', 'Endpoints', 'Pods', 'Snapshot', 'Seconds', 'Peak RSS, MiB'];
const PRINT_STATUS = `data:text/javascript,import { readFileSync } from 'node:fs';
  process.on('exit', () => console.error(readFileSync('/proc/self/status', 'utf8')));`;

/** The image's bundle lists a real API server, and pushes all of it to `kubedoh serve` under a new id. */
async function measure(title, cluster, { times = 3, flags = [] } = {}) {
  const worker = await startServe();
  const program = ['--import', PRINT_STATUS, join(root, 'dist/image/kubedoh.mjs')];
  const env = { ...worker.env, ...podEnvironment(cluster, TOKENS.admin) };
  const runs = [];
  for (const at of range(times)) {
    const args = ['export', '--cluster', `c${at}`, '--domain', 'cluster.local', '-o', 'json', ...flags];
    const startedAt = performance.now();
    const { code, stdout, stderr } = await run(process.execPath, [...program, ...args], { env });
    if (code !== 0) throw new Error(stderr);
    const seconds = (performance.now() - startedAt) / 1000;
    runs.push({ ...JSON.parse(stdout), seconds, peakMib: peakMibIn(stderr) });
  }
  await worker.server.stop();
  const [{ counts, bytes, shards }] = runs;
  return [
    title,
    ...[counts.services, counts.endpoints, counts.pods].map(whole),
    `${(bytes / 1e6).toFixed(1)} MB, ${shards} shards`,
    median(runs.map((each) => each.seconds)).toFixed(1),
    whole(Math.max(...runs.map((each) => each.peakMib))),
  ];
}

export async function exporting() {
  const small = await measure('In a pod', await apiServerWith(SERVICES / 10));
  const cluster = await apiServerWith(SERVICES);
  printTable('One-shot export', HEAD, [
    small,
    await measure('In a pod', cluster),
    await measure('By kubeconfig', cluster, { flags: ['--kubeconfig', cluster.kubeconfig] }),
  ]);
}

export async function exportingIngresses() {
  const cluster = await apiServerWith(SERVICES);
  await addIngresses();
  printTable('One-shot export, with an Ingress for each service', HEAD, [await measure('In a pod', cluster)]);
}

export async function exportingPods() {
  const cluster = await apiServerWith(SERVICES);
  await addPods();
  // An earlier part may have added Ingresses, which are no part of this figure.
  const options = { times: 1, flags: ['--sources', 'service'] };
  printTable('One-shot export, with pods', HEAD, [await measure('In a pod', cluster, options)]);
}
