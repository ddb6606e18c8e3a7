import type { AppliedConfig } from '../api/admin.ts';
import type { ResolverConfig } from '../config/resolver.ts';
import { lockOuts } from './lock-outs.ts';
import { tell } from './terminal.ts';
import type { WorkerClient } from './worker-client.ts';

/** Warns of each cluster that is reporting now and that `wanted` could refuse. It says whether there are any. */
export async function warnOfLockOuts(
  client: WorkerClient,
  live: ResolverConfig,
  wanted: ResolverConfig,
): Promise<boolean> {
  if (live.clusterIdentities.length === 0) return false;
  const clusters = await client.call('listClusters');
  const reporting = new Set(clusters.filter(({ stale }) => !stale).map(({ id }) => id));
  const inUse = live.clusterIdentities.filter(({ cluster }) => reporting.has(cluster));
  const warnings = lockOuts(inUse, [...wanted.clusterIdentities, ...(await client.call('listIdentities'))]);
  for (const warning of warnings) tell(`warning: ${warning}`);
  return warnings.length > 0;
}

export function tellWayBack({ changed, revision }: AppliedConfig): void {
  if (changed) tell(`To undo this, run: kubedoh config rollback ${revision - 1}`);
}
