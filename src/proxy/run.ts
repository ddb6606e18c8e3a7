import { UsageError } from '../base/errors.ts';
import { systemClock } from '../base/time.ts';
import type { ProxyConfig } from '../config/proxy.ts';
import type { Log } from '../node/terminal.ts';
import type { WorkerAccess } from '../node/worker-client.ts';
import { Cache } from './cache/cache.ts';
import { fallbackAddresses, followFallbacks } from './fallback-list.ts';
import type { LinkOptions } from './link/worker-link.ts';
import { createWorkerLink } from './link/worker-link.ts';
import { listenAddresses } from './listen/addresses.ts';
import { AllowList } from './listen/allow-list.ts';
import { Responder } from './listen/responder.ts';
import type { Reading, Status } from './metrics.ts';
import { TokenRefused, type WorkerLink } from './resolver.ts';
import { Fallback } from './routing/fallback.ts';
import { Router } from './routing/router.ts';
import { serveDns } from './serve.ts';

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
  const fallback = fallbacks.length > 0 ? new Fallback(fallbacks, log) : undefined;

  let hasWorkerAnswered = false;
  const role = config.replica === undefined ? 'query' : 'replica';
  const linkOptions: LinkOptions = { access, cluster: config.cluster, fallbacks, role, log };
  const worker = observed(createWorkerLink(linkOptions), {
    answered: () => {
      hasWorkerAnswered = true;
    },
    refused: () => cache.noteTokenRefused(),
  });

  const parts = config.replica === undefined ? undefined : await import('./replica/proxy-replica.ts');
  const copy = await parts?.ProxyReplica.open(config.replica as string, linkOptions, {
    worker,
    fallback,
    probe: config.probe,
  });
  const router = new Router({ link: copy?.link ?? worker, fallback });
  const cache = new Cache(router, systemClock);
  const answerer = copy?.start(router, cache) ?? cache;
  const onChange = (): void => {
    fallback?.noteNewServers();
    cache.expireAll();
  };
  followFallbacks(fallbacks, { config, listeners: addresses, log, onChange });

  function status(): Status {
    // Once the Worker has answered, its outage must not take the proxy and its stale answers out of a Service.
    const asPlain = {
      notReady: hasWorkerAnswered ? undefined : 'the Worker has not answered yet',
      link: hasWorkerAnswered || worker.state === 'refused' ? worker.state : 'unreachable',
    } as const;
    const { notReady, link } = copy?.standing(asPlain) ?? asPlain;
    const gauges: Reading[] = [
      ['worker_up', '1 if the Worker answered the latest request.', Number(link === 'up')],
      ['token_refused', '1 if the Worker refused the token at the latest request.', Number(link === 'refused')],
      ['cache_entries', 'Answers in the cache, expired ones included.', cache.size],
      ['queries_in_flight', 'Queries that wait for the Worker or a fallback.', cache.waiting],
      ...(copy?.readings() ?? []),
    ];
    return { notReady, results: cache.counts, gauges };
  }
  const [responder, allowed] = [new Responder(answerer), new AllowList(config.allow)];
  await serveDns({ program: 'proxy', addresses, responder, allowed, metrics: config.metrics, status, log, stop });
  copy?.close();
  router.close();
}
