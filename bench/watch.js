import { service, slices } from '../test/support/objects.ts';
import { sleep, startCli } from '../test/support/processes.ts';
import { startServe } from '../test/support/worker.ts';
import { apiServerWith } from './support/api-server.js';
import { range, SERVICES, serviceFacts, serviceObjects } from './support/clusters.js';
import { peakMibOf } from './support/memory.js';
import { median, printTable, whole } from './support/report.js';

const CHANGES = 9;
/** Longer than `minPushInterval`, so that each change is the first after a quiet spell. */
const QUIET_MS = 2500;

/** `export --watch` between a real API server at Kubernetes' limit and `kubedoh serve`. */
export async function watching() {
  const cluster = await apiServerWith(SERVICES);
  const worker = await startServe();
  const flags = ['export', '--cluster', 'big', '--kubeconfig', cluster.kubeconfig];
  const { bytes } = JSON.parse((await worker.cli([...flags, '--dry-run', '-o', 'json'])).stdout);
  const exporter = startCli([...flags, '--watch'], { env: worker.env });
  await exporter.output(/pushed revision/);
  await worker.checkpointed();

  async function msUntilAnswered(objects, name, address) {
    await sleep(QUIET_MS);
    const startedAt = performance.now();
    await cluster.apply(objects);
    while (!(await worker.ask(name)).chain.includes(`A ${address}`)) {
      if (performance.now() - startedAt > 30_000) throw new Error(`${name} never answered ${address}`);
      await sleep(5);
    }
    return performance.now() - startedAt;
  }

  const added = range(CHANGES).map((at) => service(`team-0/new-${at}`, { ips: [`10.99.0.${at + 1}`] }));
  const delays = [];
  for (const [at, objects] of added.entries())
    delays.push(await msUntilAnswered(objects, `new-${at}.team-0.svc.cluster.local`, `10.99.0.${at + 1}`));

  const headless = range(CHANGES).map((at) => at * 5);
  const sent = [];
  for (const at of headless) {
    const { path, host, endpoints } = serviceFacts(at);
    await msUntilAnswered(
      slices(path, endpoints.with(0, `10.140.${at}.1`)),
      `${host}.svc.cluster.local`,
      `10.140.${at}.1`,
    );
    await sleep(200);
    sent.push(JSON.parse(exporter.stderr.split('\n').findLast((line) => line.includes('pushed revision'))).bytesSent);
  }
  const peakMib = peakMibOf(exporter.pid);
  await exporter.stop();
  await cluster.remove(added);
  await cluster.apply(headless.map((at) => serviceObjects(at)));

  const share = (count) => `${whole(count)} (${((100 * count) / bytes).toFixed(2)}% of the snapshot)`;
  printTable(
    'Watch mode',
    ['', 'Median', 'Worst'],
    [
      ['A new service resolves after, ms', whole(median(delays)), whole(Math.max(...delays))],
      ['One endpoint changes: bytes sent', share(median(sent)), share(Math.max(...sent))],
      ['Peak RSS, MiB', '-', whole(peakMib)],
    ],
  );
  await worker.server.stop();
}
