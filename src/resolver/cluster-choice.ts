import { Ede, Rcode } from '../dns/codes.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Visit } from './context.ts';
import type { Entry } from './entry.ts';
import { notReady } from './entry.ts';

// Chooses the cluster that answers a name which several clusters could have, such as one in `cluster.local`.

/** Notes that the name is answered from this cluster's own data, and why. */
export function enterCluster(visit: Visit, cluster: Cluster, reason: string): Cluster {
  visit.cluster = cluster;
  visit.clusterReason = reason;
  if (cluster.stale) {
    visit.errors.push({ code: Ede.STALE_ANSWER, text: `cluster ${cluster.id} is stale: its exporter has gone silent` });
  }
  return cluster;
}

/**
 * Gives a failure until the first push, and until the home's. A home that has not pushed may turn out to have the
 * name, so no other cluster may answer in its place.
 */
export function awaitedPush({ context, home }: Visit): Entry | undefined {
  const { view, caller } = context;
  if (view.clusters.size === 0) return notReady('no cluster has pushed yet');
  if (caller.home !== undefined && !home) return notReady(`cluster ${caller.home} has not pushed yet`);
  return undefined;
}

/** Enters one of the clusters that hold the zone, or gives nothing if there is no reason to prefer any. */
export function chooseCluster(visit: Visit, holders: Cluster[]): Cluster | undefined {
  const { previous, home, context } = visit;
  if (previous && holders.includes(previous)) return enterCluster(visit, previous, 'the CNAME came from it');
  if (home && holders.includes(home)) return enterCluster(visit, home, 'it is the home cluster');
  const [first] = holders;
  if (first && holders.length === 1) return enterCluster(visit, first, 'it is the only cluster with this zone');
  const fallback = holders.find(({ id }) => id === context.view.config.defaultCluster);
  return fallback && enterCluster(visit, fallback, 'it is the defaultCluster');
}

/** Refuses a name for which no cluster could be chosen, and tells the caller how to choose one. */
export function undecided({ context }: Visit, what: string): Entry {
  const { defaultCluster } = context.view.config;
  const fault = defaultCluster ? `, and the defaultCluster, ${defaultCluster}, is not one of them` : '';
  const text = `several clusters have ${what}${fault}: choose one with /clusters/ID/dns-query, a token made with --cluster, or defaultCluster`;
  return { kind: 'failure', rcode: Rcode.REFUSED, error: { code: Ede.PROHIBITED, text } };
}
