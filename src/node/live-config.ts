import type { ClusterSummary } from '../api/admin.ts';
import type { AppliedConfig } from '../api/config-history.ts';
import { type ResolverConfig, storedResolverConfig } from '../config/resolver.ts';
import type { JoinedIdentity } from '../snapshot/catalog.ts';
import { lockOuts } from './lock-outs.ts';
import { tell } from './terminal.ts';
import type { WorkerClient } from './worker-client.ts';

/** Gives the live config or a revision of it, with the defaults that the Worker's reply leaves out. */
export async function fetchConfig(client: WorkerClient, revision?: number): Promise<ResolverConfig> {
  return storedResolverConfig.parse(await client.json('GET', configPath(revision)));
}

export function configPath(revision: number | undefined): string {
  return revision === undefined ? '/v1/config' : `/v1/config/history/${revision}`;
}

/** Warns of each cluster that is reporting now and that `wanted` could refuse. It says whether there are any. */
export async function warnOfLockOuts(
  client: WorkerClient,
  live: ResolverConfig,
  wanted: ResolverConfig,
): Promise<boolean> {
  if (live.clusterIdentities.length === 0) return false;
  const clusters = await client.json<ClusterSummary[]>('GET', '/v1/clusters');
  const reporting = new Set(clusters.filter(({ stale }) => !stale).map(({ id }) => id));
  const inUse = live.clusterIdentities.filter(({ cluster }) => reporting.has(cluster));
  const warnings = lockOuts(inUse, [
    ...wanted.clusterIdentities,
    ...(await client.json<JoinedIdentity[]>('GET', '/v1/identities')),
  ]);
  for (const warning of warnings) tell(`warning: ${warning}`);
  return warnings.length > 0;
}

export function tellWayBack({ changed, revision }: AppliedConfig): void {
  if (changed) tell(`To undo this, run: kubedoh config rollback ${revision - 1}`);
}
