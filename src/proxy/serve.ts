// What a proxy and a name server both do once they can answer: listen, report on themselves, and stop in good order.

import { once } from 'node:events';
import { sleep, systemClock } from '../base/time.ts';
import type { ServerAddress } from '../node/plain-dns.ts';
import type { Log } from '../node/terminal.ts';
import { addressText } from './listen/addresses.ts';
import type { Allowed } from './listen/allow-list.ts';
import { Listener } from './listen/listener.ts';
import type { Responder } from './listen/responder.ts';
import type { Status } from './metrics.ts';

/** A query is answered well within this time, so only a client that does not read its replies is cut off. */
const DRAIN_MS = 5000;

interface Serving {
  program: 'proxy' | 'nameserver';
  addresses: ServerAddress[];
  responder: Responder;
  allowed: Allowed;
  /** This is where to serve metrics, if anywhere. */
  metrics: string | undefined;
  status(): Status;
  log: Log;
  stop: AbortSignal;
}

/** Answers queries until `stop`, and then finishes those that it has. */
export async function serveDns({
  program,
  addresses,
  responder,
  allowed,
  metrics,
  status,
  log,
  stop,
}: Serving): Promise<void> {
  const listeners: Listener[] = [];
  for (const address of addresses) listeners.push(await Listener.open(address, responder, allowed));

  function wholeStatus(): Status {
    const { notReady, results, gauges } = status();
    const connections = listeners.reduce((sum, { tcp }) => sum + tcp.connections.size, 0);
    return {
      notReady: stop.aborted ? `the ${program} is stopping` : notReady,
      results: { ...results, ...responder.counts },
      gauges: [
        ...gauges,
        ['tcp_connections', 'Open connections from clients.', connections],
        ['resident_memory_bytes', "The process's resident memory.", process.memoryUsage.rss()],
      ],
    };
  }
  if (metrics) {
    const { serveMetrics } = await import('./metrics.ts');
    log.info(`serving metrics on http://${addressText(await serveMetrics(metrics, program, wholeStatus))}`);
  }
  for (const { address } of listeners) {
    log.info(`listening on ${addressText(address)}, over UDP and TCP`, { port: address.port });
  }

  if (!stop.aborted) await once(stop, 'abort');
  log.info('stopping, once the queries in flight are answered');
  await Promise.race([Promise.all(listeners.map((listener) => listener.drain())), sleep(systemClock, DRAIN_MS)]);
}
