// Runs servers of plain DNS on one core, and dnsperf on the other.

import { queryBytes, readReply } from '../../test/support/answers.ts';
import { BIN, findProgram, freePort, mustRun, start, tempFile, until } from '../../test/support/processes.ts';
import { exchangeUdp } from '../../test/support/proxy.ts';
import { range } from './clusters.js';
import { alternate, rowOf } from './rounds.js';
import { LOAD_CORE, SERVER_CORE } from './workerd.js';

const SAMPLES = 20;

export const onServerCore = (args, options) => start('taskset', ['-c', SERVER_CORE, ...args], options);

/** Starts `kubedoh proxy` or `kubedoh nameserver`, and waits until it is ready. */
export async function startKubedoh(args, env) {
  const [port, metrics] = [await freePort(), await freePort()];
  const flags = ['--listen', `127.0.0.1:${port}`, '--metrics', `127.0.0.1:${metrics}`];
  const server = onServerCore([process.execPath, BIN, ...args, ...flags], { env });
  await until(
    async () => (await fetch(`http://127.0.0.1:${metrics}/readyz`)).ok,
    () => `${args[0]} to be ready. It said:\n${server.stderr}`,
  );
  return { server, port, metrics: async () => (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text() };
}

/** Writes a zone that answers each question with its addresses. */
export function zoneFile(origin, questions) {
  const records = questions.flatMap(({ name, addresses }) => addresses.map((address) => `${name}. 3600 A ${address}`));
  const apex = [`${origin}. 3600 SOA ns.example. admin.example. 1 7200 1800 86400 5`, `${origin}. 3600 NS ns.example.`];
  return tempFile('zone', [...apex, ...records, ''].join('\n'));
}

/** Starts CoreDNS with `file`, and a `cache` that has room for every name. */
export async function startCoreDnsWith(origin, questions) {
  const port = await freePort();
  const corefile = `${origin}:${port} {
    bind 127.0.0.1
    cache {
      success ${2 * questions.length}
    }
    file ${zoneFile(origin, questions)}
  }`;
  const server = onServerCore([findProgram('coredns'), '-conf', tempFile('Corefile', corefile)]);
  await server.output(/CoreDNS-/);
  return { server, port };
}

export async function dnsperf(port, file, ...flags) {
  const args = ['-s', '127.0.0.1', '-p', port, '-d', file, '-e', ...flags];
  const report = await mustRun('taskset', ['-c', LOAD_CORE, 'dnsperf', ...args]);
  const figure = (title) => Number(new RegExp(`${title}: +([\\d.]+)`).exec(report)[1]);
  return { report, requests: figure('Queries completed'), rate: figure('Queries per second') };
}

export const namesFile = (names) => tempFile('names', names.map((name) => `${name} A\n`).join(''));

async function runChecked(port, file, rcode, seconds) {
  const result = await dnsperf(port, file, '-q', 32, '-l', seconds);
  if (!new RegExp(`Response codes: +${rcode} \\d+ \\(100.00%\\)$`, 'm').test(result.report)) {
    throw new Error(`some queries failed:\n${result.report}`);
  }
  return result;
}

/** Asks the questions in a cycle. One with `isDrawn` may be answered with any of its addresses. */
export function knownNames(questions) {
  const file = namesFile(questions.map(({ name }) => name));
  return {
    fill: (port) => dnsperf(port, file, '-q', 32, '-n', 1),
    run: (port, seconds) => runChecked(port, file, 'NOERROR', seconds),
    async checkSample(port) {
      for (let count = 0; count < SAMPLES; count++) {
        const { name, addresses, isDrawn } = questions[Math.floor(Math.random() * questions.length)];
        const given = readReply(await exchangeUdp(port, queryBytes(name))).answers.map(({ data }) => data);
        const isWhole = isDrawn ? given.length > 0 : given.length === addresses.length;
        if (!isWhole || !given.every((each) => addresses.includes(each)))
          throw new Error(`${name} was answered with ${given}`);
      }
    },
  };
}

/** Asks for names that do not exist, and never for one twice. `nameFor` makes one from a label. */
export function newNames(nameFor) {
  let runs = 0;
  return {
    run(port, seconds) {
      runs++;
      const names = range(120_000 * seconds).map((at) => nameFor(`n${runs}-${at}`));
      return runChecked(port, namesFile(names), 'NXDOMAIN', seconds);
    },
    checkSample() {},
  };
}

/** Gives a row for each load, with each server's rate and its ratio to the last server's. */
export async function ratesOf(loads, servers) {
  const ports = Object.fromEntries(Object.entries(servers).map(([title, { port }]) => [title, port]));
  const turns = Object.keys(loads).flatMap((load) => Object.keys(ports).map((server) => [load, server]));
  const rounds = await alternate(turns, 1, loads, ports, 1);
  const baseline = Object.keys(ports).at(-1);
  return Object.keys(loads).map((load) => [
    load,
    ...Object.keys(ports).map((server) => {
      const [, rate, , , ratio] = rowOf('', rounds, `${load} ${server}`, [`${load} ${baseline}`]);
      return ratio ? `${rate}; ${ratio}` : rate;
    }),
  ]);
}
