import { queryBytes, readReply } from '../test/support/answers.ts';
import { service } from '../test/support/objects.ts';
import { sleep, tempDir } from '../test/support/processes.ts';
import { exchangeUdp, udpServer } from '../test/support/proxy.ts';
import { clusterObjects, range, SERVICES, serviceQuestions } from './support/clusters.js';
import { peakMibOf } from './support/memory.js';
import {
  dnsperf,
  knownNames,
  namesFile,
  newNames,
  ratesOf,
  startCoreDnsWith,
  startKubedoh,
} from './support/plain-dns.js';
import { printTable, whole } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const WEIGHTED = 'web.shop.svc.clusterset.local';
const WEIGHTS = { east: 9, west: 1 };
const FLOOD_RATE = 3000;
const FLOOD_SECONDS = 6;

/** One large cluster, which shares a weighted name with a second. */
async function pushFleet(writer) {
  await writer.configure({ kvWritesPerDay: 1_000_000 });
  for (const [id, weight] of Object.entries(WEIGHTS)) {
    const annotations = { 'kubedoh/policy': 'weighted', 'kubedoh/weight': String(weight) };
    const balancer = [`192.0.2.${weight}`];
    const web = service('shop/web', {
      ips: [`10.96.0.${weight}`],
      endpoints: ['10.0.0.1'],
      balancer,
      annotations,
      exported: true,
    });
    await writer.push(id, [web, id === 'east' ? clusterObjects(SERVICES) : []], { ttl: 3600 });
  }
  return { name: WEIGHTED, addresses: ['10.96.0.9', '192.0.2.1'], isDrawn: true };
}

/** Counts how many queries for a cached name are answered in time, while new names pour in. */
async function answeredUnderFlood(proxy, cachedName, nameFor) {
  const names = namesFile(range(FLOOD_RATE * FLOOD_SECONDS).map((at) => nameFor(`flood-${at}`)));
  const flood = dnsperf(proxy.port, names, '-Q', FLOOD_RATE, '-q', 20_000, '-t', 2, '-n', 1);
  const asked = [];
  for (let count = 0; count < FLOOD_SECONDS * 10; count++) {
    await sleep(100);
    const reply = exchangeUdp(proxy.port, queryBytes(cachedName), { timeoutMs: 200 });
    asked.push(reply.then((bytes) => readReply(bytes).rcode === 'NOERROR').catch(() => false));
  }
  await flood;
  const shed = /queries_total\{result="shed"\} (\d+)/.exec(await proxy.metrics())[1];
  return [`${(await Promise.all(asked)).filter(Boolean).length} of ${asked.length}`, whole(shed)];
}

/** Answers over UDP: a replica, a plain proxy and CoreDNS, in turn on one core. */
export async function proxying() {
  const { writer, urls, server } = await startWorkerd(['kubedoh']);
  const weighted = await pushFleet(writer);
  const questions = serviceQuestions(SERVICES);
  const envFor = async (role) => ({ KUBEDOH_URL: urls.kubedoh, KUBEDOH_TOKEN: await writer.token(role, 'east') });
  const servers = {
    'A replica': await startKubedoh(['proxy', '--replica', tempDir()], await envFor('replica')),
    'With a query token': await startKubedoh(['proxy'], await envFor('query')),
    CoreDNS: await startCoreDnsWith('local', [...questions, weighted]),
  };
  const missOf = (label) => `${label}.team-1.svc.cluster.local`;
  const loads = {
    'Known names': knownNames(questions),
    'One weighted name': knownNames([weighted]),
    'Misses, each a new name': newNames(missOf),
  };
  for (const { port } of Object.values(servers)) await loads['Known names'].fill(port);
  const rates = await ratesOf(loads, servers);
  const memory = ['Peak memory, MiB', ...Object.values(servers).map((each) => whole(peakMibOf(each.server.pid)))];
  printTable(
    'The proxy: queries a second, and the ratio to CoreDNS',
    ['', ...Object.keys(servers)],
    [...rates, memory],
  );

  const silent = await udpServer(async () => undefined);
  const floods = [];
  for (const [title, nameFor] of [
    ["The fleet's, from the Worker", missOf],
    ['Outside ones, from a silent fallback', (label) => `${label}.example`],
  ]) {
    const proxy = await startKubedoh(['proxy', '--fallback', silent], await envFor('query'));
    await exchangeUdp(proxy.port, queryBytes(questions[1].name));
    floods.push([title, ...(await answeredUnderFlood(proxy, questions[1].name, nameFor))]);
    await proxy.server.stop('SIGKILL');
  }
  printTable(
    `A plain proxy, with ${whole(FLOOD_RATE)} new names a second`,
    ['The names', 'Cached answers within 0.2 s', 'Shed'],
    floods,
  );
  await Promise.all([server, ...Object.values(servers).map((each) => each.server)].map((each) => each.stop('SIGKILL')));
}
