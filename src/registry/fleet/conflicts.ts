import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import type { Conflict } from '../../snapshot/families/family.ts';
import type { Warning } from '../../snapshot/manifest.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { State } from '../state.ts';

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

/** Stores the conflicts of one key of the index, in place of those that it had. */
export function recordConflicts({ platform }: State, name: string, conflicts: Conflict[]): void {
  if (conflicts.length === 0) platform.sql('DELETE FROM conflicts WHERE name = ?', name);
  else {
    const upsert =
      'INSERT INTO conflicts VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json';
    platform.sql(upsert, name, JSON.stringify(conflictsThatFit(conflicts)));
  }
}

/** Gives the conflicts that apply just now, by cluster. */
export function currentConflicts(state: State, scope: Scope): Map<string, Warning[]> {
  const hasUpstream = state.get('config').upstreams.length > 0;
  const now = state.clock.now();
  const byCluster = new Map<string, Warning[]>();
  for (const { json } of state.platform.sql<{ json: string }>('SELECT json FROM conflicts')) {
    for (const conflict of JSON.parse(json) as Conflict[]) {
      const { clusters, object, message, unlessUpstream, from = 0, until = Infinity } = conflict;
      if ((unlessUpstream && hasUpstream) || now < from || now >= until) continue;
      if (conflict.needsWholeFleet && scope.isLimited) continue;
      for (const id of clusters) {
        const warnings = byCluster.get(id) ?? [];
        warnings.push({ object, message });
        byCluster.set(id, warnings);
      }
    }
  }
  return byCluster;
}
