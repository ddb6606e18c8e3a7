import { setMaxListeners } from 'node:events';
import { messageOf } from '../base/errors.ts';
import { KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { pause, retryDelayMs } from '../node/http.ts';
import type { ReadOptions } from './access.ts';
import { Access } from './access.ts';
import { discoverDomains } from './domain.ts';
import { THROTTLED_ATTEMPTS } from './listing.ts';
import type { LookUps } from './look-ups.ts';
import type { Pusher } from './push.ts';
import { Standby } from './standby.ts';
import { networkOf, ownNetworkNotice } from './stored-settings.ts';
import { WatchSession, type WatchStatus } from './watch-session.ts';

const MAX_RETRY_MS = 15_000;
/** A page that fails is asked for again, so that the pages before it are not wasted. */
const ATTEMPTS = 4;
const RESTART_PAUSE_MS = 200;

interface WatchOptions extends ReadOptions {
  config: ReadOptions['config'] & { cluster: string };
  connection: Connection;
  pusher: Pusher;
  lookUps: LookUps;
  status: WatchStatus;
  stop: AbortSignal;
}

/** Watches and pushes until `stop`, outliving any outage. It then finishes the push in hand and gives up the lease. */
export async function watch(options: WatchOptions): Promise<void> {
  const { connection, pusher, status, stop, domainSources, log } = options;
  const access = new Access(options);
  const standby = new Standby(pusher, options.config);
  const onRetry = ({ message }: Error): void => {
    status.onError?.('kubernetes');
    log.warn(`${message}; trying again`);
  };
  let failures = 0;
  while (!stop.aborted) {
    const session = new AbortController();
    const signal = AbortSignal.any([stop, session.signal]);
    // Every watch and pause listens to this signal, which Node would otherwise report as a leak.
    setMaxListeners(0, signal);
    let peer: 'worker' | 'kubernetes' = 'worker';
    try {
      const head = await pusher.head();
      access.noteHead(head);
      peer = 'kubernetes';
      const client = new KubeClient(connection, {
        attempts: ATTEMPTS,
        throttledAttempts: THROTTLED_ATTEMPTS,
        signal,
        onRetry,
      });
      const stored = head.stored?.facts;
      const domains = await discoverDomains({ ...domainSources, configMap: client.systemConfigMap, stored }, log);
      const { cluster, network = networkOf(cluster, head) } = options.config;
      const config = { ...options.config, network };
      if (!stored && options.config.network === undefined) log.info(ownNetworkNotice(cluster, network));
      log.info(`watching, with the cluster domain ${domains.domains.join(', ')} (${domains.source})`);
      await new WatchSession({ ...options, config, client, access, standby, domains, head, signal }).run();
      if (!stop.aborted) log.info('another push came first: listing again');
      failures = 0;
      await pause(RESTART_PAUSE_MS, stop);
    } catch (error) {
      if (stop.aborted) break;
      status.onError?.(peer);
      log.warn(`cannot start watching: ${messageOf(error)}`);
      await pause(retryDelayMs(error, ++failures, MAX_RETRY_MS), stop);
    } finally {
      session.abort();
      status.live = false;
    }
  }
  if (status.leading) {
    await pusher.releaseLease().catch((error) => log.warn(`the lease is left to expire: ${messageOf(error)}`));
  }
  log.info('stopped');
}
