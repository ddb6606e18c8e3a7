// Runs `kubedoh nameserver`: a replica whose clients are outsiders, behind the proxy's listeners.

import { shortList } from '../base/lists.ts';
import { systemClock } from '../base/time.ts';
import type { ProxyConfig } from '../config/proxy.ts';
import type { Log } from '../node/terminal.ts';
import type { WorkerAccess } from '../node/worker-client.ts';
import { fallbackAddresses, followFallbacks } from '../proxy/fallback-list.ts';
import { listenAddresses } from '../proxy/listen/addresses.ts';
import { Responder } from '../proxy/listen/responder.ts';
import type { Status } from '../proxy/metrics.ts';
import { forwardToFallback, openReplica } from '../proxy/replica/open.ts';
import { proberFor } from '../proxy/replica/probing.ts';
import { replicaReadings } from '../proxy/replica/readings.ts';
import { Fallback } from '../proxy/routing/fallback.ts';
import { serveDns } from '../proxy/serve.ts';
import type { CatalogView } from '../resolver/catalog-view.ts';
import type { Outsider } from '../resolver/context.ts';
import { Authority } from './authority.ts';
import { Limiter } from './limiter.ts';
import { Outline } from './outline.ts';

export interface NameServerConfig
  extends Pick<ProxyConfig, 'listen' | 'cluster' | 'fallback' | 'fallbackFrom' | 'probe' | 'metrics'> {
  replica: string;
  /** This many identical replies a second may go to one network over UDP. 0 means no limit. */
  rateLimit: number;
}

interface Setup {
  config: NameServerConfig;
  access: WorkerAccess;
  log: Log;
  stop: AbortSignal;
}

const ANYBODY = { has: () => true };

/** Says which zones are served whenever that changes, and what would keep them from being served in full. */
function zoneReporter(log: Log, { cluster, fallback, fallbackFrom }: NameServerConfig): (view: CatalogView) => void {
  let told: string | undefined;
  return ({ hostZones, clusters }) => {
    const zones = shortList(
      hostZones.delegated.map(({ domain }) => domain),
      10,
    );
    if (zones === told) return;
    told = zones;
    if (!zones) return log.warn('no host zone has a delegation, so every name is refused: add one to the config');
    log.info(`serving ${zones}`);
    if (cluster && !clusters.has(cluster))
      log.warn(`the Worker has no cluster ${cluster}. Compare --cluster with: kubedoh clusters list`);
    if (fallback.length === 0 && !fallbackFrom) {
      log.warn("with no --fallback, a load balancer's hostname cannot be given at an apex, or beside another");
    }
  };
}

/** Answers queries until `stop`, and then finishes those that it has. */
export async function runNameServer({ config, access, log, stop }: Setup): Promise<void> {
  const { replica: folder, cluster, probe, rateLimit, metrics } = config;
  const addresses = await listenAddresses(config);
  const fallbacks = await fallbackAddresses(config, addresses);
  const fallback = fallbacks.length > 0 ? new Fallback(fallbacks, log) : undefined;
  followFallbacks(fallbacks, { config, listeners: addresses, log, onChange: () => fallback?.noteNewServers() });

  const prober = proberFor({ probe, folder, fallback, log, servesOutsiders: true });
  const forward = fallback && forwardToFallback(fallback);
  const outsider: Outsider = { near: cluster, namesBelow: (view, name) => outline.namesBelow(view, name) };
  const clients = { observer: prober, outsider };
  const replica = await openReplica({ folder, access, cluster, fallbacks, log, clients, forwardUnder: () => forward });
  const outline = new Outline(replica, systemClock);

  const reportZones = zoneReporter(log, config);
  function onChange(): void {
    const view = replica.admit()?.view;
    if (!view) return;
    reportZones(view);
    void outline.of(view);
  }
  onChange();
  void replica.subscription.run(onChange);
  void prober?.run(replica);

  const authority = new Authority(replica, rateLimit > 0 ? new Limiter(rateLimit) : undefined);
  const status = (): Status => ({
    notReady: replica.admit() ? undefined : "there is no copy of the fleet's data from the last 7 days",
    results: authority.counts,
    gauges: replicaReadings(replica, prober),
  });
  const responder = new Responder(authority);
  await serveDns({ program: 'nameserver', addresses, responder, allowed: ANYBODY, metrics, status, log, stop });
  prober?.close();
  replica.subscription.close();
}
