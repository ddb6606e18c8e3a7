import { service, slices } from '../test/support/objects.ts';
import { sleep, startCli } from '../test/support/processes.ts';
import { startProxy } from '../test/support/proxy.ts';
import { workerAt } from '../test/support/worker.ts';
import { apiServerWith } from './support/api-server.js';
import { range, SERVICES, serviceFacts, serviceObjects } from './support/clusters.js';
import { median, printTable, whole } from './support/report.js';
import { startWorkerd } from './support/workerd.js';

const CHANGES = 11;
/** This is longer than `minPushInterval`, and it spreads the changes over the lives of catalogs and cached answers. */
const APART_MS = 2700;
const POLL_MS = 20;
const GIVE_UP_MS = 60_000;

function newService(at) {
  const address = `10.98.0.${at + 1}`;
  const objects = service(`team-0/spread-${at}`, { ips: [address] });
  return { kind: 'A new service', name: `spread-${at}.team-0.svc.cluster.local`, address, objects };
}

function movedEndpoint(at) {
  const { path, host, endpoints } = serviceFacts(at);
  const address = `10.141.${at}.1`;
  const objects = slices(path, endpoints.with(0, address));
  return { kind: 'A moved endpoint', name: `${host}.svc.cluster.local`, address, objects };
}

async function msUntilAnswered(server, { name, address }, startedAt) {
  while (!(await server.ask(name)).chain.includes(`A ${address}`)) {
    if (performance.now() - startedAt > GIVE_UP_MS) throw new Error(`${name} never answered ${address}`);
    await sleep(POLL_MS);
  }
  return performance.now() - startedAt;
}

/** From a change in Kubernetes to its answer, at the default settings, for names that clients keep asking for. */
export async function spread() {
  const cluster = await apiServerWith(SERVICES);
  const { urls, writer, server } = await startWorkerd(['second']);
  const flags = ['--cluster', 'big', '--kubeconfig', cluster.kubeconfig, '--watch'];
  const exporter = startCli(['export', '--network', 'default', ...flags], { env: writer.env });
  await exporter.output(/pushed revision/);
  const proxy = await startProxy({ env: { KUBEDOH_URL: urls.second, KUBEDOH_TOKEN: await writer.token('query') } });
  const servers = {
    'The isolate that took the push': writer,
    'A second isolate': workerAt(urls.second),
    'The proxy': proxy,
  };

  const headless = range(CHANGES).map((at) => at * 5);
  const added = range(CHANGES).map(newService);
  const changes = headless.flatMap((number, at) => [added[at], movedEndpoint(number)]);
  const timings = [];
  for (const change of changes) {
    // The proxy always has the old answers cached, as it would for names in use.
    await Promise.all(changes.map(({ name }) => proxy.ask(name)));
    await sleep(APART_MS);
    const startedAt = performance.now();
    await cluster.apply(change.objects);
    timings.push(Promise.all(Object.values(servers).map((each) => msUntilAnswered(each, change, startedAt))));
  }
  const delays = await Promise.all(timings);
  await Promise.all([exporter.stop(), proxy.server.stop()]);
  await server.stop('SIGKILL');
  await cluster.remove(added.map(({ objects }) => objects));
  await cluster.apply(headless.map((at) => serviceObjects(at)));

  const kinds = [...new Set(changes.map(({ kind }) => kind))];
  const rows = Object.keys(servers).map((title, column) => [
    title,
    ...kinds.map((kind) => {
      const times = delays.filter((_, at) => changes[at].kind === kind).map((ofChange) => ofChange[column]);
      return `${whole(median(times))} (${whole(Math.max(...times))})`;
    }),
  ]);
  printTable('From change to answer, in ms: the median, and the worst', ['', ...kinds], rows);
}
