import { ENDPOINT_SLICE } from '../src/exporter/kinds/endpoint-slice.ts';
import { World } from '../test/simulation/world.ts';
import { modelOf, slices, snapshotOf } from '../test/support/objects.ts';
import { clusterObjects, range, serviceFacts, sharedFrom } from './support/clusters.js';
import { printTable, whole } from './support/report.js';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const CLUSTERS = 100;
const SERVICES = 500;
const DOMAINS = { domains: ['cluster.local'], source: 'bench' };

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Every pod of each generation has a new address. */
function exportingCluster(id, generation = 0) {
  const moved = (address) => address.replace('10.128.', `10.${128 + generation}.`);
  const own = (at) => ({ ...sharedFrom(id, at), endpoints: serviceFacts(at).endpoints.map(moved) });
  return snapshotOf(clusterObjects(SERVICES, own));
}

/** Counts the bytes that the Registry gives to its writing statements and to KV. */
function countWrites({ registry, kv }) {
  const written = { bytes: 0 };
  const { sql } = registry;
  registry.sql = (query, ...values) => {
    if (/^(INSERT|UPDATE)/.test(query)) written.bytes += sum(values.map((value) => value?.length ?? 8));
    return sql(query, ...values);
  };
  registry.restart();
  kv.onPut = (_, text) => {
    written.bytes += text.length;
  };
  return written;
}

/** Measures what is stored and written when every cluster exports the same services. */
export async function storage() {
  const world = new World();
  const { clock, registry, kv } = world;
  await world.configure({ kvWritesPerDay: 30_000 });
  for (const id of range(CLUSTERS)) await world.push(`c${id}`, exportingCluster(id));
  await clock.advance(MINUTE);
  const [database] = registry.sql('SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size');
  const kvBytes = sum(kv.keys().map((key) => kv.latest(key).length));

  const written = countWrites(world);
  const snapshot = exportingCluster(0, 1);
  await world.push('c0', snapshot);
  await clock.advance(MINUTE);
  const snapshotBytes = sum([snapshot.blob, ...snapshot.shards].map(({ text }) => text.length));

  const megabytes = (bytes) => `${whole(bytes / 1e6)} MB`;
  printTable(
    `${CLUSTERS} clusters that export the same ${SERVICES} services`,
    ['', 'Measured', 'Target'],
    [
      ["Stored in the Registry's database", megabytes(database.bytes), '200 MB'],
      ['Stored in KV', megabytes(kvBytes), ''],
      [
        "Written to both by a push that moves all of a cluster's pods, to its snapshot",
        (written.bytes / snapshotBytes).toFixed(1),
        '5',
      ],
    ],
  );
}

/** Counts what one watcher costs in a day, once the budget's burst is spent and collection keeps pace. */
async function rowsPerDay({ changeMs, isExported = false }) {
  const [intervalMs, settleMs, measureMs] = [15_000, 90 * MINUTE, 360 * MINUTE];
  const world = new World();
  const { clock, random, registry } = world;
  const model = modelOf(clusterObjects(SERVICES, (at) => (isExported ? sharedFrom(0, at) : {})));
  let snapshot = model.snapshot(DOMAINS);
  let [before, pushes] = [0, 0];
  for (let time = -settleMs; time < measureMs; time += intervalMs) {
    if (time === 0) before = registry.rowsWritten;
    if (changeMs && time % changeMs === 0) {
      const { path, endpoints } = serviceFacts(random.below(SERVICES));
      model.objects.set(ENDPOINT_SLICE, slices(path, endpoints.with(0, `10.200.0.${pushes++ % 250}`))[0]);
      snapshot = model.snapshot(DOMAINS);
    }
    await world.push('c0', snapshot, { intervalMs, holder: 'watcher' });
    await clock.advance(intervalMs);
  }
  return ((registry.rowsWritten - before) * DAY) / measureMs;
}

/** Counts the rows that a push of one endpoint adds, with its checkpoint and its collection. */
export async function rows() {
  const idle = await rowsPerDay({});
  const lines = [['Never', whole(idle), '', '']];
  for (const [title, changes] of [
    ['Every 15 s', { changeMs: 15_000 }],
    ['Every 30 s', { changeMs: 30_000 }],
    ['Every 30 s, of an exported service', { changeMs: 30_000, isExported: true }],
    ['Every 5 minutes', { changeMs: 5 * MINUTE }],
    ['Every 30 minutes', { changeMs: 30 * MINUTE }],
  ]) {
    const perDay = await rowsPerDay(changes);
    // A push takes the place of a heartbeat, whose one row is counted as the push's.
    const perPush = (perDay - idle) / (DAY / changes.changeMs) + 1;
    lines.push([title, whole(perDay), perPush.toFixed(1), '10']);
  }
  printTable('Registry rows of one watcher', ['An endpoint changes', 'A day', 'For each push', 'Target'], lines);
}
