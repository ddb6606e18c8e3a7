import { ENDPOINT_SLICE } from '../src/exporter/kinds/endpoint-slice.ts';
import { World } from '../test/simulation/world.ts';
import { modelOf, slices } from '../test/support/objects.ts';
import { clusterObjects, range, serviceFacts, sharedFrom } from './support/clusters.js';
import { printTable, whole } from './support/report.js';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
/** Cloudflare does not say how long an isolate lives. */
const ISOLATE_LIFE_MS = 15 * MINUTE;
const DOMAINS = { domains: ['cluster.local'], source: 'bench' };

const CRON = { watch: false, intervalMs: 5 * MINUTE, changeMs: 30 * MINUTE, services: 50, budget: 800, measureMs: DAY };
const BUSY = {
  watch: true,
  intervalMs: 15_000,
  changeMs: 30_000,
  services: 500,
  budget: 30_000,
  measureMs: ISOLATE_LIFE_MS,
};
/** This is what Getting started leads to. Its replicas answer every query, so the rate of those does not matter. */
const WITH_REPLICAS = { ...BUSY, changeMs: MINUTE, budget: 800, replicasEach: 2, measureMs: DAY };
/** Cloudflare counts this many messages on a socket as one request. */
const MESSAGES_PER_REQUEST = 20;
/** A pod's token lasts for an hour, and its replica then opens a socket with the next. */
const TOKEN_LIFE_MS = 60 * MINUTE;

/** Each fleet first runs for `settleMs`, until collection keeps pace and the budget's burst is spent. */
const FLEETS = [
  { ...WITH_REPLICAS, title: '3 with replicas', clusters: 3, isolates: 0, settleMs: DAY },
  { ...CRON, title: '3 small, on cron', clusters: 3, isolates: 3, queriesPerDay: 20_000, settleMs: DAY },
  { ...BUSY, title: '12 busy', clusters: 12, isolates: 12, queriesPerDay: 1_000_000, settleMs: 120 * MINUTE },
  {
    ...BUSY,
    title: '100 busy',
    clusters: 100,
    isolates: 40,
    queriesPerDay: 10_000_000,
    settleMs: 25 * MINUTE,
    target: '$200',
  },
];

/** Cloudflare's allowances and prices: free each day, included in $5 each month, then dollars for a million. */
const PRICES = {
  'Worker requests': [100_000, 10e6, 0.3],
  'Registry requests': [100_000, 1e6, 0.15],
  'Registry rows written': [100_000, 50e6, 1],
  'KV reads': [100_000, 10e6, 0.5],
  'KV writes': [1000, 1e6, 5],
  'KV deletes': [1000, 1e6, 5],
};

/** Reports on time, and now and then replaces one endpoint. A tenth of the services are shared. */
async function runExporter(world, fleet, id, counter) {
  const { clock, random } = world;
  const own = (at) => ({ ports: { http: 1000 + id }, ...(at % 10 === 1 && sharedFrom(id, at)) });
  const model = modelOf(clusterObjects(fleet.services, own));
  const pusher = world.home.pusher(`c${id}`, {
    intervalMs: fleet.intervalMs,
    holder: fleet.watch ? 'watcher' : undefined,
    beforeRequest: () => counter.requests++,
  });
  await clock.sleep(random() * fleet.intervalMs);
  for (let turn = 0, head; ; turn++) {
    if (turn % (fleet.changeMs / fleet.intervalMs) === 0) {
      const { path, endpoints } = serviceFacts(random.below(fleet.services));
      model.objects.set(ENDPOINT_SLICE, slices(path, endpoints.with(0, `10.200.${id}.${turn % 250}`))[0]);
    }
    const snapshot = model.snapshot(DOMAINS);
    if (!fleet.watch || !head) head = await pusher.head();
    const { revision } = await pusher.push(snapshot, head);
    head = { revision, manifest: snapshot.blob.hash, shards: snapshot.shards.map(({ hash }) => hash) };
    await clock.sleep(fleet.intervalMs);
  }
}

/** An isolate serves a few home clusters. Half of its queries are for their own names, and half for shared ones. */
async function runIsolate(world, fleet, index, counter) {
  const { clock, random } = world;
  let isolate;
  let diesAt = 0;
  const homes = range(fleet.clusters).filter((id) => id % fleet.isolates === index);
  for (;;) {
    await clock.sleep((-Math.log(1 - random()) * DAY * fleet.isolates) / fleet.queriesPerDay);
    if (clock.now() > diesAt) [isolate, diesAt] = [world.isolate(`location-${index}`), clock.now() + ISOLATE_LIFE_MS];
    const shared = `${serviceFacts(random.below(fleet.services / 10) * 10 + 1).host}.svc.clusterset.local`;
    const name = random() < 0.5 ? shared : `${serviceFacts(random.below(fleet.services)).host}.svc.cluster.local`;
    counter.requests++;
    void isolate.ask(name, { home: `c${random.pick(homes)}` }).then(({ text }) => {
      if (!text.startsWith('NOERROR')) throw new Error(`${name} gave ${text}`);
    });
  }
}

async function runReplica(world, id, counter) {
  const follower = world.follower({ home: `c${id}` });
  follower.onRequest = () => counter.requests++;
  for (;;) {
    follower.start();
    await world.clock.sleep(TOKEN_LIFE_MS);
    follower.replica.subscription.close();
  }
}

async function operationsPerDay(fleet) {
  const world = new World();
  const { clock, kv, registry } = world;
  const counter = { requests: 0 };
  await world.configure({ kvWritesPerDay: fleet.budget });
  for (const id of range(fleet.clusters)) void runExporter(world, fleet, id, counter);
  await clock.advance(fleet.settleMs);
  for (const index of range(fleet.isolates)) void runIsolate(world, fleet, index, counter);
  for (const at of range(fleet.clusters * (fleet.replicasEach ?? 0)))
    void runReplica(world, at % fleet.clusters, counter);
  await clock.advance(2 * MINUTE);

  const totals = () => [
    counter.requests,
    registry.counts.calls + registry.counts.alarms + registry.counts.socketMessages / MESSAGES_PER_REQUEST,
    registry.rowsWritten,
    kv.counts.get,
    kv.counts.put,
    kv.counts.delete,
  ];
  const before = totals();
  await clock.advance(fleet.measureMs);
  const perDay = totals().map((total, at) => ((total - before[at]) * DAY) / fleet.measureMs);
  // A busy fleet's checkpoints are further apart than this run is long, so it is charged its whole budget.
  return fleet.measureMs < DAY ? [...perDay.slice(0, -2), fleet.budget, fleet.budget] : perDay;
}

function monthlyBill(perDay) {
  const prices = Object.values(PRICES);
  if (prices.every(([free], at) => perDay[at] <= free)) return 'Free';
  const extra = prices.map(([, included, price], at) => (Math.max(0, 30 * perDay[at] - included) / 1e6) * price);
  return `$${whole(extra.reduce((sum, dollars) => sum + dollars, 5))}`;
}

/** Counts what the real exporter, Registry and reader do on the simulation's clock. */
export async function cost() {
  const counted = [];
  for (const fleet of FLEETS) counted.push(await operationsPerDay(fleet));
  const rounded = (count) => whole(Number(count.toPrecision(2)));
  printTable(
    'Operations a day',
    ['', 'Free plan', ...FLEETS.map(({ title }) => title)],
    [
      ...Object.entries(PRICES).map(([name, [free]], at) => [
        name,
        whole(free),
        ...counted.map((perDay) => rounded(perDay[at])),
      ]),
      ['A month', '', ...counted.map(monthlyBill)],
      ['Target', '', ...FLEETS.map(({ target = '' }) => target)],
    ],
  );
}
