import assert from 'node:assert/strict';
import { service, slices } from '../test/support/objects.ts';
import { range } from './support/clusters.js';
import { workload } from './support/load.js';
import { printTable } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { startWorkerd } from './support/workerd.js';

const SECONDS = 1;
const CLUSTERS = 20;
const SLICES_EACH = 50;
const ENDPOINTS_IN_SLICE = 100;
const WARM_UP_REQUESTS = 1000;
const NAME = 'huge.shop.svc.clusterset.local';
const PLAIN = { name: 'plain.shop.svc.clusterset.local', addresses: ['10.96.0.1'] };

function objectsOf(cluster) {
  const sliceOf = (at) => {
    const addresses = range(ENDPOINTS_IN_SLICE).map((index) => `10.${100 + cluster}.${at}.${index + 1}`);
    const [slice] = slices('shop/huge', addresses);
    return { ...slice, metadata: { ...slice.metadata, name: `huge-${at}` } };
  };
  const plain = service('shop/plain', { exported: true, endpoints: PLAIN.addresses });
  return [service('shop/huge', { exported: true }), range(SLICES_EACH).map(sliceOf), cluster === 0 ? plain : []];
}

/** A reply must be full, repeat no record, and draw on every cluster. */
function checkFull({ rcode, answers }, least, clusterOf) {
  assert.equal(rcode, 'NOERROR');
  assert.ok(new Set(answers.map(({ data }) => data.target ?? data)).size >= least, `only ${answers.length} records`);
  assert.equal(new Set(answers.map(({ data }) => clusterOf(data))).size, CLUSTERS);
}

/** A headless service with 100,000 endpoints in 20 clusters, beside a name with one address. */
export async function headless() {
  const { urls, writer, server } = await startWorkerd(['kubedoh'], { tls: true });
  const ids = range(CLUSTERS).map((at) => `c${at}`);
  await writer.configure({ kvWritesPerDay: 1_000_000 });
  for (const [at, id] of ids.entries()) await writer.push(id, objectsOf(at), { domains: [`${id}.local`] });
  await writer.checkpointed();

  const get = { method: 'GET', token: await writer.token('query', 'c0') };
  const checkA = (reply) => checkFull(reply, 160, (address) => address.split('.')[1]);
  const checkSrv = (reply) => checkFull(reply, 900, ({ target }) => target.split('.')[1]);
  const loads = {
    plain: workload([PLAIN], get),
    A: workload([{ name: NAME, check: checkA }], get),
    SRV: workload([{ name: `_http._tcp.${NAME}`, type: 'SRV', check: checkSrv }], get),
  };
  const turns = Object.keys(loads).map((load) => [load, 'kubedoh']);
  const rounds = await alternate(turns, SECONDS, loads, urls, WARM_UP_REQUESTS);
  const rows = Object.entries({ plain: '', A: 'at most 5', SRV: 'at most 25' }).map(([load, target]) => {
    const timesAsCostly = rowOf('', rounds, 'plain kubedoh', [`${load} kubedoh`]).at(-1);
    return [...rowOf(load === 'plain' ? 'A plain name' : load, rounds, `${load} kubedoh`, []), timesAsCostly, target];
  });
  printTable(
    'A headless name with 100,000 endpoints in 20 clusters',
    ['', 'A second', 'p50, ms', 'p99, ms', "Times a plain name's cost", 'Target'],
    rows,
  );
  await server.stop('SIGKILL');
}
