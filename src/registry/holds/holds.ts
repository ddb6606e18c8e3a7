import { Problem } from '../../api/problem.ts';
import type { ClusterManifest } from '../../snapshot/manifest.ts';
import type { Contact } from '../documents.ts';
import type { State } from '../state.ts';
import { MASS_DELETION, MASS_DELETION_OF_HOSTNAMES } from './mass-deletion.ts';
import { UNLISTED_KINDS } from './unlisted-kinds.ts';
import { UNLISTED_SOURCES } from './unlisted-sources.ts';

// A push that looks like an accident is held, until a later push says the same.

/** A push is held for this long before another can confirm it. */
const HOLD_MS = 60_000;

export interface Push {
  before: ClusterManifest | undefined;
  after: ClusterManifest;
  /** These are the tags of the stored kinds that the exporter's files had no object of. */
  unlisted: string[];
  /** The exporter was told to take no hostnames from these sources. */
  sourcesOff: string[];
}

/** What one reason has against a push. */
export interface Objection {
  /** This finishes the sentence "the push is held, because it". */
  loss: string;
  /** A short record of what would be lost. It is stored with the hold, during which the head cannot change. */
  evidence: string;
  /** Says whether this push loses much the same as the one that left that evidence. */
  repeats(evidence: string): boolean;
  /** If this is set, no wait confirms the push, and this says what does. */
  onlyWayOut?: string;
}

export interface HoldReason {
  /** The Registry stores evidence under this name. */
  name: string;
  objectionTo(state: State, cluster: string, push: Push): Objection | undefined;
}

export interface Hold {
  problem: Problem;
  /** The cluster's contact must keep this, for the next push to be judged by. */
  record: Pick<Contact, 'heldAt' | 'heldFor'>;
}

const HOLD_REASONS: readonly HoldReason[] = [
  MASS_DELETION,
  MASS_DELETION_OF_HOSTNAMES,
  UNLISTED_KINDS,
  UNLISTED_SOURCES,
];

/** Gives nothing if the push may go through. A push that loses something new starts the wait again. */
export function holdOn(state: State, cluster: string, push: Push): Hold | undefined {
  const objections = HOLD_REASONS.flatMap((reason) => {
    const objection = reason.objectionTo(state, cluster, push);
    return objection ? [{ name: reason.name, ...objection }] : [];
  });
  if (objections.length === 0) return undefined;

  const now = state.clock.now();
  const { heldAt = now, heldFor = {} } = state.contactOf(cluster);
  const isRepeat = objections.every(({ name, repeats }) => heldFor[name] !== undefined && repeats(heldFor[name]));
  const freshEvidence = Object.fromEntries(objections.map(({ name, evidence }) => [name, evidence]));
  const record = isRepeat ? { heldAt, heldFor } : { heldAt: now, heldFor: freshEvidence };
  const waitMs = record.heldAt + HOLD_MS - now;
  const onlyWayOut = objections.find((objection) => objection.onlyWayOut)?.onlyWayOut;
  if (waitMs <= 0 && !onlyWayOut) return undefined;

  const losses = objections.map(({ loss }) => loss).join(' and ');
  const way = onlyWayOut ?? `push again in ${Math.ceil(waitMs / 1000)} s to confirm it, or now with --force`;
  return { record, problem: new Problem('held', `the push is held, because it ${losses}: ${way}`) };
}

/** Finishes the words "a push that", for one that is being held. */
export function heldLoss(heldFor: Contact['heldFor'] = {}): string {
  if (heldFor[UNLISTED_KINDS.name] || heldFor[UNLISTED_SOURCES.name]) return 'leaves out a whole kind of object';
  const isOfHostnames = heldFor[MASS_DELETION_OF_HOSTNAMES.name] && !heldFor[MASS_DELETION.name];
  return isOfHostnames ? 'drops most hostnames' : 'drops most services';
}
