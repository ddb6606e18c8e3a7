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

export interface ProxyStatus {
  /** This says why the proxy should be sent no queries, if there is a reason. */
  notReady: string | undefined;
  results: Record<string, number>;
  isWorkerUp: boolean;
  cached: number;
  waiting: number;
  connections: number;
}

function registryOf(status: () => ProxyStatus): Registry {
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `kubedoh_proxy_${name}`, help, registers: [registry] });
  function addGauge(name: string, help: string, value: () => number): void {
    const gauge: Gauge = new Gauge({ ...named(name, help), collect: () => gauge.set(value()) });
  }

  new Gauge({ ...named('build_info', 'The release that is running.'), labelNames: ['version'] }).set(
    { version: VERSION },
    1,
  );
  const queries: Counter = new Counter({
    ...named('queries_total', 'Queries, by what became of them.'),
    labelNames: ['result'],
    collect: () => {
      queries.reset();
      for (const [result, count] of Object.entries(status().results)) queries.inc({ result }, count);
    },
  });
  addGauge('worker_up', '1 if the Worker answered the latest request.', () => Number(status().isWorkerUp));
  addGauge('cache_entries', 'Answers in the cache, expired ones included.', () => status().cached);
  addGauge('queries_in_flight', 'Queries that wait for the Worker or a fallback.', () => status().waiting);
  addGauge('tcp_connections', 'Open connections from clients.', () => status().connections);
  addGauge('resident_memory_bytes', "The process's resident memory.", () => process.memoryUsage.rss());
  return registry;
}

/** Serves metrics and health checks to anyone. They hold no name and no address. */
export async function serveMetrics(where: string, status: () => ProxyStatus): Promise<ServerAddress> {
  const registry = registryOf(status);
  const server = createServer(async (request, response) => {
    function reply(code: number, text: string, type = 'text/plain; charset=utf-8'): void {
      response.writeHead(code, { 'content-type': type }).end(`${text.trimEnd()}\n`);
    }
    const path = request.url?.split('?')[0];
    const { notReady } = status();
    if (path === '/metrics') reply(200, await registry.metrics(), registry.contentType);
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
