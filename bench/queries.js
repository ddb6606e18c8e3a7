import { readFileSync } from 'node:fs';
import { seededRandom } from '../test/support/objects.js';
import { findProgram, freePort, start, tempFile, until } from '../test/support/processes.js';
import { apiServerWith } from './support/api-server.js';
import { clusterObjects, range, SERVICES, serviceFacts, sharedFrom } from './support/clusters.js';
import { workload } from './support/load.js';
import { median, printTable, whole } from './support/report.js';
import { SERVER_CORE, startWorkerd } from './support/workerd.js';

const ROUNDS = 9;
const SECONDS = 2;
const SMALL = 1000;
const SHARING_CLUSTERS = [1, 2, 3];
/** More than any cache holds, so that each is a new name when it comes. */
const MISSES = 100_000;

async function startCoreDns(cluster, { certFile, keyFile }) {
  const port = await freePort();
  const corefile = `https://.:${port} {
    bind 127.0.0.1
    tls ${certFile} ${keyFile}
    kubernetes cluster.local {
      kubeconfig ${cluster.kubeconfig} test
      ttl 30
    }
    cache 30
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

/** Each load pushes the last one out of the caches. A run starts at the first name, so one must reach the last. */
async function warmUp(load, url) {
  for (let seconds = 2; (await load.run(url, seconds)).rate * seconds < SERVICES; ) seconds++;
}

/** Warm queries: kubedoh, the empty Worker and CoreDNS, in turn on one core, over TLS and HTTP/1.1. */
export async function queries() {
  const cluster = await apiServerWith(SERVICES);
  const workerd = await startWorkerd(['kubedoh'], { tls: true });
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

  const runs = [
    ['GET, every name', 'get', ['coredns', 'kubedoh', 'empty', 'floor']],
    ['POST, random IDs and case', 'post', ['coredns', 'kubedoh', 'empty']],
    ['Misses, each a new name', 'misses', ['coredns', 'kubedoh', 'empty']],
    ['Shared names, from 3 clusters', 'shared', ['kubedoh', 'empty']],
    [`GET, ${whole(SMALL)} services`, 'small', ['kubedoh']],
  ];
  const rounds = [];
  for (const round of range(ROUNDS)) {
    console.error(`Round ${round + 1} of ${ROUNDS}`);
    const results = {};
    for (const [, load, servers] of runs) {
      for (const server of round % 2 ? servers.toReversed() : servers) {
        if (server === 'kubedoh' || server === 'coredns') await warmUp(loads[load], urls[server]);
        results[`${load} ${server}`] = await loads[load].run(urls[server], SECONDS);
        if (server === 'kubedoh' || server === 'coredns') await loads[load].checkSample(urls[server]);
      }
    }
    rounds.push(results);
  }
  if (/rcode="(SERVFAIL|REFUSED)"/.test(await (await writer.request('/metrics')).text()))
    throw new Error('some queries failed');

  const of = (key, field) => median(rounds.map((results) => results[key][field]));
  const ratio = (a, b) =>
    rounds[0][b] ? median(rounds.map((results) => results[a].rate / results[b].rate)).toFixed(2) : '-';
  const cells = (key) => [whole(of(key, 'rate')), of(key, 'p50').toFixed(1), of(key, 'p99').toFixed(1)];
  printTable(
    'Warm queries',
    ['', 'A second', 'p50, ms', 'p99, ms', 'To the empty Worker', 'To CoreDNS', 'To the first row'],
    [
      ...runs.map(([title, load]) => [
        title,
        ...cells(`${load} kubedoh`),
        ...[`${load} empty`, `${load} coredns`, 'get kubedoh'].map((other) => ratio(`${load} kubedoh`, other)),
      ]),
      ...[
        ['The empty Worker, GET', 'get empty'],
        ['The floor, GET', 'get floor'],
        ['The empty Worker, POST', 'post empty'],
        ['CoreDNS, GET', 'get coredns'],
      ].map(([title, key]) => [
        title,
        ...cells(key),
        ratio(key, `${key.split(' ')[0]} empty`),
        '-',
        ratio(key, 'get kubedoh'),
      ]),
    ],
  );
  const [, peakKiB] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${coredns.server.pid}/status`, 'utf8'));
  console.log(`\nCoreDNS peaked at ${whole(peakKiB / 1024)} MiB.`);
  await Promise.all([coredns.server.stop(), workerd.server.stop('SIGKILL')]);
}
