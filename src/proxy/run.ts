import { once } from 'node:events';
import { UsageError } from '../base/errors.ts';
import { sleep, systemClock } from '../base/time.ts';
import type { ProxyConfig } from '../config/proxy.ts';
import type { Log } from '../node/terminal.ts';
import type { WorkerAccess } from '../node/worker-client.ts';
import { Cache } from './cache/cache.ts';
import { fallbackAddresses, followFallbacks } from './fallback-list.ts';
import { createWorkerLink } from './link/worker-link.ts';
import { addressText, bind, listenAddresses } from './listen/addresses.ts';
import { AllowList } from './listen/allow-list.ts';
import { Responder } from './listen/responder.ts';
import { TcpListener } from './listen/tcp.ts';
import { UdpListener } from './listen/udp.ts';
import type { ProxyStatus } from './metrics.ts';
import { TokenRefused, type WorkerLink } from './resolver.ts';
import { createRouter } from './routing/router.ts';

/** A query is answered well within this time, so only a client that does not read its replies is cut off. */
const DRAIN_MS = 5000;

interface ProxySetup {
  config: ProxyConfig;
  access: WorkerAccess;
  log: Log;
  stop: AbortSignal;
}

/** Reports how each request to the Worker ends, including those that no query caused. */
function observed(link: WorkerLink, on: { answered(): void; refused(): void }): WorkerLink {
  function observe<Value>(request: Promise<Value>): Promise<Value> {
    request.then(on.answered, (error) => error instanceof TokenRefused && on.refused());
    return request;
  }
  return {
    ask: (question) => observe(link.ask(question)),
    clientInfo: () => observe(link.clientInfo()),
    get state() {
      return link.state;
    },
    hostnames: link.hostnames,
    close: () => link.close(),
  };
}

/** Answers queries until `stop`, and then finishes those that it has. */
export async function runProxy({ config, access, log, stop }: ProxySetup): Promise<void> {
  const addresses = await listenAddresses(config);
  const fallbacks = await fallbackAddresses(config, addresses);
  if (fallbacks.length > 0 && (await access.token()) === undefined) {
    throw new UsageError("a fallback needs a token, to learn kubedoh's zones: set KUBEDOH_TOKEN or give --token-file");
  }

  let hasWorkerAnswered = false;
  const link = observed(createWorkerLink({ access, cluster: config.cluster, fallbacks, log }), {
    answered: () => {
      hasWorkerAnswered = true;
    },
    refused: () => cache.noteTokenRefused(),
  });
  const resolver = createRouter({ link, fallbacks, log });
  const cache = new Cache(resolver, systemClock);
  followFallbacks(fallbacks, { config, listeners: addresses, log, onChange: () => cache.expireAll() });
  const responder = new Responder(cache);
  const allowed = new AllowList(config.allow);

  const listeners: { text: string; port: number; udp: UdpListener; tcp: TcpListener }[] = [];
  for (const address of addresses) {
    const bound = await bind(address);
    const udp = new UdpListener(bound.udp, responder, allowed);
    const tcp = new TcpListener(bound.tcp, responder, allowed);
    listeners.push({ text: addressText(bound), port: bound.port, udp, tcp });
  }

  // Once the Worker has answered, its outage must not take the proxy and its stale answers out of a Service.
  function notReady(): string | undefined {
    if (stop.aborted) return 'the proxy is stopping';
    return hasWorkerAnswered ? undefined : 'the Worker has not answered yet';
  }
  const status = (): ProxyStatus => ({
    notReady: notReady(),
    results: { ...cache.counts, ...responder.counts },
    isWorkerUp: hasWorkerAnswered && link.state === 'up',
    cached: cache.size,
    waiting: cache.waiting,
    connections: listeners.reduce((sum, { tcp }) => sum + tcp.connections.size, 0),
  });
  if (config.metrics) {
    const { serveMetrics } = await import('./metrics.ts');
    log.info(`serving metrics on http://${addressText(await serveMetrics(config.metrics, status))}`);
  }
  for (const { text, port } of listeners) log.info(`listening on ${text}, over UDP and TCP`, { port });

  if (!stop.aborted) await once(stop, 'abort');
  log.info('stopping, once the queries in flight are answered');
  const drained = listeners.flatMap(({ udp, tcp }) => [udp.drain(), tcp.drain()]);
  await Promise.race([Promise.all(drained), sleep(systemClock, DRAIN_MS)]);
  resolver.close();
}
