import type { SharedNameFilter, SharedNamePage, SharedNameSummary } from '../../api/names.ts';
import { unique } from '../../base/lists.ts';
import type { FleetFamily } from '../../snapshot/families/family.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import { LABELS } from '../../snapshot/families/labels.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { keyPosition } from '../../snapshot/hash.ts';
import { bucketIndexOf, rangeOf } from '../../snapshot/manifest.ts';
import { NameSearch } from '../../snapshot/name-search.ts';
import type { Scope } from '../../snapshot/scope.ts';
import { clusterOf } from '../cluster-admin.ts';
import type { State } from '../state.ts';
import { NameDirectory, type NameKey, summaryOf } from './directory.ts';

/** Pushes wait while the Registry makes a page, so a page ends with the bucket that takes it past either of these. */
const NAMES_PER_PAGE = 1000;
const BUCKETS_PER_PAGE = 128;

/** The families that hold names, in the order in which they are listed. */
const SECTIONS: { family: FleetFamily; shapes: NameKey['shape'][] }[] = [
  { family: HOSTNAMES, shapes: ['hostname'] },
  { family: LABELS, shapes: ['label'] },
  { family: SHARED, shapes: ['export', 'balancer'] },
];

/** The names in one bucket. A cursor is a section's number and a position in the key space, so it outlives any push. */
interface Batch {
  cursor: string;
  read(): NameKey[];
}

export function listSharedNames(
  state: State,
  { search, cluster, after = '0-0' }: SharedNameFilter,
  scope: Scope,
): SharedNamePage {
  if (cluster !== undefined) clusterOf(state, cluster);
  const directory = new NameDirectory(state, scope);
  const isFound = nameTest(new NameSearch(search, directory.config));
  const [firstSection = 0, firstPosition = 0] = after.split('-').map(Number);
  const names: SharedNameSummary[] = [];
  for (let section = firstSection; section < SECTIONS.length; section++) {
    for (const { cursor, read } of batchesOf(directory, section, section === firstSection ? firstPosition : 0)) {
      const isFull = names.length >= NAMES_PER_PAGE || directory.index.bucketsRead >= BUCKETS_PER_PAGE;
      if (isFull) return { names, next: cursor };
      const found = read()
        .filter(isFound)
        .flatMap((at) => directory.describe(at) ?? [])
        .filter(({ claims }) => cluster === undefined || claims.some((claim) => claim.cluster === cluster));
      names.push(...found.map(summaryOf));
    }
  }
  return { names, next: null };
}

function nameTest(search: NameSearch): (name: NameKey) => boolean {
  const findsService = search.sharedServices();
  return ({ shape, key }) => {
    if (shape === 'hostname') return search.findsHostname(key);
    if (shape === 'label') return search.findsLabel(key);
    const [service = '', namespace = ''] = key.split('.');
    return findsService(service, namespace);
  };
}

export function hostnameBatches(directory: NameDirectory): Iterable<Batch> {
  const section = SECTIONS.findIndex(({ family }) => family === HOSTNAMES);
  return batchesOf(directory, section, 0);
}

function* batchesOf({ index, config }: NameDirectory, section: number, from: number): Generator<Batch> {
  const { family, shapes } = SECTIONS[section] as (typeof SECTIONS)[number];
  const buckets = index.buckets(family);
  // Static records are in no shard, so each is listed with the bucket that its name falls in.
  const staticNames = family === HOSTNAMES ? config.records.map(({ name }) => name) : [];
  const staticByBucket = Map.groupBy(staticNames, (name) => bucketIndexOf(buckets, name));
  for (const [at, bucket] of buckets.entries()) {
    const { start, end } = rangeOf(buckets, at);
    if (end <= from) continue;
    const read = (): NameKey[] =>
      unique([...index.rowsIn(bucket).keys(), ...(staticByBucket.get(at) ?? [])])
        .filter((key) => keyPosition(key) >= from)
        .flatMap((key) => shapes.map((shape) => ({ shape, key })));
    yield { cursor: `${section}-${start}`, read };
  }
}
