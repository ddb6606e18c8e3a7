// A push that looks like an accident is held, until a later push says the same.

import { Buffer } from 'node:buffer';
import { Problem } from '../../api/problem.ts';
import { inBatches, unique } from '../../base/lists.ts';
import { HOSTNAMES, type HostRow } from '../../snapshot/families/hostnames.ts';
import { SERVICES } from '../../snapshot/families/services.ts';
import { kindOfClaim, sourcesOf } from '../../snapshot/formats.ts';
import {
  bucketsOf,
  type ClusterManifest,
  ENDPOINT_SLICES_TAG,
  type HostSource,
  shardsIn,
} from '../../snapshot/manifest.ts';
import type { Family } from '../../snapshot/rows.ts';
import { bucketsOnlyIn } from '../index/writer.ts';
import type { Contact } from '../store/documents.ts';
import type { State } from '../store/state.ts';

/** Gives the source of a stored claim, as the stored manifest describes it. */
function sourceOfClaim(claim: HostRow, { before }: Push): HostSource | undefined {
  return sourcesOf(before).find(({ kinds }) => Object.hasOwn(kinds, kindOfClaim(claim)));
}

/** Whether the exporter still takes hostnames from a claim's source. If not, the user means to lose the claim. */
function isStillWanted(claim: HostRow, push: Push): boolean {
  return !push.sourcesOff.includes(sourceOfClaim(claim, push)?.name ?? '');
}

/** Gives the stored claims that a push withdraws or leaves with no address. Only changed buckets are read. */
function lostClaims({ blobs }: State, cluster: string, push: Push): HostRow[] {
  const { before, after } = push;
  const pushed = blobs.entries<HostRow>(cluster, bucketsOnlyIn(after, before, HOSTNAMES.name).flat());
  const isKept = (hostname: string, stored: HostRow): boolean =>
    (pushed.get(hostname) ?? []).some(
      ({ object, values }) => object === stored.object && (values.length > 0 || stored.values.length === 0),
    );
  return bucketsOnlyIn(before, after, HOSTNAMES.name)
    .flatMap((hashes) => [...blobs.entries<HostRow>(cluster, hashes)])
    .flatMap(([hostname, claims]) => claims.filter((claim) => isStillWanted(claim, push) && !isKept(hostname, claim)));
}

const MASS_DELETION_FLOOR = 20;

/** Objects to a push that drops over half of a sizeable cluster's services. */
const MASS_DELETION = massDeletionOf(SERVICES, () => true);

/**
 * Objects to a push that drops over half of a sizeable cluster's hostnames. Those that lead to pods do not count,
 * because they go whenever their pods are unready, and a hold would then delay the failover.
 */
const MASS_DELETION_OF_HOSTNAMES = massDeletionOf<HostRow>(HOSTNAMES, (claims, push) =>
  claims.some((claim) => claim.reach !== 'pods' && isStillWanted(claim, push)),
);

/** `counts` says whether a stored key is one of those that are judged. */
function massDeletionOf<Row>({ name }: Family<Row>, counts: (rows: Row[], push: Push) => boolean): HoldReason {
  return {
    name,

    objectionTo(state, cluster, push) {
      const { before, after } = push;
      if ((before?.families[name]?.keys ?? 0) < MASS_DELETION_FLOOR) return undefined;
      const keysIn = (buckets: string[][], isChosen = (rows: Row[]) => counts(rows, push)): string[] =>
        buckets.flatMap((hashes) =>
          [...state.blobs.entries<Row>(cluster, hashes)].flatMap(([key, rows]) => (isChosen(rows) ? [key] : [])),
        );
      const kept = new Set(keysIn(bucketsOnlyIn(after, before, name), () => true));
      const dropped = new Set(keysIn(bucketsOnlyIn(before, after, name)).filter((key) => !kept.has(key)));
      if (dropped.size <= MASS_DELETION_FLOOR / 2) return undefined;

      const stored = keysIn(bucketsOf(before, name).map(shardsIn));
      if (stored.length < MASS_DELETION_FLOOR || !losesMost(stored, dropped)) return undefined;
      return {
        loss: `drops ${dropped.size} of ${stored.length} ${name}`,
        evidence: bitmapOf(stored, dropped),
        // The keys that the held push would have kept are judged as if they were the whole cluster.
        repeats: (evidence) => !losesMost(unmarkedIn(evidence, stored), dropped),
      };
    },
  };
}

function losesMost(keys: string[], dropped: Set<string>): boolean {
  return keys.filter((key) => dropped.has(key)).length > keys.length / 2;
}

/** Records a set of the head's keys in one bit for each. */
function bitmapOf(keys: string[], marked: Set<string>): string {
  const bytes = inBatches(keys, 8).map((eight) =>
    eight.reduce((byte, key, bit) => (marked.has(key) ? byte | (1 << bit) : byte), 0),
  );
  return Buffer.from(bytes).toString('base64');
}

function unmarkedIn(bitmap: string, keys: string[]): string[] {
  const bytes = Buffer.from(bitmap, 'base64');
  return keys.filter((_, at) => {
    const byte = bytes[Math.floor(at / 8)] ?? 0;
    return (byte & (1 << (at % 8))) === 0;
  });
}

/** A kind whose absence from a file takes names away. */
interface GuardedKind {
  tag: string;
  /** Says what the push loses without the kind, or nothing if it is no reason for a hold. */
  lossIn(push: Push): string | undefined;
}

const GUARDED_KINDS: readonly GuardedKind[] = [
  {
    tag: ENDPOINT_SLICES_TAG,
    lossIn({ before, after }) {
      if (!before?.counts.endpoints || !after.counts.services) return undefined;
      return 'has Services but no EndpointSlices, which would delete every stored endpoint';
    },
  },
];

/** Objects to a push from a file that leaves out a whole kind on which stored names depend. */
const UNLISTED_KINDS: HoldReason = {
  name: 'kinds',

  objectionTo(_state, _cluster, push) {
    const losses = GUARDED_KINDS.flatMap(({ tag, lossIn }) => {
      const loss = push.unlisted.includes(tag) && lossIn(push);
      return loss ? [{ tag, loss }] : [];
    });
    if (losses.length === 0) return undefined;
    const tags = losses.map(({ tag }) => tag);
    return {
      loss: losses.map(({ loss }) => loss).join(' and '),
      evidence: tags.join(),
      repeats: (evidence) => tags.every((tag) => evidence.split(',').includes(tag)),
    };
  },
};

/** Gives the kinds that a claim depends on, and that the files have no object of. */
function unlistedKindsBehind(claim: HostRow, push: Push): string[] {
  const { kinds = {}, needs } = sourceOfClaim(claim, push) ?? {};
  const kind = kindOfClaim(claim);
  const tags = Object.entries({ [kind]: kinds[kind] ?? '', ...needs });
  return tags.filter(([, tag]) => push.unlisted.includes(tag)).map(([name]) => name);
}

/**
 * Objects to a push from a file that leaves out a whole kind on which stored hostnames depend. Time does not confirm
 * it, because a script whose kubectl line lacks the kind will say the same on every run.
 */
const UNLISTED_SOURCES: HoldReason = {
  name: 'sources',

  objectionTo(state, cluster, push) {
    const { unlisted, sourcesOff } = push;
    if (unlisted.length === 0) return undefined;
    const lost = lostClaims(state, cluster, push).filter((claim) => unlistedKindsBehind(claim, push).length > 0);
    if (lost.length === 0) return undefined;

    const kinds = unique(lost.flatMap((claim) => unlistedKindsBehind(claim, push))).sort();
    const toTurnOff = [...sourcesOff, ...lost.map((claim) => sourceOfClaim(claim, push)?.name)];
    const others = sourcesOf(push.after)
      .map(({ name }) => name)
      .filter((name) => !toTurnOff.includes(name));
    return {
      loss: `has no ${kinds.join(' or ')}, which would delete stored hostnames`,
      evidence: kinds.join(),
      repeats: () => true,
      onlyWayOut: `add what is missing to the file, or confirm it with --sources ${others.join() || "''"} or --force`,
    };
  },
};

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

interface HoldReason {
  /** The Registry stores evidence under this name. */
  name: string;
  objectionTo(state: State, cluster: string, push: Push): Objection | undefined;
}

interface Hold {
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
