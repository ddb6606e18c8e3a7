import { join } from 'node:path';
import { BIN, findProgram, freePort, start, tempDir, tempFile, until } from '../test/support/processes.ts';
import { ADMIN, workerAt } from '../test/support/worker.ts';
import { clusterObjects, SERVICES, serviceQuestions } from './support/clusters.js';
import { http2Workload } from './support/load.js';
import { printTable } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { SERVER_CORE } from './support/workerd.js';

const SECONDS = 3;

const onServerCore = (args, options) => start('taskset', ['-c', SERVER_CORE, ...args], options);

/** The front and workerd share the one core. */
async function startServe(dataDir) {
  const port = await freePort();
  const flags = ['--port', 0, '--tls-port', port, '--data-dir', dataDir];
  const server = onServerCore([process.execPath, BIN, 'serve', ...flags], { env: { KUBEDOH_ADMIN_TOKEN: ADMIN } });
  const [, plainUrl] = await server.output(/serving on (http:[^,]+)/);
  return { server, url: `https://127.0.0.1:${port}`, worker: workerAt(plainUrl) };
}

/** Every measured answer comes from its cache, so a hosts file can stand behind that. It uses serve's certificate. */
async function startCoreDns(dataDir, questions) {
  const port = await freePort();
  const hosts = questions.flatMap(({ name, addresses }) => addresses.map((address) => `${address} ${name}\n`));
  const corefile = `https://.:${port} {
    bind 127.0.0.1
    tls ${join(dataDir, 'tls.crt')} ${join(dataDir, 'tls.key')}
    hosts ${tempFile('hosts', hosts.join(''))} {
      reload 0
    }
    cache {
      success ${2 * SERVICES}
    }
  }`;
  const server = onServerCore([findProgram('coredns'), '-conf', tempFile('Corefile', corefile)]);
  return { server, url: `https://127.0.0.1:${port}` };
}

/** Warm queries over HTTP/2: `kubedoh serve` and CoreDNS, in turn on one core. */
export async function http2() {
  const dataDir = tempDir();
  const questions = serviceQuestions(SERVICES);
  const serve = await startServe(dataDir);
  const coredns = await startCoreDns(dataDir, questions);
  await serve.worker.push('big', clusterObjects(SERVICES));
  await serve.worker.checkpointed();
  const load = http2Workload(questions, { method: 'GET', token: await serve.worker.token('query') });
  await until(() => load.checkSample(coredns.url).then(() => true), 'CoreDNS to answer');

  const urls = { serve: serve.url, coredns: coredns.url };
  const turns = Object.keys(urls).map((name) => ['get', name]);
  // Each of the four connections asks for every name, so the caches are warm only after four times as many requests.
  const rounds = await alternate(turns, SECONDS, { get: load }, urls, 5 * SERVICES);
  if (/rcode="(SERVFAIL|REFUSED)"/.test(await (await serve.worker.request('/metrics')).text()))
    throw new Error('some queries failed');
  const rows = [
    ['kubedoh serve', 'get serve', 'at least 0.30'],
    ['CoreDNS', 'get coredns', ''],
  ].map(([title, key, target]) => {
    const [, rate, , , ratio] = rowOf(title, rounds, key, ['get coredns']);
    return [title, rate, ratio, target];
  });
  printTable('DoH over HTTP/2', ['', 'A second', 'To CoreDNS', 'Target'], rows);
  await Promise.all([serve.server.stop(), coredns.server.stop()]);
}
