import { join } from 'node:path';
import { podEnvironment } from '../test/support/kubelet.ts';
import { TOKENS } from '../test/support/kubernetes.ts';
import { root, run } from '../test/support/processes.ts';
import { startServe } from '../test/support/worker.ts';
import { addIngresses, addPods, apiServerWith, untilPodsAreCached, whilePodsChange } from './support/api-server.js';
import { ENDPOINTS_EACH, range, SERVICES } from './support/clusters.js';
import { admitCoreDns, syncCoreDns } from './support/coredns-sync.js';
import { peakMibIn } from './support/memory.js';
import { median, printTable, whole } from './support/report.js';

const HEAD = ['', 'Services', 'Endpoints', 'Pods', 'Snapshot', 'Seconds', 'Peak RSS, MiB'];
const PRINT_STATUS = `data:text/javascript,import { readFileSync } from 'node:fs';
  process.on('exit', () => console.error(readFileSync('/proc/self/status', 'utf8')));`;

/** The image's bundle lists a real API server, and pushes all of it to `kubedoh serve` under a new id. */
async function runExports(cluster, { times = 3, flags = [] } = {}) {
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
  return runs;
}

const medianSeconds = (runs) => median(runs.map((each) => each.seconds));
const worstMib = (runs) => whole(Math.max(...runs.map((each) => each.peakMib)));

async function measure(title, cluster, options) {
  const runs = await runExports(cluster, options);
  const [{ counts, bytes, shards }] = runs;
  return [
    title,
    ...[counts.services, counts.endpoints, counts.pods].map(whole),
    `${(bytes / 1e6).toFixed(1)} MB, ${shards} shards`,
    medianSeconds(runs).toFixed(1),
    worstMib(runs),
  ];
}

export async function exporting() {
  const small = await measure('In a pod', await apiServerWith(SERVICES / 10));
  const cluster = await apiServerWith(SERVICES);
  printTable('One-shot export (target: 170 MiB for 10,000 services)', HEAD, [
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
  await untilPodsAreCached();
  await admitCoreDns(cluster);
  const [ours, theirs] = [[], []];
  await whilePodsChange(async () => {
    for (const _round of range(3)) {
      theirs.push(await syncCoreDns(cluster));
      // An earlier part may have added Ingresses, which are no part of this figure.
      ours.push(...(await runExports(cluster, { times: 1, flags: ['--sources', 'service'] })));
    }
  });
  const pods = SERVICES * ENDPOINTS_EACH;
  if (ours.some(({ counts }) => counts.pods !== pods)) throw new Error('an export lacks some pods');
  const ratio = median(ours.map(({ seconds }, at) => seconds / theirs[at].seconds)).toFixed(2);
  printTable(
    `One-shot export, with ${whole(pods)} pods`,
    ['', 'Seconds', 'To CoreDNS', 'Peak RSS, MiB'],
    [
      [
        'kubedoh lists and pushes',
        medianSeconds(ours).toFixed(1),
        `${ratio} (target: 1.5)`,
        `${worstMib(ours)} (target: 256)`,
      ],
      ['CoreDNS syncs', medianSeconds(theirs).toFixed(1), '', worstMib(theirs)],
    ],
  );
}
