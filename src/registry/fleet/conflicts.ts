import type { Conflict } from '../../snapshot/families/family.ts';
import type { Warning } from '../../snapshot/manifest.ts';
import type { State } from '../state.ts';

/** Stores the conflicts of one key of the index, in place of those that it had. */
export function recordConflicts({ platform }: State, name: string, conflicts: Conflict[]): void {
  if (conflicts.length === 0) platform.sql('DELETE FROM conflicts WHERE name = ?', name);
  else {
    const upsert =
      'INSERT INTO conflicts VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json';
    platform.sql(upsert, name, JSON.stringify(conflicts));
  }
}

/** Gives the conflicts that apply just now, by cluster. */
export function currentConflicts(state: State): Map<string, Warning[]> {
  const hasUpstream = state.get('meta').config.upstreams.length > 0;
  const byCluster = new Map<string, Warning[]>();
  for (const { json } of state.platform.sql<{ json: string }>('SELECT json FROM conflicts')) {
    for (const { clusters, object, message, unlessUpstream, until = Infinity } of JSON.parse(json) as Conflict[]) {
      if ((unlessUpstream && hasUpstream) || until <= state.clock.now()) continue;
      for (const id of clusters) {
        const warnings = byCluster.get(id) ?? [];
        warnings.push({ object, message });
        byCluster.set(id, warnings);
      }
    }
  }
  return byCluster;
}
