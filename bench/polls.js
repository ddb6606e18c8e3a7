import { World } from '../test/simulation/world.ts';
import { clusterObjects, range, serviceFacts } from './support/clusters.js';
import { movingCluster } from './support/moving-cluster.js';
import { printTable, whole } from './support/report.js';

const FAR_MS = 280;
const RATES = [0.05, 0.2, 0.5, 1, 2, 10];
const QUERIES = 2000;
const CLUSTERS = 100;
const NAME = `${serviceFacts(1).host}.svc.cluster.local`;

/** Asks one isolate for a cached name at random moments, or evenly. Any time that a query takes is then a wait. */
async function waitsAt(rate, isEven) {
  const world = new World();
  const { clock, random, registry } = world;
  await world.push('east', clusterObjects(2));
  registry.roundTripMs = FAR_MS;
  const isolate = world.isolate();
  await world.ask(NAME, {}, isolate);
  const callsBefore = registry.counts.calls;
  const asked = [];
  while (asked.length < QUERIES) {
    await clock.advance(((isEven ? 1 : -Math.log(1 - random())) * 1000) / rate);
    asked.push(isolate.ask(NAME));
  }
  const replies = await clock.run(Promise.all(asked));
  if (replies.some(({ text }) => !text.startsWith('NOERROR'))) throw new Error('some queries failed');
  const share = replies.filter(({ elapsedMs }) => elapsedMs > 0).length / QUERIES;
  const pollsPerMinute = ((registry.counts.calls - callsBefore) * 60 * rate) / QUERIES;
  return [`${(100 * share).toFixed(1)}%`, pollsPerMinute.toFixed(0)];
}

/** Gives the size of the Registry's reply to an isolate's first poll, and to its poll after one cluster has pushed. */
async function bytesOfPolls() {
  const world = new World();
  const { clock, registry } = world;
  const clusters = range(CLUSTERS).map((id) =>
    movingCluster(world.home.pusher(`c${id}`), { id, services: 50, domain: `c${id}.local` }),
  );
  for (const cluster of clusters) await clock.run(cluster.report());
  await clock.advance(3_600_000);

  const isolate = world.isolate();
  const sizes = [];
  registry.onCall = ({ operation }, reply) => operation === 'poll' && sizes.push(JSON.stringify(reply).length);
  await clock.run(isolate.call('poll'));
  clusters[0].moveEndpoint();
  await clock.run(clusters[0].report());
  await clock.run(isolate.call('poll'));
  return sizes;
}

/** What an isolate's polls cost, counted on the simulation's clock. */
export async function polls() {
  const [first, afterPush] = await bytesOfPolls();
  printTable(
    `Sent to a polling isolate, with ${CLUSTERS} clusters`,
    ['', 'Bytes', 'Target'],
    [
      ['At first', whole(first), ''],
      ['After one cluster has changed', whole(afterPush), 'at most 2,000'],
    ],
  );
  const rows = [];
  for (const rate of RATES) rows.push([rate, ...(await waitsAt(rate, false)), ...(await waitsAt(rate, true))]);
  printTable(
    `Queries that wait, with the Registry ${FAR_MS} ms away`,
    ['Queries a second', 'At random: wait', 'Polls a minute', 'Evenly: wait', 'Polls a minute'],
    rows,
  );
}
