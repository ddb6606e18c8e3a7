import { statSync } from 'node:fs';
import { join } from 'node:path';
import { KV_SPREAD_MS } from '../src/snapshot/catalog.ts';
import { root, sleep } from '../test/support/processes.ts';
import { coldPush } from './cold-push.js';
import { clusterObjects, range, SERVICES, serviceFacts } from './support/clusters.js';
import { checkAnswer } from './support/load.js';
import { median, printTable, whole } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const ISOLATES_EACH = 11;
const SIZES = [100, SERVICES];
const STORES = ['the Registry', 'KV'];

export async function cold() {
  await coldQuery();
  await coldPush();
  const kilobytes = statSync(join(root, 'dist/worker.js')).size / 1000;
  printTable("The Worker's bundle", ['KB', 'Target'], [[whole(kilobytes), 600]]);
}

/** The CPU of the whole workerd process, so the Registry's and KV's share is counted too. */
async function coldQuery() {
  const names = range(ISOLATES_EACH * SIZES.length * STORES.length).map((at) => `isolate-${at}`);
  const { writer, urls, cpuMs, server } = await startWorkerd(names);
  await writer.configure({ kvWritesPerDay: 1_000_000 });
  for (const size of SIZES) await writer.push(`of-${size}`, clusterObjects(size));
  await writer.checkpointed();
  const token = await writer.token('query');

  async function firstQueryMs(size, at) {
    const { host, addresses } = serviceFacts(at);
    await sleep(100);
    const before = cpuMs();
    await checkAnswer(
      urls[names.pop()],
      { name: `${host}.svc.of-${size}.fleet.internal`, addresses },
      { method: 'GET', token },
    );
    await sleep(20);
    return cpuMs() - before;
  }

  const rows = [];
  for (const store of STORES) {
    // A checkpoint is read from KV only once it has had time to spread.
    await sleep(store === 'KV' ? KV_SPREAD_MS : 3000);
    const times = SIZES.map(() => []);
    for (const at of range(ISOLATES_EACH)) {
      for (const [index, size] of SIZES.entries()) times[index].push(await firstQueryMs(size, at));
    }
    const [small, large] = times.map(median);
    rows.push([`Shards from ${store}`, small.toFixed(1), large.toFixed(1), (large / small).toFixed(2)]);
  }
  printTable(
    'The first query in a new isolate',
    ['', ...SIZES.map((size) => `${whole(size)} services, ms of CPU`), 'Ratio'],
    rows,
  );
  await server.stop('SIGKILL');
}
