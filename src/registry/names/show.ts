import type { SharedNameDetail, SharedNameSummary } from '../../api/names.ts';
import { Problem } from '../../api/problem.ts';
import { compareText } from '../../base/lists.ts';
import { isWildcard, wildcardsOver } from '../../dns/hostname.ts';
import { parentOf } from '../../dns/name.ts';
import { CLUSTERSET } from '../../resolver/catalog-view.ts';
import { HOSTNAMES } from '../../snapshot/families/hostnames.ts';
import type { Scope } from '../../snapshot/scope.ts';
import type { State } from '../state.ts';
import { NameDirectory, type NameKey, type SharedName, summaryOf } from './directory.ts';
import { hostnameBatches } from './list.ts';

/** Names are stored by their hash, so finding those below a wildcard means reading them all. This is about 32 MB. */
const MAX_BUCKETS_SEARCHED = 1024;
const MAX_TAKEN_SHOWN = 1000;

type Taken = Pick<SharedNameDetail, 'taken' | 'takenIsPartial'>;

export function showSharedName(state: State, { name }: { name: string }, scope: Scope): SharedNameDetail {
  const directory = new NameDirectory(state, scope);
  const found = findName(directory, name);
  return {
    ...summaryOf(found),
    zone: found.zone ?? null,
    records: found.records.map(({ type, values }) => ({ type, values })),
    claims: found.claims,
    ...takenFrom(directory, found),
  };
}

/** Finds a name as people write it. A label may stand alone, and so may `<service>.<namespace>`. */
export function lookUpName(directory: NameDirectory, name: string): SharedName | undefined {
  let unserved: SharedName | undefined;
  for (const at of meaningsOf(name, directory.config.fleetDomain)) {
    const meaning = directory.describe(at);
    if (meaning && !summaryOf(meaning).inNoZone) return meaning;
    // Anyone can claim a hostname that reads like a label or a service's name, but it lies in no zone and is not served.
    unserved ??= meaning;
  }
  return unserved;
}

/** Looks a name up, and throws if nothing claims or reserves it. */
export function findName(directory: NameDirectory, name: string): SharedName {
  const found = lookUpName(directory, name);
  if (found) return found;

  const zone = directory.zones.zoneOf(name);
  const wildcards = zone ? wildcardsOver(name, zone.domain) : [];
  const wildcard = wildcards.find((key) => directory.describe({ shape: 'hostname', key }));
  const hint = wildcard ? `, but it lies below the wildcard ${wildcard}: show that` : ': see kubedoh names list';
  throw new Problem('not-found', `nothing claims or reserves ${name}${hint}`);
}

export function meaningsOf(name: string, fleetDomain: string): NameKey[] {
  const suffixes: [NameKey['shape'], string][] = [
    ['hostname', ''],
    ['label', `.app.${fleetDomain}`],
    ['export', `.svc.${CLUSTERSET}`],
    ['export', `.svc.${fleetDomain}`],
    ['balancer', `.lb.${fleetDomain}`],
    ['label', ''],
    ['export', ''],
    ['balancer', ''],
  ];
  return suffixes
    .filter(([, suffix]) => name.endsWith(suffix))
    .map(([shape, suffix]) => ({ shape, key: name.slice(0, name.length - suffix.length) }));
}

/** Lists the names that a wildcard would stand for, if other namespaces or static records did not have them. */
function takenFrom(directory: NameDirectory, wildcard: SharedName): Taken {
  const { name, zone } = wildcard;
  if (!isWildcard(name) || zone === undefined) return { taken: [], takenIsPartial: false };
  const { owners } = summaryOf(wildcard);
  const ownRows = directory.index.rowsAt(HOSTNAMES, name).filter(({ namespace }) => owners.includes(namespace));
  const matchesOneLabel = wildcard.records.length === 0 && ownRows.every(({ oneLabel }) => oneLabel);
  const isCovered = ({ key }: NameKey): boolean => {
    if (key === name || !wildcardsOver(key, zone).includes(name)) return false;
    return directory.zones.zoneOf(key)?.domain === zone && (!matchesOneLabel || parentOf(key) === parentOf(name));
  };
  const isOthers = (other: SharedNameSummary): boolean =>
    other.static || other.owners.some((namespace) => !owners.includes(namespace));

  const taken: SharedNameSummary[] = [];
  const batches = [...hostnameBatches(directory)];
  for (const { read } of batches.slice(0, MAX_BUCKETS_SEARCHED)) {
    const covered = read().filter(isCovered);
    const summaries = covered.flatMap((at) => directory.describe(at) ?? []).map(summaryOf);
    taken.push(...summaries.filter(isOthers));
    if (taken.length > MAX_TAKEN_SHOWN) break;
  }
  return {
    taken: taken.sort((a, b) => compareText(a.name, b.name)).slice(0, MAX_TAKEN_SHOWN),
    takenIsPartial: batches.length > MAX_BUCKETS_SEARCHED || taken.length > MAX_TAKEN_SHOWN,
  };
}
