import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TOKENS } from '../test/support/kubernetes.js';
import { root, run, tempDir } from '../test/support/processes.js';
import { startServe } from '../test/support/worker.js';
import { addPods, apiServerWith } from './support/api-server.js';
import { range, SERVICES } from './support/clusters.js';
import { median, printTable, whole } from './support/report.js';

const HEAD = ['', 'Services', 'Endpoints', 'Pods', 'Snapshot', 'Seconds', 'Peak RSS, MiB'];
const PRINT_STATUS = `data:text/javascript,import { readFileSync } from 'node:fs';
  process.on('exit', () => console.error(readFileSync('/proc/self/status', 'utf8')));`;

function podEnvironment(cluster) {
  const dir = tempDir();
  copyFileSync(cluster.caFile, join(dir, 'ca.crt'));
  writeFileSync(join(dir, 'token'), TOKENS.admin);
  return {
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: cluster.port,
    KUBEDOH_SERVICE_ACCOUNT_DIR: dir,
  };
}

/** The image's bundle lists a real API server, and pushes all of it to `kubedoh serve` under a new id. */
async function measure(title, cluster, { times = 3, flags = [] } = {}) {
  const worker = await startServe();
  const program = ['--import', PRINT_STATUS, join(root, 'dist/image/kubedoh.mjs')];
  const env = { ...worker.env, ...podEnvironment(cluster) };
  const runs = [];
  for (const at of range(times)) {
    const args = ['export', '--cluster', `c${at}`, '--domain', 'cluster.local', '-o', 'json', ...flags];
    const startedAt = performance.now();
    const { code, stdout, stderr } = await run(process.execPath, [...program, ...args], { env });
    if (code !== 0) throw new Error(stderr);
    const seconds = (performance.now() - startedAt) / 1000;
    runs.push({ ...JSON.parse(stdout), seconds, peakMib: /VmHWM:\s*(\d+)/.exec(stderr)[1] / 1024 });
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

export async function exportingPods() {
  const cluster = await apiServerWith(SERVICES);
  await addPods();
  printTable('One-shot export, with pods', HEAD, [await measure('In a pod', cluster, { times: 1 })]);
}
