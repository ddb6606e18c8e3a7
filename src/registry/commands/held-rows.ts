// Builds the revision that a cluster has during a held deletion: what was pushed, and the rows of the names that wait.

import { unique } from '../../base/lists.ts';
import { blobKey } from '../../snapshot/catalog.ts';
import { REVERSE } from '../../snapshot/families/addresses.ts';
import { HOST_PARENTS, HOSTNAMES, markedParentsOf } from '../../snapshot/families/hostnames.ts';
import { IMPORTED_ENDPOINTS, IMPORTS, NAMESPACES, SERVICES, UNSERVING } from '../../snapshot/families/services.ts';
import { LABELS, PARENTS, SHARED } from '../../snapshot/families/shared.ts';
import {
  type Bucket,
  bucketsOf,
  type ClusterManifest,
  type FamilyIndex,
  KEY_SPACE,
  type KeyRange,
  liesIn,
  shardsIn,
} from '../../snapshot/manifest.ts';
import { writeBuckets } from '../../snapshot/partition.ts';
import { type Family, isSummary, namespaceOf } from '../../snapshot/rows.ts';
import { bucketsOnlyIn } from '../index/writer.ts';
import type { State } from '../store/state.ts';

export interface HeldNames {
  /** Each is `<service>.<namespace>`. */
  services: Set<string>;
  hostnames: Set<string>;
}

interface Revisions {
  cluster: string;
  before: ClusterManifest | undefined;
  after: ClusterManifest;
}

/** Gives those of a key's stored rows that must stay beside the pushed ones. */
type Keep<Row = unknown> = (key: string, stored: Row[], pushed: Row[]) => Row[];

function rule<Row>({ name }: Family<Row>, keep: Keep<Row>): [family: string, keep: Keep] {
  return [name, keep as Keep];
}

function rulesFor({ services, hostnames }: HeldNames): [family: string, keep: Keep][] {
  const namespaces = new Set([...services].map(namespaceOf));
  const hostParents = new Set([...hostnames].flatMap(markedParentsOf));
  const ofService = <Row>(key: string, stored: Row[], pushed: Row[]): Row[] =>
    services.has(key) && pushed.length === 0 ? stored : [];
  const markedAsHeld = <Row extends object>(key: string, stored: Row[], pushed: Row[]): Row[] =>
    ofService(key, stored, pushed).map((row) => (isSummary(row) ? { ...row, held: true } : row));
  return [
    rule(SERVICES, markedAsHeld),
    rule(SHARED, markedAsHeld),
    rule(UNSERVING, ofService),
    rule(IMPORTS, ofService),
    rule(IMPORTED_ENDPOINTS, ofService),
    rule(LABELS, (_, stored) => stored.filter(({ service }) => services.has(service))),
    rule(NAMESPACES, (namespace, stored, pushed) =>
      stored.filter((name) =>
        name === '' ? namespaces.has(namespace) && pushed.length === 0 : services.has(`${name}.${namespace}`),
      ),
    ),
    // An address that has gone to another service is no longer the held one's.
    rule(REVERSE, (_, stored, pushed) =>
      stored.filter(([byte, service]) => services.has(service) && !pushed.some(([other]) => other === byte)),
    ),
    rule(PARENTS, (key, stored, pushed) => {
      const [, namespace] = key.split('/');
      const isNeeded = namespace === undefined ? services.size > 0 : namespaces.has(namespace);
      return isNeeded && pushed.length === 0 ? stored : [];
    }),
    rule(HOSTNAMES, (name, stored) =>
      hostnames.has(name) ? stored.map((claim) => ({ ...claim, obstacle: { kind: 'held' as const } })) : [],
    ),
    rule(HOST_PARENTS, (name, stored, pushed) =>
      hostParents.has(name) ? stored.filter((namespace) => !pushed.includes(namespace)) : [],
    ),
  ];
}

/** Stores the shards that the held names need, and gives a manifest that lists them beside the pushed ones. */
export function withHeldRows(state: State, revisions: Revisions, names: HeldNames): ClusterManifest {
  const families = { ...revisions.after.families };
  for (const [family, keep] of rulesFor(names)) {
    if (keepsAnyRow(state, revisions, family, keep)) families[family] = mergedFamily(state, revisions, family, keep);
  }
  return { ...revisions.after, families };
}

function keepsAnyRow({ blobs }: State, { cluster, before, after }: Revisions, family: string, keep: Keep): boolean {
  return bucketsOnlyIn(before, after, family).some((hashes) =>
    [...blobs.entries(cluster, hashes)].some(([key, rows]) => keep(key, rows, []).length > 0),
  );
}

/** Goes through the key space in ranges that lie within one bucket of each revision, so that little is in memory. */
function mergedFamily(state: State, { cluster, before, after }: Revisions, family: string, keep: Keep): FamilyIndex {
  const stored = bucketsOf(before, family);
  const pushed = bucketsOf(after, family);
  const starts = unique([...stored, ...pushed].map(([start]) => start)).sort((a, b) => a - b);
  const rowsWithin = (buckets: Bucket[], range: KeyRange): [string, unknown[]][] => {
    const bucket = buckets.findLast(([from]) => from <= range.start);
    const entries = [...state.blobs.entries(cluster, shardsIn(bucket))];
    return entries.filter(([key]) => liesIn(range, key));
  };

  const merged: FamilyIndex = { keys: 0, buckets: [] };
  for (const [at, start] of starts.entries()) {
    const range = { start, end: starts[at + 1] ?? KEY_SPACE };
    const rowsByKey = new Map(rowsWithin(pushed, range));
    for (const [key, storedRows] of rowsWithin(stored, range)) {
      const pushedRows = rowsByKey.get(key) ?? [];
      const kept = keep(key, storedRows, pushedRows);
      if (kept.length > 0) rowsByKey.set(key, [...pushedRows, ...kept]);
    }
    merged.keys += rowsByKey.size;
    merged.buckets.push(...storeRange(state, cluster, family, range, rowsByKey));
  }
  return merged;
}

function storeRange(
  { blobs }: State,
  cluster: string,
  family: string,
  range: KeyRange,
  rowsByKey: Map<string, unknown[]>,
): Bucket[] {
  return writeBuckets(family, range, rowsByKey, (shard, entries) => {
    if (blobs.stored([blobKey(cluster, shard.hash)]).size > 0) return;
    const positions = entries.map(({ position }) => position);
    blobs.put(cluster, shard, { family, lowest: Math.min(...positions), highest: Math.max(...positions) });
  });
}
