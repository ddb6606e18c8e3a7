import { unique } from '../../base/lists.ts';
import type { HostZone, StaticRecord } from '../../config/host-fields.ts';
import { isSteered } from '../../config/host-fields.ts';
import { isIPv6 } from '../../dns/address.ts';
import { Type } from '../../dns/codes.ts';
import { type DataType, dataOfValue, isDataType } from '../../dns/zone-values.ts';
import type { HostOffer } from '../../fleet/offers.ts';
import { recordOffers } from '../../fleet/offers.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import type { Lookup, Visit } from '../context.ts';
import type { Entry, Records } from '../entry.ts';
import { mayAliasTo, mayShowRecord } from '../outsiders.ts';
import { hostCandidates } from '../steering/candidates.ts';
import { type HostCandidate, withOwnTargetsResolved } from '../steering/own-targets.ts';
import { confined, select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

// Turns the static records and winning claims of one hostname into what it answers.

/** Where a hostname leads a client that wants to connect. */
interface Destination {
  entry: Entry;
  /** Whether somebody wrote a CNAME, as opposed to a load balancer having a hostname. */
  isWrittenAlias: boolean;
  /** These are the addresses that the claims lead to, whether or not they were chosen. */
  offered?: string[];
  /** This is set if some claim has an address for this caller, or may have one that could not be looked up. */
  isOffered?: boolean;
}

/**
 * Gives the name's addresses or alias, and leaves its other records in `visit.overlay` for those who ask.
 * `key` is what was claimed: the name itself, or a wildcard over it. It gives nothing if the caller may see none of it.
 */
export async function claimedEntry(
  visit: Visit,
  zone: HostZone,
  key: string,
  records: readonly StaticRecord[],
  claims: readonly HostOffer[],
  lookup: Lookup,
): Promise<Entry | undefined> {
  const { context } = visit;
  const { outsider } = context.caller;
  // For an outsider, every static record must pass the tests that a claim does.
  const steered = recordOffers({ name: key, records }, context, outsider !== undefined || records.some(isSteered));
  const fixed = steered.length > 0 ? records.filter(({ type }) => isDataType(type)) : records;
  const writtenRecords = writtenRecordsOf(visit, fixed, claims);

  let destination =
    staticDestination(visit, fixed) ?? (await steeredDestination(visit, steered.length > 0 ? steered : claims, lookup));
  if (outsider) {
    if (!destination.isOffered && writtenRecords.size === 0) return undefined;
    if (destination.isOffered) destination = aliasWithinDelegation(visit, records) ?? destination;
  }
  const { entry, isWrittenAlias, offered = [] } = destination;

  // A CNAME must be the only record of its name, and an apex always has others.
  const hasOtherRecords = visit.name === zone.domain || writtenRecords.size > 0;
  const mustFlatten =
    entry.kind === 'alias' && (hasOtherRecords || (outsider !== undefined && !mayAliasTo(entry.target, context)));
  const aliasesEveryType = entry.kind === 'alias' && !mustFlatten && (isWrittenAlias || outsider !== undefined);
  const hasDestination = entry.kind !== 'records' || entry.addresses !== undefined;
  // A proxy may flatten what the Worker cannot, but nobody comes after a name server.
  const isFlattenedHere = mustFlatten && (context.forward !== undefined || outsider !== undefined);
  visit.overlay = {
    zone,
    claimed: { key, writtenRecords, aliasesEveryType, hasDestination, mustFlatten: mustFlatten && !isFlattenedHere },
  };

  const isWildcardClaim = key !== visit.name && records.length === 0;
  if (isWildcardClaim && zone.unclaimed === 'forward') {
    const leading = claims.filter(({ claim }) => !isDataType(claim.type));
    const values = unique([...offered, ...leading.flatMap(({ claim }) => claim.values)]);
    visit.overlay.contest = { name: visit.name, wildcard: key, values };
  }
  return isFlattenedHere ? { kind: 'records', ttl: entry.ttl, hostnames: [entry.target] } : entry;
}

function writtenRecordsOf(
  visit: Visit,
  records: readonly StaticRecord[],
  claims: readonly HostOffer[],
): Map<number, () => Records> {
  const written = new Map<number, () => Records>();
  const dataClaims = claims.filter(({ hasAddress, ignored }) => hasAddress && !ignored);
  for (const { type, values } of [...records, ...dataClaims]) {
    if (type === undefined || type === 'CNAME' || !values.some((value) => mayShowRecord(visit, type, value))) continue;
    written.set(Type[type], () => writtenEntry(visit, type, records, dataClaims));
  }
  return written;
}

/** A plain static CNAME from one public name to another stays as it was written. */
function aliasWithinDelegation(visit: Visit, records: readonly StaticRecord[]): Destination | undefined {
  const written = records.some(isSteered) ? undefined : staticDestination(visit, records);
  const isDelegated =
    written?.entry.kind === 'alias' && visit.context.view.hostZones.zoneOf(written.entry.target)?.delegation;
  return isDelegated ? written : undefined;
}

function staticDestination(visit: Visit, records: readonly StaticRecord[]): Destination | undefined {
  const leading = records.filter(({ type }) => !isDataType(type));
  const [first] = leading;
  if (!first) return undefined;
  const ttl = lowestTtl(visit, leading);
  const values = leading.flatMap((record) => record.values);
  if (first.type !== 'CNAME') return { entry: { kind: 'records', ttl, addresses: values }, isWrittenAlias: false };
  return { entry: { kind: 'alias', ttl, target: values[0] ?? '' }, isWrittenAlias: true };
}

async function steeredDestination(visit: Visit, claims: readonly HostOffer[], lookup: Lookup): Promise<Destination> {
  const leading = claims.filter(({ claim }) => !isDataType(claim.type));
  if (!leading.some(({ hasAddress }) => hasAddress)) {
    return { entry: { kind: 'records', ttl: visit.context.view.config.sharedTTL }, isWrittenAlias: false };
  }
  const given = confined(visit, hostCandidates(visit, leading));
  const candidates = await Promise.all(given.map((candidate) => withOwnTargetsResolved(visit, candidate, lookup)));
  const chosen = chooseAmong(visit, candidates);
  const chosenClaims = chosen.map(({ offer }) => offer.claim);
  const ttl = Math.min(lowestTtl(visit, chosenClaims), ...chosen.map((candidate) => candidate.ttl ?? Infinity));
  // A target that could not be looked up must not make the name look as if it had no address.
  const failure = chosen.length === 0 ? candidates.find((candidate) => candidate.failure)?.failure : undefined;
  return {
    entry: failure ?? sharedEntry(visit, { candidates, chosen, ttl }),
    isWrittenAlias: chosenClaims.every(({ type }) => type === 'CNAME'),
    offered: candidates.flatMap(({ addresses }) => addresses),
    isOffered: chosen.length > 0 || failure !== undefined,
  };
}

/** Static AAAA records are chosen apart from the A records, so that a failure in one family leaves no client without. */
function chooseAmong(visit: Visit, candidates: HostCandidate[]): HostCandidate[] {
  const choose = (some: HostCandidate[]): HostCandidate[] =>
    select(visit, some, { health: 'fail open', usePolicy: true, exclude: ({ offer }) => offer.ignored });
  const isAlias = ({ offer }: HostCandidate): boolean => offer.type === 'CNAME';
  const isStaticAaaa = ({ offer }: HostCandidate): boolean =>
    isStaticRecord(offer.cluster.id) && offer.values.some(isIPv6);

  const aaaa = candidates.filter(isStaticAaaa);
  const others = candidates.filter((candidate) => !isStaticAaaa(candidate));
  if (aaaa.length === 0 || others.every(isAlias)) return choose(candidates);
  const chosen = choose(others);
  return chosen.some(isAlias) ? chosen : [...chosen, ...choose(aaaa)];
}

/** Gives the records of one type just as they were written. A type has static records or claims, and never both. */
function writtenEntry(
  visit: Visit,
  type: DataType | 'A' | 'AAAA',
  records: readonly StaticRecord[],
  claims: readonly HostOffer[],
): Records {
  const statics = records.filter((record) => record.type === type);
  const chosen = chosenDataClaims(visit, type, claims);
  const ttl = lowestTtl(visit, [...statics, ...chosen]);
  const values = unique([...statics, ...chosen].flatMap((each) => each.values));
  if (!isDataType(type)) return { kind: 'records', ttl, addresses: values };
  const data = values
    .filter((value) => mayShowRecord(visit, type, value))
    .flatMap((value) => dataOfValue(type, value) ?? []);
  return { kind: 'records', ttl, written: { type: Type[type], data } };
}

/** SRV and MX records lead to servers, so they follow drains. A TXT record only states something. */
function chosenDataClaims(visit: Visit, type: string, claims: readonly HostOffer[]): HostClaim[] {
  const ofType = claims.filter(({ claim }) => claim.type === type);
  const chosen = select(visit, hostCandidates(visit, ofType), { health: type === 'TXT' ? 'ignore' : 'fail open' });
  return chosen.map(({ offer }) => offer.claim);
}

function lowestTtl({ context }: Visit, sources: readonly { ttl?: number | undefined }[]): number {
  const { sharedTTL } = context.view.config;
  return sources.length === 0 ? sharedTTL : Math.min(...sources.map(({ ttl }) => ttl ?? sharedTTL));
}
