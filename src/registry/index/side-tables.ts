// Two tables save a search of the fleet index: the conflicts under each key, and the names that each cluster's exporter
// may have to look up.

import { fairShare } from '../../base/fair-share.ts';
import { compareText, unique } from '../../base/lists.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { dueClaims } from '../../fleet/admission.ts';
import type { Conflict, FleetFamily } from '../../fleet/index-family.ts';
import type { Scope } from '../../fleet/scope.ts';
import { HOSTNAMES, type HostClaim } from '../../snapshot/families/hostnames.ts';
import { currentWarning } from '../../snapshot/formats.ts';
import { keyPosition } from '../../snapshot/manifest.ts';
import type { FleetRow } from '../../snapshot/rows.ts';
import type { Warning } from '../../snapshot/warnings.ts';
import type { State } from '../store/state.ts';

/** A row of the Registry's SQLite holds 2 MB. Conflicts are ASCII, so a length is a size in bytes. */
const MAX_CONFLICTS_BYTES = 1024 * 1024;

/** The room is shared among clusters, so that one with many conflicts does not hide those of the others. */
export function conflictsThatFit(conflicts: Conflict[]): Conflict[] {
  return fairShare(conflicts, MAX_CONFLICTS_BYTES, {
    levels: [({ clusters }) => clusters.join()],
    sizeOf: (conflict) => JSON.stringify(conflict).length + ','.length,
    compare: (a, b) => compareText(a.object, b.object),
    leastShare: 0,
  });
}

/** Stores the conflicts of some keys of the index, in place of those that they had. */
export function recordConflicts({ platform }: State, byName: [name: string, conflicts: Conflict[]][]): void {
  const ended = byName.filter(([, conflicts]) => conflicts.length === 0).map(([name]) => name);
  if (ended.length > 0) {
    platform.sql('DELETE FROM conflicts WHERE name IN (SELECT value FROM json_each(?))', JSON.stringify(ended));
  }
  const upsert =
    'INSERT INTO conflicts VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json';
  for (const [name, conflicts] of byName) {
    if (conflicts.length > 0) platform.sql(upsert, name, JSON.stringify(conflictsThatFit(conflicts)));
  }
}

/** Gives the conflicts that apply just now, by cluster. */
export function currentConflicts(state: State, scope: Scope): Map<string, Warning[]> {
  const hasUpstream = state.get('config').upstreams.length > 0;
  const now = state.clock.now();
  const byCluster = new Map<string, Warning[]>();
  for (const { json } of state.platform.sql<{ json: string }>('SELECT json FROM conflicts')) {
    for (const conflict of (JSON.parse(json) as Conflict[]).map(currentWarning)) {
      const { clusters, object, message, namespace, mentions, unlessUpstream, from = 0, until = Infinity } = conflict;
      if ((unlessUpstream && hasUpstream) || now < from || now >= until) continue;
      if (conflict.needsWholeFleet && scope.isLimited) continue;
      for (const id of clusters) {
        const warnings = byCluster.get(id) ?? [];
        warnings.push({ object, message, namespace, mentions });
        byCluster.set(id, warnings);
      }
    }
  }
  return byCluster;
}

/** The index has the last word, and a name that is not due is struck off. The list is in the order of the index's buckets. */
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
