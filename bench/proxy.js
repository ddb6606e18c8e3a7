import { queryBytes, readReply } from '../test/support/answers.ts';
import { BIN, findProgram, freePort, mustRun, start, tempFile, until } from '../test/support/processes.ts';
import { exchangeUdp } from '../test/support/proxy.ts';
import { clusterObjects, range, SERVICES, serviceFacts } from './support/clusters.js';
import { peakMibOf } from './support/memory.js';
import { printTable, whole } from './support/report.js';
import { alternate, rowOf } from './support/rounds.js';
import { LOAD_CORE, SERVER_CORE, startWorkerd } from './support/workerd.js';

const CLUSTERS = 10;
const SECONDS = 1;
const TTL = 3600;
const SAMPLE_EVERY = 5003;

const onServerCore = (args, options) => start('taskset', ['-c', SERVER_CORE, ...args], options);

/** The other two forward to the proxy, and have room for every name, so that they ask it for each only once. */
async function startServers(env, names) {
  const [proxy, coredns, dnsdist, metrics] = [await freePort(), await freePort(), await freePort(), await freePort()];
  const corefile = `.:${coredns} {
    bind 127.0.0.1
    cache {
      success ${2 * names} ${TTL}
    }
    forward . 127.0.0.1:${proxy}
  }`;
  const lua = `setLocal("127.0.0.1:${dnsdist}")
    setSecurityPollSuffix("")
    newServer({address = "127.0.0.1:${proxy}"}):setUp()
    getPool(""):setCache(newPacketCache(${2 * names}))`;
  const flags = ['--listen', `127.0.0.1:${proxy}`, '--metrics', `127.0.0.1:${metrics}`];
  const processes = {
    proxy: onServerCore([process.execPath, BIN, 'proxy', ...flags], { env }),
    coredns: onServerCore([findProgram('coredns'), '-conf', tempFile('Corefile', corefile)]),
    dnsdist: onServerCore([findProgram('dnsdist'), '--supervised', '--disable-syslog', '-C', tempFile('conf', lua)]),
  };
  return { processes, ports: { proxy, coredns, dnsdist }, metricsUrl: `http://127.0.0.1:${metrics}/metrics` };
}

function workloadOf(questions) {
  const file = tempFile('names', questions.map(({ name }) => `${name} A\n`).join(''));
  async function dnsperf(port, ...limit) {
    const flags = ['-s', '127.0.0.1', '-p', port, '-d', file, '-e', '-q', 32, ...limit];
    const report = await mustRun('taskset', ['-c', LOAD_CORE, 'dnsperf', ...flags]);
    if (!/Response codes: +NOERROR \d+ \(100.00%\)$/m.test(report)) throw new Error(`some queries failed:\n${report}`);
    const figure = (title) => Number(new RegExp(`${title}: +([\\d.]+)`).exec(report)[1]);
    return { requests: figure('Queries completed'), rate: figure('Queries per second') };
  }
  return {
    fill: (port) => dnsperf(port, '-n', 1),
    run: (port, seconds) => dnsperf(port, '-l', seconds),
    async checkSample(port) {
      for (const { name, addresses } of questions.filter((_, at) => at % SAMPLE_EVERY === 0)) {
        const { answers } = readReply(await exchangeUdp(port, queryBytes(name), { timeoutMs: 2000 }));
        const given = answers.map(({ data }) => data).toSorted();
        if (String(given) !== String(addresses.toSorted())) throw new Error(`${name} was answered with ${given}`);
      }
    },
  };
}

/** Cached answers over UDP: the proxy, CoreDNS's cache and dnsdist, in turn on one core. */
export async function proxying() {
  const { writer, urls, server } = await startWorkerd(['kubedoh']);
  await writer.configure({ kvWritesPerDay: 1_000_000 });
  const objects = clusterObjects(SERVICES);
  const questions = [];
  for (const id of range(CLUSTERS)) {
    await writer.push(`c${id}`, objects, { domains: [`c${id}.local`], ttl: TTL });
    const facts = range(SERVICES).map(serviceFacts);
    questions.push(...facts.map(({ host, addresses }) => ({ name: `${host}.svc.c${id}.local`, addresses })));
  }
  const env = { KUBEDOH_URL: urls.kubedoh, KUBEDOH_TOKEN: await writer.token('query') };
  const { processes, ports, metricsUrl } = await startServers(env, questions.length);
  const load = workloadOf(questions);
  for (const [name, port] of Object.entries(ports)) {
    console.error(`Filling the cache: ${name}`);
    await until(() => load.checkSample(port).then(() => true), `${name} to answer`);
    await load.fill(port);
  }
  const cached = Number(/^kubedoh_proxy_cache_entries (\d+)/m.exec(await (await fetch(metricsUrl)).text())[1]);
  if (cached < questions.length) throw new Error(`the proxy has kept only ${cached} names`);

  const titles = { proxy: 'kubedoh proxy', coredns: "CoreDNS's cache", dnsdist: 'dnsdist' };
  const turns = Object.keys(titles).map((name) => ['udp', name]);
  const rounds = await alternate(turns, SECONDS, { udp: load }, ports);
  const rows = Object.entries(titles).map(([name, title]) => {
    const [, rate, , , ratio] = rowOf(title, rounds, `udp ${name}`, ['udp coredns']);
    return [title, rate, ratio, whole(peakMibOf(processes[name].pid))];
  });
  printTable(`The proxy, with ${whole(cached)} names cached`, ['', 'A second', 'To CoreDNS', 'Peak memory, MiB'], rows);
  await Promise.all([server, ...Object.values(processes)].map((each) => each.stop('SIGKILL')));
}
