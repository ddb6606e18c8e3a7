import { Ede } from '../../dns/codes.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { termsInForce } from '../../snapshot/drains.ts';
import type { Policy } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import { type Candidate, isRoutable, type Offer } from './offer.ts';
import { type Field, PREFERENCES } from './policies.ts';

/** How one name chooses among its candidates. */
export interface Steering<Offered extends Offer = Offer> {
  /** With `fail open`, unhealthy candidates answer when there is no healthy one. */
  health: 'require' | 'fail open' | 'ignore';
  /** Whether the policy of the most senior offer that the name covers narrows the choice. */
  usePolicy?: boolean;
  /** Says why the name does not cover a candidate. */
  exclude?: Objection<Offered>;
}

/** Gives the reason to leave a candidate out, or nothing to keep it. */
type Objection<Offered extends Offer> = (candidate: Candidate<Offered>) => string | undefined;

/** A doubtful answer beats none, so a name with nothing healthy falls back to the first of these that admits any. */
const LAST_RESORTS: { description: string; admits(offer: Offer): boolean }[] = [
  { description: 'the ready ones of stale clusters', admits: (offer) => !offer.fault && !isDrained(offer) },
  { description: 'all that are not drained', admits: (offer) => !isDrained(offer) },
  { description: 'all', admits: () => true },
];

function clusterFault({ drained, stale }: Cluster): string | undefined {
  if (drained) return 'the cluster is drained';
  return stale ? 'the cluster is stale' : undefined;
}

function isDrained({ cluster, drain }: Offer): boolean {
  return cluster.drained || drain !== undefined;
}

/** Says why an offer is not healthy, if it is not. A drain comes first, because somebody meant it. */
export function offerFault({ cluster, drain, fault }: Pick<Offer, 'cluster' | 'drain' | 'fault'>): string | undefined {
  if (drain && !cluster.drained) return drain.fault;
  return clusterFault(cluster) ?? fault;
}

function healthFault({ offer }: Candidate): string | undefined {
  return offerFault(offer);
}

/** Whether a candidate has addresses for the caller, and nothing wrong with its cluster or its offer. */
export function isUsable(candidate: Candidate): boolean {
  return isRoutable(candidate) && !healthFault(candidate);
}

/** Whether the cluster's silence is all that is wrong with it. That most often means a lost exporter, and no more. */
export function isOnlyStale({ stale, drained }: Cluster): boolean {
  return stale && !drained;
}

/** The candidates that are still in the running. Each one that leaves is noted for `--explain`. */
class Shortlist<Offered extends Offer> {
  readonly visit: Visit;
  candidates: Candidate<Offered>[];

  constructor(visit: Visit, candidates: Candidate<Offered>[]) {
    this.visit = visit;
    this.candidates = candidates;
  }

  get offers(): Offer[] {
    return this.candidates.map(({ offer }) => offer);
  }

  drop(objection: Objection<Offered>): void {
    this.candidates = this.candidates.filter((candidate) => {
      const reason = objection(candidate);
      if (reason) this.note(candidate, false, reason);
      return !reason;
    });
  }

  note({ offer, addresses }: Candidate, taken: boolean, reason: string): void {
    const { cluster, title, drain } = offer;
    // The terms of a drain go with a reason that ends by naming that drain.
    const drainTerms = reason.endsWith(offerFault(offer) ?? '') ? termsInForce(cluster, drain) : undefined;
    this.visit.verdicts.push({ cluster: cluster.id, service: title, taken, reason, addresses, drainTerms });
  }
}

/**
 * Chooses the candidates that answer, for every family of names, and notes why each was chosen or skipped.
 * The most senior candidate must come first.
 */
export function select<Offered extends Offer>(
  visit: Visit,
  candidates: Candidate<Offered>[],
  { health, usePolicy, exclude }: Steering<NoInfer<Offered>>,
): Candidate<Offered>[] {
  const shortlist = new Shortlist(visit, confined(visit, candidates));
  if (exclude) shortlist.drop(exclude);
  // The senior sets the policy for every caller, including those who cannot reach it.
  const [senior] = shortlist.candidates;
  shortlist.drop((candidate) => (isRoutable(candidate) ? undefined : candidate.route));
  if (!senior || shortlist.candidates.length === 0) return [];

  // A name that requires health is one step of a wider search, so what it excludes may still answer at a later step.
  const rivals = health === 'require' ? candidates : shortlist.candidates;
  const outranked = outrankedByHome(visit, rivals);
  shortlist.drop(outranked);
  const hasFailedOpen = narrowByHealth(shortlist, health);
  narrowByPort(
    shortlist,
    rivals.filter((rival) => !outranked(rival)),
  );
  if (shortlist.candidates.some(({ drawback }) => !drawback)) shortlist.drop(({ drawback }) => drawback);

  const healthyCount = candidates.filter((candidate) => !healthFault(candidate)).length;
  const adjective = !hasFailedOpen && shortlist.candidates.length === healthyCount ? 'healthy' : 'remaining';
  const byPolicy = usePolicy ? narrowByPolicy(shortlist, senior.offer.policy, adjective) : undefined;
  for (const candidate of shortlist.candidates) {
    shortlist.note(candidate, true, whyChosen(candidate, { health, hasFailedOpen, byPolicy }));
  }
  const mismatched = shortlist.candidates.find(({ portMismatch }) => portMismatch);
  if (mismatched) {
    const text = `in ${mismatched.offer.cluster.id} the ${mismatched.portMismatch}: SRV records give the port to dial`;
    visit.errors.push({ code: Ede.OTHER, text });
  }
  return shortlist.candidates;
}

/** The target of a claim answers from the claim's own cluster, if that cluster offers it. */
export function confined<Each extends Candidate>({ asTarget }: Visit, candidates: Each[]): Each[] {
  const own = asTarget?.confinedTo ? candidates.filter(({ offer }) => offer.cluster === asTarget.confinedTo) : [];
  return own.length > 0 ? own : candidates;
}

function whyChosen(
  candidate: Candidate,
  {
    health,
    hasFailedOpen,
    byPolicy,
  }: { health: Steering['health']; hasFailedOpen: boolean; byPolicy?: string | undefined },
): string {
  const answer = `it answers with ${candidate.route}`;
  if (health === 'ignore') return `health plays no part in this name, so ${answer}`;
  if (!hasFailedOpen) return byPolicy ? `${byPolicy}; ${answer}` : `it is healthy, so ${answer}`;
  const sentences = ['no cluster is healthy, so the name is failing open', byPolicy, answer].filter(Boolean);
  return `${sentences.join('; ')}, although ${healthFault(candidate)}`;
}

/** A home that has only gone silent is a safer answer than addresses which the caller may have no route to. */
function outrankedByHome({ home }: Visit, rivals: Candidate[]): (candidate: Candidate) => string | undefined {
  const isSilentButReady = ({ offer }: Candidate): boolean =>
    offer.cluster === home && isOnlyStale(home) && !offer.fault && !offer.drain;
  const homeWins = rivals.filter(isRoutable).some(isSilentButReady);
  const reason = 'the home cluster is stale but ready, and no --network says that it reaches this one';
  return ({ isReachAssumed }) => (homeWins && isReachAssumed ? reason : undefined);
}

/** An address record carries no port, so addresses that listen on another answer only for want of any as healthy. */
function narrowByPort<Offered extends Offer>(shortlist: Shortlist<Offered>, rivals: Candidate[]): void {
  const alternatives = [...shortlist.candidates, ...rivals.filter(isUsable)];
  if (alternatives.every(({ portMismatch }) => portMismatch)) return;
  shortlist.drop(({ portMismatch }) => portMismatch && `its ${portMismatch}`);
}

/** Drops the unhealthy candidates, unless there are no others. It says whether the name has failed open. */
function narrowByHealth<Offered extends Offer>(shortlist: Shortlist<Offered>, health: Steering['health']): boolean {
  if (health === 'ignore') return false;
  const mustFailOpen = health === 'fail open' && shortlist.candidates.every(healthFault);
  const resort = mustFailOpen && LAST_RESORTS.find(({ admits }) => shortlist.offers.some(admits));
  if (!resort) {
    shortlist.drop(healthFault);
    return false;
  }

  shortlist.drop((candidate) => (resort.admits(candidate.offer) ? undefined : healthFault(candidate)));
  const text = `no candidate is healthy: failing open to ${resort.description}`;
  const isStale = shortlist.offers.some(({ cluster }) => cluster.stale);
  shortlist.visit.hasFailedOpen = true;
  shortlist.visit.errors.push({ code: isStale ? Ede.STALE_ANSWER : Ede.OTHER, text });
  return true;
}

/** Drops the candidates that the policy passes over, and says why the rest stay. */
function narrowByPolicy<Offered extends Offer>(
  shortlist: Shortlist<Offered>,
  policy: Policy,
  adjective: Field['adjective'],
): string {
  const preference = PREFERENCES[policy](shortlist.visit, { offers: shortlist.offers, adjective });
  shortlist.drop(({ offer }) => (preference.prefers(offer) ? undefined : preference.whySkipped));
  return preference.whyChosen;
}
