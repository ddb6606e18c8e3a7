import type { Conflict } from '../../snapshot/families/family.ts';
import type { Warning } from '../../snapshot/manifest.ts';
import type { State } from '../state.ts';

export function recordConflicts({ platform }: State, name: string, conflicts: Conflict[]): void {
  if (conflicts.length === 0) platform.sql('DELETE FROM conflicts WHERE name = ?', name);
  else {
    const upsert =
      'INSERT INTO conflicts VALUES (?, ?) ON CONFLICT DO UPDATE SET json = excluded.json WHERE json != excluded.json';
    platform.sql(upsert, name, JSON.stringify(conflicts));
  }
}

/** The conflicts that hold just now, by cluster. */
export function currentConflicts(state: State): Map<string, Warning[]> {
  const hasUpstream = state.get('meta').config.upstreams.length > 0;
  const byCluster = new Map<string, Warning[]>();
  for (const { json } of state.platform.sql<{ json: string }>('SELECT json FROM conflicts')) {
    for (const { clusters, object, message, unlessUpstream, until = Infinity } of JSON.parse(json) as Conflict[]) {
      if ((unlessUpstream && hasUpstream) || until <= state.clock.now()) continue;
      const warning = { object, message };
      for (const id of clusters) if (!byCluster.get(id)?.push(warning)) byCluster.set(id, [warning]);
    }
  }
  return byCluster;
}
