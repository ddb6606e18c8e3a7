// Usage: npm run bench -- [part...]. It needs Linux, two cores, wrk, h2load, dnsperf, Knot, nft, and a machine that is otherwise idle.

import { cpus, totalmem } from 'node:os';
import installPrograms from '../test/support/install-programs.ts';
import { cleanUp, findProgram } from '../test/support/processes.ts';
import { churn } from './churn.js';
import { cold } from './cold.js';
import { cost } from './cost.js';
import { exporting, exportingIngresses, exportingPods } from './export.js';
import { headless } from './headless.js';
import { heap } from './heap.js';
import { hostnames } from './hostnames.js';
import { http2 } from './http2.js';
import { incidents } from './incidents.js';
import { nameServing } from './nameserver.js';
import { polls } from './polls.js';
import { proxying } from './proxy.js';
import { queries } from './queries.js';
import { replicating } from './replica.js';
import { scale } from './scale.js';
import { spread } from './spread.js';
import { stalls } from './stalls.js';
import { rows, storage } from './storage.js';
import { watching } from './watch.js';

// The parts share an API server that only ever grows, so `export` is first and `pods` last.
const PARTS = {
  export: exporting,
  watch: watching,
  spread,
  queries,
  churn,
  http2,
  headless,
  hostnames,
  proxy: proxying,
  replica: replicating,
  nameserver: nameServing,
  incidents,
  stalls,
  cold,
  heap,
  polls,
  scale,
  cost,
  rows,
  storage,
  ingresses: exportingIngresses,
  pods: exportingPods,
};

const named = process.argv.slice(2);
const unknown = named.find((name) => !(name in PARTS));
if (unknown) {
  console.error(`There is no part called ${unknown}. There are: ${Object.keys(PARTS).join(', ')}.`);
  process.exit(2);
}

installPrograms();
const missing = ['wrk', 'h2load', 'dnsperf', 'knotd', 'nft', 'taskset', 'kube-apiserver', 'etcd', 'coredns'].filter(
  (name) => !findProgram(name),
);
if (missing.length > 0) {
  console.error(
    `The benchmarks need ${missing.join(', ')}: install wrk, nghttp2-client, dnsperf, knot, nftables and util-linux, and micromamba for the rest.`,
  );
  process.exit(1);
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => cleanUp().then(() => process.exit(1)));
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);
try {
  for (const [name, measure] of Object.entries(PARTS)) {
    if (named.length === 0 || named.includes(name)) await measure();
  }
} finally {
  await cleanUp();
}
