// Judges the app behind a hostname, which is all that one cluster's claims to the name add up to.
//
//   The cluster's claims                       Which count       The cluster is healthy if
//   `/` to web, and a redirect route           the first         web is serving
//   `/` to web, and `/oauth2` to sign-in       the first         web is serving
//   `/api` to api, and `/docs` to docs         both              api or docs is serving
//   `/api` to api, and another team's `/`      the first         the other team's backend is serving
//   a DNSEndpoint alone                        it                its way in is not down

import { isDataType } from '../dns/zone-values.ts';
import {
  type Backend,
  HEALTH_MODES,
  type HealthMode,
  type HostClaim,
  type HostRow,
} from '../snapshot/families/hostnames.ts';
import { serviceObject } from '../snapshot/rows.ts';
import type { Standing } from './ownership.ts';
import type { ObjectTitle, Reason } from './reasons.ts';

/** What one of the owner's claims comes to, once the others in its cluster are taken into account. */
export interface ClaimVerdict {
  claim: HostClaim;
  /** This says why the claim gives neither an address nor any health, if it does not count. */
  passedOver: Reason | undefined;
  fault: Reason | undefined;
  /** This is the claim whose policy, priority and weight apply. */
  steering: HostRow;
  app: App;
}

/** What holds for all of the owner's claims in one cluster. */
interface App {
  /** These are the Services whose state decides its health. To drain one of them drains the hostname too. */
  services: string[];
  /** This names the object whose annotation drains it, if there is one. */
  drainedBy: ObjectTitle | undefined;
}

/** One cluster's claims to a name, sorted by the part that they play. */
interface Parts {
  own: HostClaim[];
  counted: HostClaim[];
  /** These belong to other namespaces, and serve the root at the owner's addresses where the owner does not. */
  lenders: HostClaim[];
  mode: HealthMode;
}

/** Gives a verdict on each winning claim to a hostname or wildcard. */
export function judgeClaims({ name, winning, losing, hidden }: Standing): ClaimVerdict[] {
  const others = Map.groupBy([...losing.map(({ claim }) => claim), ...hidden], ({ cluster }) => cluster);
  return [...Map.groupBy(winning, ({ cluster }) => cluster)].flatMap(([cluster, own]) => {
    const parts = partsOf(name, own, others.get(cluster) ?? []);
    const app = appOf(parts);
    return own.map((claim) => ({ claim, app, steering: steeringOf(claim, parts), ...outcomeOf(name, claim, parts) }));
  });
}

function partsOf(name: string, own: HostClaim[], others: HostClaim[]): Parts {
  const counted = thoseThatCount(own.filter((claim) => !isDataType(claim.type) && !lackOfAddress(name, claim)));
  const canLend = (other: HostClaim): boolean => servesRoot(other) && counted.some((claim) => isAt(claim, other));
  const lenders = counted.some(servesRoot) ? [] : others.filter(canLend);
  const mode = HEALTH_MODES.find((each) => own.some(({ health }) => health === each)) ?? 'root';
  return { own, counted, lenders, mode };
}

function lackOfAddress(name: string, { type, values, admission }: HostClaim): Reason | undefined {
  if (values.length === 0) return { kind: 'noAddress' };
  if (values.includes(name)) return { kind: 'ownTarget' };
  return admission && !isDataType(type) ? { kind: 'pending' } : undefined;
}

/** Whether a claim has anything to answer with. */
export function hasAddress({ fault, passedOver }: ClaimVerdict): boolean {
  const kind = (fault ?? passedOver)?.kind;
  return kind !== 'noAddress' && kind !== 'ownTarget' && kind !== 'pending';
}

function thoseThatCount(claims: HostClaim[]): HostClaim[] {
  const roots = claims.filter(servesRoot);
  // An annotated Service at the address of an Ingress or a route is only the way in to it.
  const isWayIn = (claim: HostClaim): boolean =>
    isService(claim) && roots.some((other) => !isService(other) && sharesAddress(claim, other));
  if (roots.length > 0) return roots.filter((claim) => !isWayIn(claim));
  const withBackends = claims.filter(({ backends }) => backends?.length);
  return withBackends.length > 0 ? withBackends : claims;
}

export function servesRoot({ backends = [] }: HostRow): boolean {
  return backends.some(({ role }) => role !== 'side');
}

function isService({ backends = [] }: HostRow): boolean {
  return backends.some(({ role }) => role === 'self');
}

function sharesAddress(a: HostClaim, b: HostClaim): boolean {
  return a === b || a.values.some((value) => b.values.includes(value));
}

/** Whether another namespace's claim is really behind the owner's address, and has not just copied it as a `target`. */
function isAt(own: HostClaim, other: HostClaim): boolean {
  return sharesAddress(own, other) && (!other.written || own.written === true);
}

/** Gives the backends of a claim's root or, if it has none, all of them. */
function mainBackends(claim: HostRow): Backend[] {
  const { backends = [] } = claim;
  return servesRoot(claim) ? backends.filter(({ role }) => role !== 'side') : backends;
}

function allBackends({ backends = [] }: HostRow): Backend[] {
  return backends;
}

function appOf({ own, counted, lenders, mode }: Parts): App {
  const ownBackends = mode === 'any' || mode === 'all' ? own.flatMap(allBackends) : counted.flatMap(mainBackends);
  const drainedService = ownBackends.find(({ drained }) => drained)?.service;
  return {
    services: [...ownBackends, ...lenders.flatMap(mainBackends)].flatMap(({ service }) => service ?? []),
    drainedBy:
      own.find(({ drained }) => drained) ?? (drainedService === undefined ? undefined : serviceObject(drainedService)),
  };
}

/** A claim with no steering annotations takes those of one that does not count, so that none is lost unnoticed. */
function steeringOf(claim: HostClaim, { own, counted }: Parts): HostRow {
  const steers = ({ policy, priority, weight }: HostRow): boolean => (policy ?? priority ?? weight) !== undefined;
  return steers(claim) ? claim : (own.find((other) => steers(other) && !counted.includes(other)) ?? claim);
}

function outcomeOf(name: string, claim: HostClaim, parts: Parts): Pick<ClaimVerdict, 'passedOver' | 'fault'> {
  const { counted } = parts;
  if (counted.includes(claim)) return { passedOver: undefined, fault: faultOf(claim, parts) };
  const lack = lackOfAddress(name, claim);
  if (isDataType(claim.type) || counted.length === 0) return { passedOver: undefined, fault: lack };
  if (lack) return { passedOver: lack, fault: undefined };
  if (servesRoot(claim)) return { passedOver: { kind: 'onlyWayIn' }, fault: undefined };
  return { passedOver: { kind: claim.backends?.length ? 'noRoot' : 'noBackend' }, fault: undefined };
}

/** Judges one address, by the backends of all the claims that stand behind it. */
function faultOf(claim: HostClaim, { own, counted, lenders, mode }: Parts): Reason | undefined {
  if (claim.fault) return { kind: 'reported', sentence: claim.fault };
  if (claim.obstacle || mode === 'ignore') return claim.obstacle;

  const neighbours = counted.filter((other) => sharesAddress(claim, other));
  const lendersHere = lenders.filter((other) => isAt(claim, other));
  const deciding = lendersHere.length > 0 ? lendersHere : neighbours;
  const canServe = ({ obstacle }: HostClaim): boolean => !obstacle;
  const backends = deciding.filter(canServe).flatMap(mainBackends);
  if (mode === 'all') backends.push(...own.flatMap(allBackends));
  if (mode === 'any') {
    const related = own.filter((other) => neighbours.includes(other) || !counted.includes(other));
    backends.push(...related.filter(canServe).flatMap(allBackends));
  }

  if (mode !== 'all' && backends.some(({ state }) => state === undefined)) return undefined;
  const backend = backends.find(hasFailed);
  if (backend) return { kind: 'backend', backend, lender: lenders.find((each) => each.backends?.includes(backend)) };
  return deciding.some(canServe) ? undefined : deciding[0]?.obstacle;
}

function hasFailed({ state }: Backend): boolean {
  return state !== undefined && state !== 'unjudged';
}

/** Ranks the claims of a namespace that has more than the index keeps. Those that could decide its health come first. */
export function importanceOf(claim: HostClaim): number {
  if (claim.values.length === 0) return 0;
  const works = !claim.fault && !claim.obstacle && !mainBackends(claim).some(hasFailed);
  return 1 + Number(works) + 2 * (Number(servesRoot(claim)) + Number(allBackends(claim).length > 0));
}
