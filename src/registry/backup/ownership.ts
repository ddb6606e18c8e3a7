import { ownershipRecord, type RecordOf } from '../../api/backup.ts';
import type { FleetRow } from '../../snapshot/rows.ts';

// Most of the fleet index follows from the snapshots. The rest depends on the order in which things happened: the
// queue for each name, reservations, and retained addresses. A backup holds only that rest.

type Ownership = RecordOf<'ownership'>;

export const FAMILIES_WITH_OWNERS = ['labels', 'hostnames', 'shared'] as const;

/** Gives what must be remembered of one key's rows. Each cluster's facts have a record, which keeps records small. */
export function ownershipRecords(family: Ownership['family'], key: string, rows: object[]): Ownership[] {
  const remembered = rows.filter((row) => 'claim' in row || 'last' in row) as unknown as FleetRow[];
  const byCluster = Map.groupBy(remembered, ({ cluster }) => cluster);
  return [...byCluster.values()].map((facts) => ownershipRecord.parse({ type: 'ownership', family, key, facts }));
}

/** Gives rows that tell a family's `merge` as much of the past as the index's own rows did. */
export function rowsRemembering(record: Ownership): FleetRow[] {
  return record.family === 'hostnames' ? record.facts.map((fact) => ({ ...fact, values: [] })) : record.facts;
}
