import { Pusher } from '../src/exporter/push.ts';
import { ingress } from '../test/support/hostnames.ts';
import { service, snapshotOf } from '../test/support/objects.ts';
import { sleep } from '../test/support/processes.ts';
import { startServe } from '../test/support/worker.ts';
import { range } from './support/clusters.js';
import { printTable, whole } from './support/report.js';

const HOSTNAMES = 50_000;
const PER_INGRESS = 50;
const ZONE = { domain: 'corp.example', unclaimed: 'nxdomain' };

/** Every hostname has the same backend, so one endpoint decides the health of all. */
function snapshotWith(endpoint) {
  const hostsOf = (at) => range(PER_INGRESS).map((each) => [`site-${at}-${each}.${ZONE.domain}`, ['web']]);
  const sites = range(HOSTNAMES / PER_INGRESS).map((at) => ingress(`shop/site-${at}`, Object.fromEntries(hostsOf(at))));
  return snapshotOf([service('shop/web', { ips: ['10.96.0.1'], endpoints: [endpoint] }), sites]);
}

/** The longest that a query to `serve` takes, while the Registry does its largest pieces of work. */
export async function stalls() {
  const worker = await startServe();
  await worker.configure({ hostZones: [ZONE] });
  await worker.push('small', service('shop/web', { ips: ['10.96.0.2'] }));
  const [healthy, unhealthy] = [snapshotWith('10.1.0.1'), snapshotWith('!10.1.0.1')];
  const pusher = new Pusher(worker.client, { cluster: 'big', intervalMs: 3_600_000 });
  const push = async (snapshot) => pusher.push(snapshot, await pusher.head());
  const requests = {
    'A first push': () => push(healthy),
    "A push that changes every name's health": () => push(unhealthy),
    'A cold /metrics': () => worker.client.call('scrape'),
    'A new host zone': () => worker.configure({ hostZones: [ZONE, { domain: 'other.example' }] }),
    "The console's first page": () => worker.client.call('overview'),
    'A drain of the backend': () => worker.client.call('drainName', { name: 'web.shop', cluster: 'big' }),
    'A drain of the cluster': () => worker.client.call('drainCluster', { cluster: 'big' }),
    'The removal of the cluster': () => worker.client.call('removeCluster', { cluster: 'big' }),
  };

  const rows = [];
  for (const [title, request] of Object.entries(requests)) {
    const startedAt = performance.now();
    let tookMs;
    let longestMs = 0;
    const done = request().finally(() => {
      tookMs = performance.now() - startedAt;
    });
    // The alarm does what a request leaves for later, so the queries go on for a while.
    while (tookMs === undefined || performance.now() < startedAt + tookMs + 3000) {
      const askedAt = performance.now();
      const { text } = await worker.ask('web.shop.svc.small.fleet.internal');
      if (text !== 'NOERROR A 10.96.0.2') throw new Error(`a query was answered with ${text}`);
      longestMs = Math.max(longestMs, performance.now() - askedAt);
      await sleep(5);
    }
    await done;
    rows.push([title, whole(tookMs), whole(longestMs)]);
  }
  printTable(`serve, with ${whole(HOSTNAMES)} hostnames`, ['', 'It takes, ms', 'The longest query, ms'], rows);
  await worker.server.stop();
}
