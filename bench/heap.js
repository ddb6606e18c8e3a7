import { clusterObjects, range, SERVICES, serviceFacts, sharedFrom } from './support/clusters.js';
import { checkAnswer } from './support/load.js';
import { printTable, whole } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const CLUSTERS = 100;
const SERVICES_EACH = 1000;
const SHARED = 100;
const QUERIES_PER_SAMPLE = 500;
const QUERIES_PER_COLLECTION = 20_000;
/** With no limit V8 is in no hurry to collect garbage, and Cloudflare sets one. */
const LIMIT_MB = 96;

/** One isolate is asked for every service of 100 clusters, one of which is at Kubernetes' limit. */
export async function heap() {
  const { writer, urls, inspect, server } = await startWorkerd(['kubedoh'], {
    inspect: true,
    v8Flags: [`--max-heap-size=${LIMIT_MB}`],
  });
  await writer.configure({ kvWritesPerDay: 1_000_000 });
  const questions = [];
  for (const id of range(CLUSTERS)) {
    const size = id === 0 ? SERVICES : SERVICES_EACH;
    // No two clusters may have a shard in common, or the cache would hold it once.
    const ownOptions = (at) => ({ ports: { http: 1000 + id }, ...(at < SHARED && sharedFrom(id, at)) });
    await writer.push(`c${id}`, clusterObjects(size, ownOptions));
    for (const at of range(size)) {
      const { host, addresses } = serviceFacts(at);
      questions.push({ name: `${host}.svc.c${id}.fleet.internal`, addresses: ownOptions(at).ips ?? addresses });
    }
  }
  for (const at of range(SHARED)) {
    const addresses = [...new Set(range(CLUSTERS).flatMap((id) => sharedFrom(id, at).balancer))];
    questions.push({ name: `${serviceFacts(at).host}.svc.clusterset.local`, addresses });
  }

  const how = { method: 'GET', token: await writer.token('query') };
  const call = await inspect('kubedoh');
  const usedMb = async () => (await call('Runtime.getHeapUsage')).usedSize / 1e6;
  let [peak, live] = [0, 0];
  for (let from = 0; from < questions.length; from += QUERIES_PER_SAMPLE) {
    for (const question of questions.slice(from, from + QUERIES_PER_SAMPLE))
      await checkAnswer(urls.kubedoh, question, how);
    peak = Math.max(peak, await usedMb());
    if (from % QUERIES_PER_COLLECTION > 0) continue;
    // Taking a snapshot collects the garbage first.
    await call('HeapProfiler.takeHeapSnapshot');
    live = Math.max(live, await usedMb());
  }
  printTable(
    "An isolate's heap",
    ['Clusters', 'Names asked', 'Most seen live, MB', 'Most seen with garbage, MB'],
    [[CLUSTERS, whole(questions.length), whole(live), whole(peak)]],
  );
  await server.stop('SIGKILL');
}
