import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Counter, Gauge, Registry } from 'prom-client';
import { Failure, messageOf } from '../base/errors.ts';
import { VERSION } from '../base/version.ts';
import { parseListenAddress } from '../config/exporter.ts';
import type { ServerAddress } from '../node/plain-dns.ts';

const MAX_CONNECTIONS = 64;
const IDLE_MS = 10_000;

export type Reading = [name: string, help: string, value: number];

export interface Status {
  /** This says why the program should be sent no queries, if there is a reason. */
  notReady: string | undefined;
  /** This counts the queries, by what became of them. */
  results: Record<string, number>;
  gauges: Reading[];
}

function registryOf(program: string, { results, gauges }: Status): Registry {
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `kubedoh_${program}_${name}`, help, registers: [registry] });
  const build = new Gauge({ ...named('build_info', 'The release that is running.'), labelNames: ['version'] });
  build.set({ version: VERSION }, 1);
  const queries = new Counter({
    ...named('queries_total', 'Queries, by what became of them.'),
    labelNames: ['result'],
  });
  for (const [result, count] of Object.entries(results)) queries.inc({ result }, count);
  for (const [name, help, value] of gauges) {
    if (name.endsWith('_total')) new Counter(named(name, help)).inc(value);
    else new Gauge(named(name, help)).set(value);
  }
  return registry;
}

/** Serves metrics and health checks to anyone. They hold no name and no address. */
export async function serveMetrics(where: string, program: string, status: () => Status): Promise<ServerAddress> {
  const server = createServer(async (request, response) => {
    function reply(code: number, text: string, type = 'text/plain; charset=utf-8'): void {
      response.writeHead(code, { 'content-type': type }).end(`${text.trimEnd()}\n`);
    }
    const path = request.url?.split('?')[0];
    const { notReady } = status();
    if (path === '/metrics')
      reply(200, await registryOf(program, status()).metrics(), Registry.PROMETHEUS_CONTENT_TYPE);
    else if (path === '/healthz') reply(200, 'ok');
    else if (path === '/readyz') reply(notReady ? 503 : 200, notReady ?? 'ok');
    else reply(404, 'not found: there are /metrics, /healthz and /readyz');
  });
  server.maxConnections = MAX_CONNECTIONS;
  server.timeout = IDLE_MS;

  const { host, port } = parseListenAddress(where) ?? {};
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new Failure(`cannot listen on ${where}: ${messageOf(error)}. Choose another address with --metrics`);
  });
  return server.address() as AddressInfo;
}
