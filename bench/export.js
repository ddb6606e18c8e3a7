import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TOKENS } from '../test/support/kubernetes.js';
import { root, run, tempDir } from '../test/support/processes.js';
import { startServe } from '../test/support/worker.js';
import { apiServerWith, withPods } from './support/api-server.js';
import { range, SERVICES } from './support/clusters.js';
import { median, printTable, whole } from './support/report.js';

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
    KUBECONFIG: '',
  };
}

/** The image's bundle lists a real API server, and pushes everything to `kubedoh serve` under a new id. */
export async function exporting() {
  const worker = await startServe();
  let pushes = 0;
  async function measure(title, cluster, { times = 3, flags = [] } = {}) {
    const runs = [];
    for (const _ of range(times)) {
      const args = ['export', '--cluster', `c${++pushes}`, '--domain', 'cluster.local', '-o', 'json', ...flags];
      const startedAt = performance.now();
      const { code, stdout, stderr } = await run(
        process.execPath,
        ['--import', PRINT_STATUS, join(root, 'dist/image/kubedoh.mjs'), ...args],
        {
          env: { ...worker.env, ...podEnvironment(cluster) },
        },
      );
      if (code !== 0) throw new Error(stderr);
      runs.push({
        ...JSON.parse(stdout),
        seconds: (performance.now() - startedAt) / 1000,
        peakMib: /VmHWM:\s*(\d+)/.exec(stderr)[1] / 1024,
      });
    }
    const [{ counts, bytes, shards }] = runs;
    const seconds = median(runs.map((each) => each.seconds)).toFixed(1);
    const peak = Math.max(...runs.map((each) => each.peakMib));
    return [
      title,
      ...[counts.services, counts.endpoints, counts.pods].map(whole),
      `${(bytes / 1e6).toFixed(1)} MB, ${shards} shards`,
      seconds,
      whole(peak),
    ];
  }

  const rows = [await measure('In a pod', await apiServerWith(SERVICES / 10))];
  const cluster = await apiServerWith(SERVICES);
  rows.push(await measure('In a pod', cluster));
  rows.push(await measure('By kubeconfig', cluster, { flags: ['--kubeconfig', cluster.kubeconfig] }));
  rows.push(await withPods(() => measure('In a pod', cluster, { times: 1 })));
  printTable('One-shot export', ['', 'Services', 'Endpoints', 'Pods', 'Snapshot', 'Seconds', 'Peak RSS, MiB'], rows);
  await worker.server.stop();
}
