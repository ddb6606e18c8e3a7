import { queryBytes, readReply } from '../test/support/answers.ts';
import { ingress } from '../test/support/hostnames.ts';
import { sleep, tempDir } from '../test/support/processes.ts';
import { exchangeUdp } from '../test/support/proxy.ts';
import { startServe } from '../test/support/worker.ts';
import { clusterObjects, range, serviceFacts, sharedFrom } from './support/clusters.js';
import { peakMibOf } from './support/memory.js';
import { dnsperf, namesFile, startKubedoh } from './support/plain-dns.js';
import { median, printTable, whole } from './support/report.js';

const CLUSTERS = 100;
const SHARED_SERVICES = 500;
const HOSTNAMES_EACH = 100;
const CHANGES = 40;

const hostnameOf = (id, at) => `app-${at}.c${id}.corp.example`;

function objectsOf(id, balancer = '192.0.2.1') {
  const ingresses = range(HOSTNAMES_EACH).map((at) => {
    const [space, name] = serviceFacts(at).path.split('/');
    return ingress(
      `${space}/${name}`,
      { [hostnameOf(id, at)]: [name] },
      { balancer: [at === 0 ? balancer : '192.0.2.1'] },
    );
  });
  return [clusterObjects(SHARED_SERVICES, (at) => sharedFrom(id, at)), ingresses];
}

/** Gives the milliseconds from the end of `change` until the name has an address that passes `isNew`. */
async function msUntil(port, name, change, isNew) {
  await change();
  const acknowledgedAt = performance.now();
  const addresses = async () => readReply(await exchangeUdp(port, queryBytes(name))).answers.map(({ data }) => data);
  while (!isNew(await addresses())) await sleep(2);
  return performance.now() - acknowledgedAt;
}

/** How soon a replica of a large fleet follows a change, and how much memory and disk it takes. */
export async function replicating() {
  const worker = await startServe();
  await worker.configure({ hostZones: [{ domain: 'corp.example' }] });
  for (const id of range(CLUSTERS)) await worker.push(`c${id}`, objectsOf(id));

  const env = { KUBEDOH_URL: worker.url, KUBEDOH_TOKEN: await worker.token('replica', 'c0') };
  const args = ['proxy', '--replica', tempDir()];
  const secondsToStart = async () => {
    const startedAt = performance.now();
    return [await startKubedoh(args, env), ((performance.now() - startedAt) / 1000).toFixed(1)];
  };
  const [proxy, firstStart] = await secondsToStart();
  const shared = range(SHARED_SERVICES).map((at) => `${serviceFacts(at).host}.svc.clusterset.local`);
  const hostnames = range(CLUSTERS).flatMap((id) => range(HOSTNAMES_EACH).map((at) => hostnameOf(id, at)));
  const { report } = await dnsperf(proxy.port, namesFile([...shared, ...hostnames]), '-q', 32, '-l', 20);
  if (!/NOERROR \d+ \(100.00%\)/.test(report)) throw new Error(`some queries failed:\n${report}`);

  const times = { 'A push': [], 'A drain': [] };
  for (const turn of range(CHANGES)) {
    const moved = `192.0.2.${turn + 2}`;
    const push = () => worker.push('c1', objectsOf(1, moved));
    times['A push'].push(await msUntil(proxy.port, hostnameOf(1, 0), push, ([first]) => first === moved));
    const isDrain = turn % 2 === 0;
    const drain = () => worker.api('POST', `/v1/clusters/c0/${isDrain ? 'drain' : 'undrain'}`);
    times['A drain'].push(await msUntil(proxy.port, shared[1], drain, (all) => all.length > 1 === isDrain));
  }
  const rows = Object.entries(times).map(([title, all]) => [title, whole(median(all)), whole(Math.max(...all))]);
  printTable("From an acknowledged change to a replica's answer, in ms", ['', 'Median', 'Worst'], rows);

  const mibOnDisk = Number(/replica_bytes (\d+)/.exec(await proxy.metrics())[1]) / 2 ** 20;
  const peak = peakMibOf(proxy.server.pid);
  await Promise.all([worker.server, proxy.server].map((each) => each.stop('SIGKILL')));
  const [restarted, restart] = await secondsToStart();
  printTable(
    `A replica of ${CLUSTERS} clusters`,
    ['Peak memory, MiB', 'On disk, MiB', 'First start, s', 'Restart with the Worker down, s'],
    [[whole(peak), whole(mibOnDisk), firstStart, restart]],
  );
  await restarted.server.stop('SIGKILL');
}
