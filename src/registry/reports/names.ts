// Lists the shared names, and shows one.

import type { SharedNameDetail, SharedNameFilter, SharedNamePage, SharedNameSummary } from '../../api/names.ts';
import { compareText, unique } from '../../base/lists.ts';
import { isWildcard, wildcardsOver } from '../../dns/hostname.ts';
import { parentOf } from '../../dns/name.ts';
import { HostZones } from '../../fleet/host-zones.ts';
import { HOSTNAME_INDEX, LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import type { FleetFamily } from '../../fleet/index-family.ts';
import type { NameKey } from '../../fleet/names.ts';
import type { Scope } from '../../fleet/scope.ts';
import { NameSearch } from '../../fleet/search.ts';
import type { SharedName } from '../../fleet/shared-names.ts';
import { bucketIndexOf, keyPosition, rangeOf } from '../../snapshot/manifest.ts';
import { clusterOf } from '../commands/clusters.ts';
import { NameDirectory, ownersOf } from '../index/directory.ts';
import type { State } from '../store/state.ts';
import { probesOfClaims } from './probes.ts';

/** Pushes wait while the Registry makes a page, so a page ends with the bucket that takes it past either of these. */
const NAMES_PER_PAGE = 1000;
const BUCKETS_PER_PAGE = 128;

/** The families that hold names, in the order in which they are listed. */
const SECTIONS: { family: FleetFamily; shapes: NameKey['shape'][] }[] = [
  { family: HOSTNAME_INDEX, shapes: ['hostname'] },
  { family: LABEL_INDEX, shapes: ['label'] },
  { family: SERVICE_INDEX, shapes: ['export', 'balancer'] },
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
        .filter(({ claims }) => cluster === undefined || claims.some((claim) => claim.cluster.id === cluster));
      names.push(...found.map((each) => directory.summaryOf(each)));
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

function hostnameBatches(directory: NameDirectory): Iterable<Batch> {
  const section = SECTIONS.findIndex(({ family }) => family === HOSTNAME_INDEX);
  return batchesOf(directory, section, 0);
}

function* batchesOf({ index, config }: NameDirectory, section: number, from: number): Generator<Batch> {
  const { family, shapes } = SECTIONS[section] as (typeof SECTIONS)[number];
  const buckets = index.buckets(family);
  // Static records are in no shard, so each is listed with the bucket that its name falls in.
  const staticNames = family === HOSTNAME_INDEX ? config.records.map(({ name }) => name) : [];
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

/** Names are stored by their hash, so finding those below a wildcard means reading them all. This is about 32 MB. */
const MAX_BUCKETS_SEARCHED = 1024;
const MAX_TAKEN_SHOWN = 1000;

type Taken = Pick<SharedNameDetail, 'taken' | 'takenIsPartial'>;

export function showSharedName(state: State, { name }: { name: string }, scope: Scope): SharedNameDetail {
  const directory = new NameDirectory(state, scope);
  const found = directory.require(name);
  return {
    ...directory.summaryOf(found),
    zone: found.zone ?? null,
    records: found.records.map(({ type, values }) => ({ type, values })),
    claims: found.claims.map((claim) => directory.shownClaim(claim)),
    probes: probesOfClaims(state, found.claims),
    ...takenFrom(directory, found),
  };
}

/** Lists the names that a wildcard would stand for, if other namespaces or static records did not have them. */
function takenFrom(directory: NameDirectory, wildcard: SharedName): Taken {
  const { name, zone } = wildcard;
  if (!isWildcard(name) || zone === undefined) return { taken: [], takenIsPartial: false };
  const owners = ownersOf(wildcard);
  const zones = HostZones.of(directory.config);
  const ownRows = directory.index.rowsAt(HOSTNAME_INDEX, name).filter(({ namespace }) => owners.includes(namespace));
  const matchesOneLabel = wildcard.records.length === 0 && ownRows.every(({ oneLabel }) => oneLabel);
  const isCovered = ({ key }: NameKey): boolean => {
    if (key === name || !wildcardsOver(key, zone).includes(name)) return false;
    return zones.zoneOf(key)?.domain === zone && (!matchesOneLabel || parentOf(key) === parentOf(name));
  };
  const isOthers = (other: SharedNameSummary): boolean =>
    other.static || other.owners.some((namespace) => !owners.includes(namespace));

  const taken: SharedNameSummary[] = [];
  const batches = [...hostnameBatches(directory)];
  for (const { read } of batches.slice(0, MAX_BUCKETS_SEARCHED)) {
    const covered = read().filter(isCovered);
    const summaries = covered.flatMap((at) => directory.describe(at) ?? []).map((each) => directory.summaryOf(each));
    taken.push(...summaries.filter(isOthers));
    if (taken.length > MAX_TAKEN_SHOWN) break;
  }
  return {
    taken: taken.sort((a, b) => compareText(a.name, b.name)).slice(0, MAX_TAKEN_SHOWN),
    takenIsPartial: batches.length > MAX_BUCKETS_SEARCHED || taken.length > MAX_TAKEN_SHOWN,
  };
}
