import type { HostZone, StaticRecord } from '../../config/host-fields.ts';
import { wildcardsOver } from '../../dns/hostname.ts';
import { fitsOnWire, parentOf } from '../../dns/name.ts';
import { HOST_PARENT_INDEX, HOSTNAME_INDEX } from '../../fleet/index-families.ts';
import { type HostOffer, hostOffers } from '../../fleet/offers.ts';
import { type Standing, standingOf, whyBarred } from '../../fleet/ownership.ts';
import { describeOwner } from '../../fleet/reasons.ts';
import type { HostClaim } from '../../snapshot/families/hostnames.ts';
import type { Lookup, NameRule, Remark, Visit } from '../context.ts';
import { absent, type Entry, PARENT } from '../entry.ts';
import { hasPublicNamesBelow, isPublished } from '../outsiders.ts';
import { claimedEntry } from './host-records.ts';

/** An explanation lists no more losing claims than this. `names show` has them all. */
const MAX_LOSERS_NOTED = 32;

/** What one key, either the name itself or a wildcard over it, has for the name. */
interface Match extends Pick<Standing, 'owner' | 'losing'> {
  key: string;
  records: readonly StaticRecord[];
  winning: HostOffer[];
}

/** The names that Ingresses, routes, annotations and static records lay over somebody's real zone. */
export const HOST_NAMES: NameRule = {
  shapes: ['<hostname>.<host zone>'],

  async answer(visit, _, lookup) {
    const zone = visit.context.view.hostZones.zoneOf(visit.name);
    if (!zone) return undefined;
    const exact = await matchOf(visit, visit.name);
    const challenge = exact.records.length === 0 ? await challengeAlias(visit, zone, lookup) : undefined;
    const own = challenge ?? (hasAnswer(exact) ? await answerFrom(visit, zone, exact, lookup) : undefined);
    if (own) return own;

    const [wildcards, isParent] = await Promise.all([
      Promise.all(wildcardsOver(visit.name, zone.domain).map((wildcard) => matchOf(visit, wildcard))),
      hasNamesBelow(visit, zone),
    ]);
    const causes: string[] = [];
    // These teams have the name, or a longer wildcard over it, and have no address for it just now.
    const holders: string[] = [];
    // A name that has an answer, and has not given it, is private. It is then treated as if nobody had claimed it.
    for (const match of hasAnswer(exact) ? wildcards : [exact, ...wildcards]) {
      if (!hasAnswer(match)) {
        causes.push(...noteWhyNoAnswer(visit, match));
        holders.push(...holdersOf(match));
      } else if (mayAnswerFor(match, holders)) {
        const entry = await answerFrom(visit, zone, match, lookup);
        if (entry) return entry;
      } else {
        for (const { claim } of match.winning)
          noteSkipped(visit, claim, 'another team has the name below its wildcard');
      }
    }

    const isAskedByOutsider = visit.context.caller.outsider && !visit.asTarget && visit.name !== zone.domain;
    const isShownParent = isParent && (!isAskedByOutsider || (await hasPublicNamesBelow(visit, lookup)));
    const whyElse =
      [exact, ...wildcards].some(hasAnswer) && isAskedByOutsider
        ? 'all that it leads to is private'
        : 'nothing claims the name';
    return unclaimedEntry(visit, zone, isShownParent, causes[0] ?? whyElse);
  },
};

const CHALLENGE_LABEL = '_acme-challenge.';

/** Sends an ACME challenge to a zone at the user's DNS provider, where their present credentials can answer it. */
async function challengeAlias(visit: Visit, zone: HostZone, lookup: Lookup): Promise<Entry | undefined> {
  const { name, context } = visit;
  const domain = zone.delegation?.acmeChallenges;
  if (!domain || !name.startsWith(CHALLENGE_LABEL) || name === zone.domain) return undefined;
  const certified = parentOf(name);
  const target = `${certified}.${domain}`;
  if (certified.startsWith('_') || !fitsOnWire(target)) return undefined;

  const mayHaveCertificate =
    certified === zone.domain ||
    (await isPublished(visit, certified, lookup)) ||
    (await isPublished(visit, `*.${certified}`, lookup));
  if (!mayHaveCertificate) return undefined;
  visit.rule = 'ACME challenge';
  return { kind: 'alias', target, ttl: context.config.sharedTTL };
}

async function matchOf({ context, name }: Visit, key: string): Promise<Match> {
  const rows = await context.rowReader.fleet(HOSTNAME_INDEX, key);
  const standing = standingOf(key, rows, context);
  // A reservation ends with no push, and the next claim in the queue then answers.
  if (standing.owner?.reservedUntil !== undefined) context.volatile = true;
  const isOneLabelAway = parentOf(key) === parentOf(name);
  // A checkpoint of the index may still name a cluster that was removed.
  const inFleet = standing.winning.filter(({ cluster }) => context.view.clusters.has(cluster));
  // A wildcard never stands for one of its own targets, which would lead back to it.
  const isOwnTarget = key !== name && inFleet.some(({ values }) => values.includes(name));
  const winning = isOwnTarget ? [] : inFleet.filter(({ oneLabel }) => isOneLabelAway || !oneLabel);
  return { ...standing, key, winning: hostOffers({ ...standing, winning }, context) };
}

function hasAnswer({ records, winning }: Match): boolean {
  return records.length > 0 || winning.some(({ hasAddress }) => hasAddress);
}

function holdersOf({ owner, winning }: Match): string[] {
  return owner?.reservedUntil === undefined ? winning.map(({ claim }) => claim.namespace) : [owner.namespace];
}

/** One team's wildcard must not take the traffic of another team's name. */
function mayAnswerFor({ records, winning }: Match, holders: string[]): boolean {
  const isOwn = (namespace: string): boolean => winning.some(({ claim }) => claim.namespace === namespace);
  return records.length > 0 || holders.every(isOwn);
}

async function answerFrom(visit: Visit, zone: HostZone, match: Match, lookup: Lookup): Promise<Entry | undefined> {
  const source = match.winning.length > 0 ? 'hostname' : 'static record';
  visit.rule = match.key === visit.name ? source : `${source} ${match.key}`;
  const entry = await claimedEntry(visit, zone, match.key, match.records, match.winning, lookup);
  noteLosers(visit, match);
  return entry;
}

function noteSkipped(visit: Visit, { cluster, object }: HostClaim, reason: Remark): void {
  visit.verdicts.push({ cluster, service: object, taken: false, reason, addresses: [] });
}

function noteLosers(visit: Visit, { losing }: Match): void {
  for (const { claim, reason } of losing.slice(0, MAX_LOSERS_NOTED)) noteSkipped(visit, claim, reason);
}

/** Notes the claims that came to nothing, and gives the causes that a user should hear of. */
function noteWhyNoAnswer(visit: Visit, match: Match): string[] {
  const { key, owner, winning, losing } = match;
  for (const { claim, fault } of winning) if (fault) noteSkipped(visit, claim, fault);
  noteLosers(visit, match);
  if (owner?.reservedUntil !== undefined) {
    visit.absentUntil = Math.min(visit.absentUntil, owner.reservedUntil);
    return [`${key} ${visit.context.scope.show(describeOwner(owner))}`];
  }
  return [...winning.map((offer) => whyNoAnswer(visit, offer)), ...losing.map(({ reason }) => visit.worded(reason))];
}

function whyNoAnswer(visit: Visit, { claim, fault }: HostOffer): string {
  if (!fault || fault.kind === 'noAddress') return `${claim.object} has no address yet`;
  return `${claim.object} does not answer, because ${visit.worded(fault)}`;
}

async function hasNamesBelow({ context, name }: Visit, zone: HostZone): Promise<boolean> {
  const isUnmarkedApex = !name.includes('.');
  if (isUnmarkedApex || context.view.hostZones.hasNamesBelow(name)) return true;
  const marks = await context.rowReader.fleet(HOST_PARENT_INDEX, name);
  return marks.some(({ cluster, namespaces }) =>
    namespaces.some((namespace) => !whyBarred(zone, { namespace, cluster })),
  );
}

function unclaimedEntry(visit: Visit, zone: HostZone, isParent: boolean, cause: string): Entry {
  visit.rule = 'unclaimed name';
  visit.overlay = { zone, isParent };
  if (zone.unclaimed !== 'nxdomain') return { kind: 'outside', cause };
  return isParent || visit.name === zone.domain ? PARENT : absent(cause);
}
