import { readFileSync } from 'node:fs';
import { systemClock } from '../src/base/time.ts';
import { WorkerFeed } from '../src/proxy/replica/feed-link.ts';
import { Registry } from '../src/registry/registry.ts';
import { Subscription } from '../src/replica/following/subscription.ts';
import { Isolate, World } from '../test/simulation/world.ts';
import { sleep, until } from '../test/support/processes.ts';
import { clusterObjects, range, serviceFacts, sharedFrom } from './support/clusters.js';
import { movingCluster } from './support/moving-cluster.js';
import { median, printTable, whole } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const CLUSTERS = 1000;
const SERVICES_EACH = 10;
const ISOLATES = 2000;
/** So many catalogs do not fit in one process, so each isolate that runs here makes its calls for this many. */
const COPIES = 40;
const QUERIES_A_SECOND_EACH = 3;
const INTERVAL_MS = 15_000;
const SETTLE_MS = 15_000;
const MEASURE_MS = 15_000;

/** Reports on time, and moves an endpoint before every second report. */
async function runExporter({ clock, random }, cluster) {
  await clock.sleep(random() * INTERVAL_MS);
  for (let turn = random.below(2); ; turn++) {
    if (turn % 2 === 0) cluster.moveEndpoint();
    await Promise.all([cluster.report(), clock.sleep(INTERVAL_MS)]);
  }
}

/** Half of an isolate's queries are for its home cluster's own names, and half for shared ones. */
async function runIsolate({ clock, random, kv, registry }, index) {
  const call = (request) => Promise.all(range(COPIES).map(() => registry.call(request))).then(([reply]) => reply);
  const isolate = new Isolate({ clock, kv, registry: { call } }, `location-${index}`);
  for (;;) {
    await clock.sleep((-Math.log(1 - random()) * 1000) / QUERIES_A_SECOND_EACH);
    const shared = `${serviceFacts(random.below(SERVICES_EACH / 10) * 10 + 1).host}.svc.clusterset.local`;
    const name = random() < 0.5 ? shared : `${serviceFacts(random.below(SERVICES_EACH)).host}.svc.cluster.local`;
    void isolate.ask(name, { home: `c${index}` }).then(({ text }) => {
      if (!text.startsWith('NOERROR')) throw new Error(`${name} gave ${text}`);
    });
  }
}

function cpuMs() {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

/** Sums up the Registry's calls by operation while `work` runs. A call waits for nothing, so no two overlap. */
async function tally(work) {
  const totals = new Map();
  const { call } = Registry.prototype;
  Registry.prototype.call = async function (request) {
    const before = cpuMs();
    const reply = await call.call(this, request);
    const ms = cpuMs() - before;
    const total = totals.get(request.operation) ?? { calls: 0, ms: 0, bytes: 0, pollAfterMs: 0 };
    total.calls++;
    total.ms += ms;
    total.bytes += JSON.stringify(reply).length;
    total.pollAfterMs = Math.max(total.pollAfterMs, reply.pollAfterMs ?? 0);
    totals.set(request.operation, total);
    return reply;
  };
  await work();
  Registry.prototype.call = call;
  return totals;
}

/** The load on one Registry from a very large fleet, counted on the simulation's clock. */
async function carryingIsolates() {
  const world = new World();
  const { clock } = world;
  await world.configure({ kvWritesPerDay: 30_000 });
  for (const id of range(CLUSTERS)) {
    const pusher = world.home.pusher(`c${id}`, { intervalMs: INTERVAL_MS, holder: 'watcher' });
    void runExporter(world, movingCluster(pusher, { id, services: SERVICES_EACH }));
  }
  await clock.advance(INTERVAL_MS + 5000);
  for (const index of range(ISOLATES / COPIES)) void runIsolate(world, index);
  await clock.advance(SETTLE_MS);
  const totals = await tally(() => clock.advance(MEASURE_MS));

  const sumOf = (field) => [...totals.values()].reduce((sum, total) => sum + total[field], 0);
  const all = { calls: sumOf('calls'), bytes: sumOf('bytes'), ms: sumOf('ms') };
  const perSecond = (count) => whole((count * 1000) / MEASURE_MS);
  const rows = [...totals, ['All', all]].map(([title, { calls, bytes, ms }]) => [
    title,
    perSecond(calls),
    perSecond(bytes / 1000),
    perSecond(ms),
  ]);
  printTable(
    `One Registry, with ${whole(CLUSTERS)} clusters and ${whole(ISOLATES)} isolates, each second`,
    ['Operation', 'Calls', 'KB of replies', 'ms of CPU, on Node'],
    rows,
  );
  console.log(`\nTo shed load, it let isolates keep a catalog for up to ${whole(totals.get('poll').pollAfterMs)} ms.`);
}

const REPLICA_COUNTS = [200, 1000, 2000];
const CHANGES = 5;

/** A real replica on a real socket, which keeps its copy in memory so that thousands fit in this process. */
function startReplica(link, name, onChange) {
  const blobs = new Map();
  const store = {
    open: () => ({ sizes: new Map() }),
    read: (hash) => blobs.get(hash),
    write: (hash, text) => blobs.set(hash, text),
    remove: (hash) => blobs.delete(hash),
    save: async () => {},
  };
  const subscription = new Subscription({ clock: systemClock, store, link, name, log: { info() {}, warn() {} } });
  void subscription.run(onChange);
  return subscription;
}

function cpuMsOf(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(13, 15);
  return (Number(user) + Number(system)) * 10;
}

/** What one change to a shared name costs a Registry on real workerd, for each number of replicas. */
async function feedingReplicas() {
  const { writer, urls, server } = await startWorkerd(['kubedoh']);
  const push = (id, turn) =>
    writer.push(
      `c${id}`,
      clusterObjects(50, (at) => sharedFrom(at === 1 ? id + turn : id, at)),
    );
  for (const id of range(3)) await push(id, 0);
  const token = await writer.token('replica');
  const link = new WorkerFeed({ access: { url: urls.kubedoh, token: async () => token }, fallbacks: [] });

  const replicas = [];
  const rows = [];
  let turn = 0;
  let changedAt = 0;
  for (const count of REPLICA_COUNTS) {
    while (replicas.length < count) {
      const batch = range(50).map((at) =>
        startReplica(link, `r${replicas.length + at}`, () => (changedAt = performance.now())),
      );
      replicas.push(...batch);
      await until(() => batch.every(({ hasSocket }) => hasSocket), 'sockets');
    }
    await sleep(3000);
    const [times, cpuBefore] = [[], cpuMsOf(server.pid)];
    for (const _ of range(CHANGES)) {
      const { revision } = await push(0, ++turn);
      const acknowledgedAt = performance.now();
      await until(
        () => replicas.every(({ copy }) => copy.edition.view.clusters.get('c0').revision === revision),
        'a change',
      );
      times.push(changedAt - acknowledgedAt);
      await sleep(3000);
    }
    rows.push([whole(count), whole(median(times)), whole((cpuMsOf(server.pid) - cpuBefore) / CHANGES)]);
  }
  printTable('One change, sent to replicas', ['Replicas', 'ms until the last has it', "ms of workerd's CPU"], rows);
  for (const replica of replicas) replica.close();
  await server.stop('SIGKILL');
}

export async function scale() {
  await feedingReplicas();
  await carryingIsolates();
}
