// Lists the names that each cluster's exporter may have to look up, so that finding them takes no search of the index.
// The index has the last word, and a name that turns out not to be due is struck off. The list is in the order of the
// index's buckets, so one page of it lies in few of them.

import { unique } from '../../base/lists.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { dueClaims } from '../../snapshot/admission.ts';
import type { FleetFamily, FleetRow } from '../../snapshot/families/family.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { keyPosition } from '../../snapshot/hash.ts';
import type { State } from '../state.ts';

export function listForLookUp({ platform }: State, name: string, clusters: string[]): void {
  for (const cluster of unique(clusters)) {
    platform.sql('INSERT OR IGNORE INTO look_ups VALUES (?, ?, ?)', cluster, keyPosition(name), name);
  }
}

export function namesToLookUp({ platform }: State, cluster: string, limit: number, after?: string): string[] {
  const query =
    'SELECT name FROM look_ups WHERE cluster = ? AND (position, name) > (?, ?) ORDER BY position, name LIMIT ?';
  const position = after === undefined ? -1 : keyPosition(after);
  return platform.sql<{ name: string }>(query, cluster, position, after ?? '', limit).map(({ name }) => name);
}

export function strikeOff({ platform }: State, cluster: string, name: string): void {
  platform.sql(
    'DELETE FROM look_ups WHERE cluster = ? AND position = ? AND name = ?',
    cluster,
    keyPosition(name),
    name,
  );
}

/** Gives the clusters whose exporters must look up one key of the index. */
export function clustersToLookUp(family: FleetFamily, key: string, rows: FleetRow[], config: ResolverConfig): string[] {
  if (family.name !== HOSTNAMES.name) return [];
  return dueClaims(key, rows as HostClaim[], config).map(({ cluster }) => cluster);
}
