// Warns before a config refuses the tokens of a cluster that is reporting.

import { isDeepStrictEqual } from 'node:util';
import type { AppliedConfig } from '../api/admin.ts';
import type { ClusterIdentity, ResolverConfig } from '../config/resolver.ts';
import { tell } from './terminal.ts';
import type { WorkerClient } from './worker-client.ts';

/** Each of a cluster's programs is let in by its own field of an identity. */
const PROGRAMS = [
  ['exporter', 'subject'],
  ['proxy', 'proxySubject'],
] as const;

/** Whether every key that an identity trusts is still trusted. Keys at another URL cannot be known to be the same. */
function keepsKeys({ jwks, jwksUri }: ClusterIdentity, successors: ClusterIdentity[]): boolean {
  if (!jwks) return successors.some((successor) => successor.jwksUri === jwksUri);
  const trusted = successors.flatMap((successor) => successor.jwks?.keys ?? []);
  return jwks.keys.every((key) => trusted.some((other) => isDeepStrictEqual(key, other)));
}

function whyRefused(
  identity: ClusterIdentity,
  field: 'subject' | 'proxySubject',
  wanted: ClusterIdentity[],
): string | undefined {
  if (identity[field] === undefined) return undefined;
  const ofCluster = wanted.filter(({ cluster }) => cluster === identity.cluster);
  if (ofCluster.length === 0) return 'its entry in clusterIdentities is removed';
  const ofIssuer = ofCluster.filter(({ issuer }) => issuer === identity.issuer);
  if (ofIssuer.length === 0) return 'its issuer changes';
  const successors = ofIssuer.filter((successor) => successor[field] === identity[field]);
  if (successors.length === 0) return `its ${field} changes`;
  return keepsKeys(identity, successors) ? undefined : 'keys that it may sign with are removed or replaced';
}

/** Gives a sentence for each cluster and cause for which `wanted` would refuse a token that `live` accepts. */
export function lockOuts(live: ClusterIdentity[], wanted: ClusterIdentity[]): string[] {
  const sentences = new Set<string>();
  for (const identity of live) {
    const byCause = Map.groupBy(PROGRAMS, ([, field]) => whyRefused(identity, field, wanted));
    for (const [cause, programs] of byCause) {
      const who = programs.map(([program]) => program).join(' and ');
      if (cause) sentences.add(`this can lock out the ${who} of cluster ${identity.cluster}: ${cause}`);
    }
  }
  return [...sentences];
}

/** Gives a sentence for each cluster that is reporting now and that `wanted` could refuse. */
export async function liveLockOuts(
  client: WorkerClient,
  live: ResolverConfig,
  wanted: ResolverConfig,
): Promise<string[]> {
  if (live.clusterIdentities.length === 0) return [];
  const clusters = await client.call('listClusters');
  const reporting = new Set(clusters.filter(({ stale }) => !stale).map(({ id }) => id));
  const inUse = live.clusterIdentities.filter(({ cluster }) => reporting.has(cluster));
  return lockOuts(inUse, [...wanted.clusterIdentities, ...(await client.call('listIdentities'))]);
}

export function tellWayBack({ changed, revision }: AppliedConfig): void {
  if (changed) tell(`To undo this, run: kubedoh config rollback ${revision - 1}`);
}
