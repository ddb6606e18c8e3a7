import { Ede, Rcode } from '../dns/codes.ts';
import type { Cluster } from '../snapshot/catalog.ts';
import type { Visit } from './context.ts';
import { type Entry, notReady } from './entry.ts';

export function enterCluster(visit: Visit, cluster: Cluster, reason: string): Cluster {
  visit.cluster = cluster;
  visit.clusterReason = reason;
  if (cluster.stale) {
    visit.errors.push({ code: Ede.STALE_ANSWER, text: `cluster ${cluster.id} is stale: its exporter has gone silent` });
  }
  return cluster;
}

/** A home that has not pushed may turn out to have the name, so no other cluster may answer in its place. */
export function awaitedHome({ context, home }: Visit): Entry | undefined {
  return context.caller.home !== undefined && !home
    ? notReady(`cluster ${context.caller.home} has not pushed yet`)
    : undefined;
}

/** Which of the clusters that could answer does. `previous` is the cluster whose CNAME led here. */
export function chooseCluster(visit: Visit, able: Cluster[], previous: Cluster | undefined): Cluster | undefined {
  const { defaultCluster } = visit.context.view.config;
  if (previous && able.includes(previous)) return enterCluster(visit, previous, 'the CNAME came from it');
  if (visit.home && able.includes(visit.home)) return enterCluster(visit, visit.home, 'it is the home cluster');
  if (able.length === 1) return enterCluster(visit, able[0] as Cluster, 'it is the only cluster with this zone');
  const fallback = able.find(({ id }) => id === defaultCluster);
  return fallback && enterCluster(visit, fallback, 'it is the defaultCluster');
}

export function undecided({ context }: Visit, what: string): Entry {
  const { defaultCluster } = context.view.config;
  const fault = defaultCluster ? `, and the defaultCluster, ${defaultCluster}, is not one of them` : '';
  const text = `several clusters have ${what}${fault}: choose one with /clusters/ID/dns-query, a token made with --cluster, or defaultCluster`;
  return { kind: 'failure', rcode: Rcode.REFUSED, error: { code: Ede.PROHIBITED, text } };
}
