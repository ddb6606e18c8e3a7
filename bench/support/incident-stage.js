// Stages incidents in the network namespace that it is started in, and prints how long clients' requests failed.
//
// This namespace has the server, each cluster's API server and exporter, and the load balancers and VMs. Each cluster
// has another, with its CoreDNS, its replica and a client. Packets to a dead address are dropped.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { ingress } from '../../test/support/hostnames.ts';
import { startKubernetes } from '../../test/support/kubernetes.ts';
import { service } from '../../test/support/objects.ts';
import {
  BIN,
  cleanUp,
  findProgram,
  mustRun,
  sleep,
  start,
  startCli,
  tempDir,
  tempFile,
  until,
} from '../../test/support/processes.ts';
import { startServe } from '../../test/support/worker.ts';
import { printTable } from './report.js';

const SERVER = '10.0.0.1';
const BALANCERS = { east: '10.1.0.1', west: '10.1.0.2', north: '10.1.0.3' };
const VMS = ['10.2.0.1', '10.2.0.2'];
/** Each of the first two names prefers the cluster that it is called after. */
const NAMES = { east: 'east.corp.example', north: 'north.corp.example', vm: 'vm.corp.example' };
const FIRST_CHOICES = { [NAMES.east]: BALANCERS.east, [NAMES.north]: BALANCERS.north, [NAMES.vm]: VMS[0] };
const REQUEST_EVERY_MS = 100;
const WATCH_MS = 15_000;

const ip = (line) => mustRun('ip', line.split(' '));
const nft = (line) => mustRun('nft', [line]);
const drop = (match) => nft(`add rule ip stage input ${match} drop`);
const dropNothing = () => nft('flush chain ip stage input');

/** A load balancer whose pods are not ready answers with an error. */
const unready = new Set();

async function prepareNetwork() {
  await ip('link set lo up');
  for (const address of [SERVER, ...Object.values(BALANCERS), ...VMS]) await ip(`address add ${address} dev lo`);
  await nft('add table ip stage; add chain ip stage input { type filter hook input priority 0; }');
  const server = createServer(({ socket }, response) =>
    response.writeHead(unready.has(socket.localAddress) ? 503 : 200).end(),
  );
  await once(server.listen(80, '0.0.0.0').unref(), 'listening');
}

/** Gives a function that starts a program in a new namespace, whose way out is this one. */
async function startPodNetwork(number) {
  const holder = start('unshare', ['--net', 'sh', '-c', 'echo ready; exec sleep infinity']);
  await holder.output(/ready/);
  const inside = (program, args, options) =>
    start('nsenter', ['--target', holder.pid, '--net', '--', findProgram(program) ?? program, ...args], options);
  await ip(`link add pods${number} up type veth peer name eth0 netns ${holder.pid}`);
  await ip(`address add 10.3.${number}.1/24 dev pods${number}`);
  const input = `link set lo up\nlink set eth0 up\naddress add 10.3.${number}.2/24 dev eth0\nroute add default via 10.3.${number}.1`;
  await inside('ip', ['-batch', '-'], { input }).done;
  return inside;
}

const pods = (isReady) =>
  service('default/web', { ips: ['10.96.0.10'], endpoints: [`${isReady ? '' : '!'}10.244.0.1`] });

function ingressesOf(id) {
  return ['east', 'north'].map((preferred) => {
    const annotations = { 'kubedoh/policy': 'failover', 'kubedoh/priority': id === preferred ? '1' : '2' };
    return ingress(`default/${preferred}`, { [NAMES[preferred]]: ['web'] }, { balancer: [BALANCERS[id]], annotations });
  });
}

async function startCluster(id, number, worker) {
  const api = await startKubernetes();
  await api.apply(pods(true), ingressesOf(id));
  const exportFlags = ['--watch', '--cluster', id, '--kubeconfig', api.kubeconfig, '--domain', 'cluster.local'];
  const exporter = startCli(['export', ...exportFlags], { env: worker.env });
  await exporter.output(/pushed revision/);

  const inside = await startPodNetwork(number);
  const env = { KUBEDOH_URL: worker.tlsUrl, KUBEDOH_TOKEN: await worker.token('replica', id) };
  const flags = ['--replica', tempDir(), '--probe', '--listen', '127.0.0.1:5300', '--ca-file', worker.caFile];
  const cluster = { id, api, exporter, source: `10.3.${number}.2` };
  cluster.startReplica = () => {
    cluster.replica = inside(process.execPath, [BIN, 'proxy', ...flags], { env });
  };
  cluster.startReplica();
  const { stdout: block } = await worker.cli([
    'client-config',
    'coredns',
    '--cluster',
    id,
    '--forwarder',
    '127.0.0.1:5300',
  ]);
  await inside('coredns', ['-conf', tempFile('Corefile', block)]).output(/CoreDNS-/);
  const loop = fileURLToPath(new URL('client-loop.js', import.meta.url));
  cluster.client = inside(process.execPath, [loop, REQUEST_EVERY_MS, ...Object.values(NAMES)]);
  return cluster;
}

function requestsOf({ client }, name, since) {
  const requests = client.stdout
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  return requests.filter((request) => request.name === name && request.at >= since);
}

/** Waits until each client has had every name's first choice for a few seconds. */
function calm(clusters) {
  const isCalm = (cluster) =>
    Object.entries(FIRST_CHOICES).every(([name, address]) => {
      const requests = requestsOf(cluster, name, Date.now() - 4000);
      return requests.length > 25 && requests.every(({ servedBy }) => servedBy === address);
    });
  return until(() => sleep(500).then(() => clusters.every(isCalm)), 'the fleet to be calm');
}

/** Gives the seconds of failed requests, for the client that had most. */
async function secondsLost(clusters, name, cause) {
  const startedAt = Date.now();
  await cause();
  await sleep(WATCH_MS);
  const failures = clusters.map((cluster) => requestsOf(cluster, name, startedAt).filter(({ servedBy }) => !servedBy));
  if (failures.flat().some(({ at }) => at > Date.now() - 2000)) return 'it did not end';
  return ((Math.max(...failures.map(({ length }) => length)) * REQUEST_EVERY_MS) / 1000).toFixed(1);
}

function signal({ api, exporter, replica }, name) {
  for (const program of [api.server, exporter, replica]) program.signal(name);
}

async function killCluster(cluster) {
  await drop(`ip daddr ${BALANCERS[cluster.id]}`);
  signal(cluster, 'SIGSTOP');
}

async function stage() {
  await prepareNetwork();
  const worker = await startServe(['--tls-host', SERVER, '--tls-port', '8443']);
  const records = VMS.map((address, priority) => ({
    name: NAMES.vm,
    type: 'A',
    values: [address],
    probe: 'tcp:80',
    priority,
  }));
  await worker.configure({ hostZones: [{ domain: 'corp.example', unclaimed: 'nxdomain' }], records });
  const all = [];
  for (const id of Object.keys(BALANCERS)) all.push(await startCluster(id, all.length, worker));
  const [east, west, north] = all;
  const rows = [];

  await calm(all);
  const losePods = () => {
    unready.add(BALANCERS.east);
    return east.api.apply(pods(false).slice(1));
  };
  rows.push(['The pods stop being ready', await secondsLost(all, NAMES.east, losePods)]);
  unready.clear();
  await east.api.apply(pods(true).slice(1));

  await calm(all);
  const loseBalancer = () => drop(`ip daddr ${BALANCERS.east}`);
  rows.push(['The load balancer dies, and Kubernetes says ready', await secondsLost(all, NAMES.east, loseBalancer)]);
  await dropNothing();
  rows.push(['A VM behind a static record dies', await secondsLost(all, NAMES.vm, () => drop(`ip daddr ${VMS[0]}`))]);
  await dropNothing();

  await calm(all);
  const cutAt = Date.now();
  const lost = await secondsLost([west], NAMES.north, () =>
    drop(`ip saddr ${west.source} ip daddr ${BALANCERS.north}`),
  );
  const others = [east, north].flatMap((cluster) => requestsOf(cluster, NAMES.north, cutAt));
  const ofWorker = (await worker.ask(NAMES.north)).answers.map(({ data }) => data);
  const hasNobodyMoved = [...others.map(({ servedBy }) => servedBy), ...ofWorker].every(
    (each) => each === BALANCERS.north,
  );
  rows.push([
    'Only one cluster loses its path to another',
    `${lost}, and ${hasNobodyMoved ? 'nobody else' : 'others'} moved`,
  ]);
  await dropNothing();

  await calm(all);
  rows.push(['The whole cluster dies', await secondsLost([east, west], NAMES.north, () => killCluster(north))]);
  signal(north, 'SIGCONT');
  await dropNothing();

  await calm(all);
  rows.push(['The Worker dies', await secondsLost(all, NAMES.east, () => worker.server.stop('SIGKILL'))]);
  const restart = () => west.replica.stop('SIGKILL').then(west.startReplica);
  rows.push(['The replica restarts while the Worker is down', await secondsLost([west], NAMES.east, restart)]);
  rows.push([
    'A cluster dies while the Worker is down',
    await secondsLost([west, north], NAMES.east, () => killCluster(east)),
  ]);

  printTable('Incidents', ['Incident', 'Seconds of failed requests'], rows);
}

for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => cleanUp().then(() => process.exit(1)));
try {
  await stage();
} finally {
  await cleanUp();
}
