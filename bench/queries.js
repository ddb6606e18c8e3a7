import { seededRandom } from '../test/support/objects.ts';
import { findProgram, freePort, start, tempFile, until } from '../test/support/processes.ts';
import { apiServerWith } from './support/api-server.js';
import { clusterObjects, range, SERVICES, serviceFacts, sharedFrom } from './support/clusters.js';
import { workload } from './support/load.js';
import { peakMibOf } from './support/memory.js';
import { printTable, whole } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { SERVER_CORE, startWorkerd } from './support/workerd.js';

const SECONDS = 1;
/** In rounds as short as the others, CoreDNS gives half of its steady rate. */
const SECONDS_WITH_COREDNS = 4;
const SMALL = 1000;
const SHARING_CLUSTERS = [1, 2, 3];
/** More than any cache holds, so that each is a new name when it comes. */
const MISSES = 50_000;

const TITLES = {
  get: 'GET, every name',
  post: 'POST, random IDs and case',
  misses: 'Misses, each a new name',
  shared: 'Shared names, from 3 clusters',
  small: 'GET, in a cluster of 1,000 services',
};
const YARDSTICKS = { empty: 'The empty Worker', floor: 'The floor', coredns: 'CoreDNS' };

/** Its cache has room for every name, and keeps each for the whole run, as kubedoh's does. */
async function startCoreDns(cluster, { certFile, keyFile }) {
  const port = await freePort();
  const corefile = `https://.:${port} {
    bind 127.0.0.1
    tls ${certFile} ${keyFile}
    kubernetes cluster.local {
      kubeconfig ${cluster.kubeconfig} test
      ttl 3600
    }
    cache {
      success ${2 * SERVICES}
    }
  }`;
  const server = start('taskset', ['-c', SERVER_CORE, findProgram('coredns'), '-conf', tempFile('Corefile', corefile)]);
  return { server, url: `https://127.0.0.1:${port}` };
}

function workloadsFor(token) {
  const random = seededRandom(1);
  const named = (count, zone, more) =>
    range(count).map((at) => ({ ...serviceFacts(at), name: `${serviceFacts(at).host}.svc.${zone}`, ...more?.(at) }));
  const everyName = named(SERVICES, 'cluster.local');
  const mixedCase = (name) => name.replace(/[a-z]/g, (letter) => (random() < 0.5 ? letter.toUpperCase() : letter));
  const scrambled = range(5).flatMap(() =>
    everyName.map((each) => ({ ...each, name: mixedCase(each.name), id: random.below(65_536) })),
  );
  const misses = range(MISSES).map((at) => ({ name: `no-${serviceFacts(at).host}.svc.cluster.local` }));
  const balancers = (at) => ({ addresses: SHARING_CLUSTERS.flatMap((cluster) => sharedFrom(cluster, at).balancer) });
  const get = { method: 'GET', token };
  return {
    get: workload(everyName, get),
    post: workload(scrambled, { method: 'POST', token }),
    misses: workload(misses, get),
    shared: workload(named(SERVICES, 'clusterset.local', balancers), get),
    small: workload(named(SMALL, 'small.local'), get),
  };
}

/** Warm queries: kubedoh, the empty Worker and CoreDNS, in turn on one core, over TLS and HTTP/1.1. */
export async function queries() {
  const cluster = await apiServerWith(SERVICES);
  // The second isolate goes on with GET beside the other loads, which would push its names out of the cache.
  const workerd = await startWorkerd(['kubedoh', 'second'], { tls: true });
  const { writer } = workerd;
  const coredns = await startCoreDns(cluster, workerd);
  const urls = { ...workerd.urls, coredns: coredns.url };

  await writer.configure({ kvWritesPerDay: 1_000_000 });
  const { code, stderr } = await writer.cli([
    'export',
    '--cluster',
    'big',
    '--kubeconfig',
    cluster.kubeconfig,
    '--interval',
    '1h',
  ]);
  if (code !== 0) throw new Error(stderr);
  await writer.push('small', clusterObjects(SMALL), { domains: ['small.local'] });
  for (const id of SHARING_CLUSTERS)
    await writer.push(
      `c${id}`,
      clusterObjects(SERVICES, (at) => sharedFrom(id, at)),
      { domains: [`c${id}.local`] },
    );
  await writer.checkpointed();
  const loads = workloadsFor(await writer.token('query'));
  await until(() => loads.get.checkSample(urls.coredns).then(() => true), 'CoreDNS to read the cluster');

  const rows = [];
  for (const [load, title] of Object.entries(TITLES)) {
    console.error(`Measuring: ${title}`);
    const isFirst = load === 'get';
    const servers = isFirst ? ['coredns', 'kubedoh', 'empty', 'floor'] : ['kubedoh', 'empty'];
    const turns = [...(isFirst ? [] : [['get', 'second']]), ...servers.map((server) => [load, server])];
    const rounds = await alternate(turns, isFirst ? SECONDS_WITH_COREDNS : SECONDS, loads, urls);
    rows.push(rowOf(title, rounds, `${load} kubedoh`, [`${load} empty`, 'get coredns', 'get second']));
    for (const [server, name] of isFirst ? Object.entries(YARDSTICKS) : [])
      rows.push(rowOf(name, rounds, `get ${server}`, ['get empty', '', '']));
  }
  if (/rcode="(SERVFAIL|REFUSED)"/.test(await (await writer.request('/metrics')).text()))
    throw new Error('some queries failed');
  printTable(
    'Warm queries',
    ['', 'A second', 'p50, ms', 'p99, ms', 'To the empty Worker', 'To CoreDNS', 'To GET'],
    rows,
  );
  const peakMib = peakMibOf(coredns.server.pid);
  console.log(`\nCoreDNS peaked at ${whole(peakMib)} MiB.`);
  await Promise.all([coredns.server.stop(), workerd.server.stop('SIGKILL')]);
}
