import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { askPlain } from '../test/support/coredns.ts';
import { ingress } from '../test/support/hostnames.ts';
import { findProgram, freePort, tempDir, until } from '../test/support/processes.ts';
import { startServe } from '../test/support/worker.ts';
import { range } from './support/clusters.js';
import { peakMibOf } from './support/memory.js';
import {
  knownNames,
  newNames,
  onServerCore,
  ratesOf,
  startCoreDnsWith,
  startKubedoh,
  zoneFile,
} from './support/plain-dns.js';
import { printTable, whole } from './support/report.js';

const ZONE = 'apps.example.com';
const HOSTNAMES = 10_000;

async function startKnot(questions) {
  const [folder, port] = [tempDir(), await freePort()];
  const config = `server:
  listen: 127.0.0.1@${port}
  rundir: ${folder}
  udp-workers: 1
database:
  storage: ${folder}
zone:
  - domain: ${ZONE}
    file: ${zoneFile(ZONE, questions)}
`;
  writeFileSync(join(folder, 'knot.conf'), config);
  const server = onServerCore([findProgram('knotd'), '-c', join(folder, 'knot.conf')]);
  await until(
    async () => (await askPlain(port, ZONE, 'SOA')).rcode === 'NOERROR',
    () => `Knot:\n${server.stderr}`,
  );
  return { server, port };
}

/** Authoritative answers over UDP: kubedoh with its limiter off, Knot and CoreDNS, in turn on one core. */
export async function nameServing() {
  const worker = await startServe();
  await worker.configure({ hostZones: [{ domain: ZONE, delegation: { nameServers: ['ns.example'] } }] });
  const questions = range(HOSTNAMES).map((at) => ({ name: `app-${at}.${ZONE}`, addresses: [`192.0.2.${at % 250}`] }));
  const objects = questions.map(({ name, addresses }, at) =>
    ingress(`team-${at % 100}/app-${at}`, { [name]: [] }, { balancer: addresses }),
  );
  await worker.push('east', objects);

  const env = { KUBEDOH_URL: worker.url, KUBEDOH_TOKEN: await worker.token('replica') };
  const servers = {
    kubedoh: await startKubedoh(['nameserver', '--replica', tempDir(), '--rate-limit', '0'], env),
    Knot: await startKnot(questions),
    CoreDNS: await startCoreDnsWith(ZONE, questions),
  };
  const loads = {
    'Known names': knownNames(questions),
    'Misses, each a new name': newNames((label) => `${label}.${ZONE}`),
  };
  for (const { port } of Object.values(servers)) await loads['Known names'].fill(port);
  const rates = await ratesOf(loads, servers);
  const memory = ['Peak memory, MiB', ...Object.values(servers).map((each) => whole(peakMibOf(each.server.pid)))];
  printTable(
    'The name server: queries a second, and the ratio to CoreDNS',
    ['', ...Object.keys(servers)],
    [...rates, memory],
  );
  await Promise.all([worker, ...Object.values(servers)].map(({ server }) => server.stop('SIGKILL')));
}
