import { Ede } from '../../dns/codes.ts';
import { isSilentHome, lastResortAmong, unfitnessOf } from '../../fleet/health.ts';
import type { Offer } from '../../fleet/offers.ts';
import { addressOfProbe, lossOf, probesOf } from '../../fleet/probes.ts';
import type { Reason } from '../../fleet/reasons.ts';
import type { Outage } from '../../snapshot/catalog.ts';
import type { Policy } from '../../snapshot/families/shared.ts';
import type { Remark, Visit } from '../context.ts';
import { forOutsiders } from '../outsiders.ts';
import type { Candidate } from './candidates.ts';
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
type Objection<Offered extends Offer> = (candidate: Candidate<Offered>) => Remark | undefined;

function healthFault({ offer }: Candidate): Reason | undefined {
  return unfitnessOf(offer);
}

/** Whether a candidate has addresses for the caller, and nothing wrong with its cluster or its offer. */
export function isUsable(candidate: Candidate): boolean {
  return !candidate.gap && !healthFault(candidate);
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

  note({ offer, addresses }: Candidate, taken: boolean, reason: Remark, despite?: Reason): void {
    this.visit.verdicts.push({ cluster: offer.cluster.id, service: offer.title, taken, reason, despite, addresses });
  }
}

/**
 * Chooses the candidates that answer, for every family of names, and notes why each was chosen or skipped.
 * The most senior candidate must come first.
 */
export function select<Offered extends Offer>(
  visit: Visit,
  given: Candidate<Offered>[],
  { health, usePolicy, exclude }: Steering<NoInfer<Offered>>,
): Candidate<Offered>[] {
  const candidates = given.map((candidate) => forOutsiders(visit, candidate));
  const shortlist = new Shortlist(visit, confined(visit, candidates));
  if (exclude) shortlist.drop(exclude);
  // The senior sets the policy for every caller, including those who cannot reach it.
  const [senior] = shortlist.candidates;
  shortlist.drop(({ gap }) => gap);
  if (!senior || shortlist.candidates.length === 0) return [];

  // A name that requires health is one step of a wider search, so what it excludes may still answer at a later step.
  const rivals = health === 'require' ? candidates : shortlist.candidates;
  const outranked = outrankedByHome(visit, rivals);
  shortlist.drop(outranked);
  const hasFailedOpen = narrowByHealth(shortlist, health);
  const alternatives = rivals.filter((rival) => !outranked(rival) && isUsable(rival));
  narrowByPort(shortlist, alternatives);
  if (shortlist.candidates.some(({ drawback }) => !drawback)) shortlist.drop(({ drawback }) => drawback);

  if (health !== 'ignore') narrowByProbes(shortlist, health === 'require' ? alternatives : []);
  const healthyCount = candidates.filter((candidate) => !healthFault(candidate)).length;
  const isEveryHealthyOne = !hasFailedOpen && shortlist.candidates.length === healthyCount;
  const adjective = isEveryHealthyOne && !shortlist.candidates.some(probeFault) ? 'healthy' : 'remaining';
  const byPolicy = usePolicy ? narrowByPolicy(shortlist, senior.offer.policy, adjective) : undefined;
  for (const candidate of shortlist.candidates) {
    shortlist.note(
      candidate,
      true,
      whyChosen(candidate, { health, hasFailedOpen, byPolicy }),
      hasFailedOpen ? healthFault(candidate) : probeFault(candidate),
    );
  }
  noteProbes(visit, shortlist.candidates, health);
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
  const answer = `it answers with ${candidate.via}`;
  if (health === 'ignore') return `health plays no part in this name, so ${answer}`;
  if (!hasFailedOpen && probeFault(candidate)) {
    return ['no candidate passes its probes, so they are ignored', byPolicy, answer].filter(Boolean).join('; ');
  }
  if (!hasFailedOpen) return byPolicy ? `${byPolicy}; ${answer}` : `it is healthy, so ${answer}`;
  return ['no cluster is healthy, so the name is failing open', byPolicy, answer].filter(Boolean).join('; ');
}

function outrankedByHome({ home }: Visit, rivals: Candidate[]): Objection<Offer> {
  const homeWins = rivals.some(({ offer, gap }) => !gap && isSilentHome(offer, home));
  return ({ isReachAssumed }) => (homeWins && isReachAssumed ? { kind: 'outrankedByHome' } : undefined);
}

/** An address record carries no port, so addresses that listen on another answer only for want of any as healthy. */
function narrowByPort<Offered extends Offer>(shortlist: Shortlist<Offered>, alternatives: Candidate[]): void {
  if ([...shortlist.candidates, ...alternatives].every(({ portMismatch }) => portMismatch)) return;
  shortlist.drop(({ portMismatch }) => portMismatch && `its ${portMismatch}`);
}

function probeFault({ outages: [outage] = [] }: Pick<Candidate, 'outages'>): Reason | undefined {
  return outage && { kind: 'probe', outage };
}

/**
 * Keeps the candidates that probes have cost least, and takes their failing addresses away. This comes after health,
 * so it can bring nothing back. It always leaves a candidate, here or among the `alternatives`.
 */
function narrowByProbes<Offered extends Offer>(shortlist: Shortlist<Offered>, alternatives: Candidate[]): void {
  if (!shortlist.candidates.some(probeFault)) return;
  const gradeOf = ({ addresses, outages }: Candidate): number => lossOf(addresses, outages).grade;
  const best = Math.min(...[...shortlist.candidates, ...alternatives].map(gradeOf));
  shortlist.drop((candidate) => (gradeOf(candidate) > best ? probeFault(candidate) : undefined));

  shortlist.candidates = shortlist.candidates.map((candidate) => {
    const { kept } = lossOf(candidate.addresses, candidate.outages);
    const isKept = ({ probe }: Outage): boolean => kept.includes(addressOfProbe(probe));
    for (const outage of candidate.outages?.filter((each) => !isKept(each)) ?? []) {
      shortlist.note({ ...candidate, addresses: [addressOfProbe(outage.probe)] }, false, { kind: 'probe', outage });
    }
    return { ...candidate, addresses: kept, outages: candidate.outages?.filter(isKept) };
  });
}

/** Tells the prober which addresses are in use, and the client if any of those is failing. */
function noteProbes(visit: Visit, chosen: Candidate[], health: Steering['health']): void {
  visit.context.caller.observer?.noteUse(
    chosen.flatMap(({ addresses, offer }) => probesOf(addresses, offer.probeMethod)),
  );
  const outages = chosen.flatMap((candidate) => candidate.outages ?? []);
  visit.outages.push(...outages);
  if (outages.length === 0 || health === 'ignore') return;
  visit.errors.push({ code: Ede.OTHER, text: 'no candidate passes its probes, so they are ignored' });
}

/** Drops the unhealthy candidates, unless there are no others. It says whether the name has failed open. */
function narrowByHealth<Offered extends Offer>(shortlist: Shortlist<Offered>, health: Steering['health']): boolean {
  if (health === 'ignore') return false;
  const resort = health === 'fail open' && lastResortAmong(shortlist.offers);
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
