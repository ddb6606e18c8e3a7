// A push that looks like an accident is held, until a later push says the same. Of a mass deletion, only the deletion
// waits. A file that lacks a whole kind is held whole.

import { unique } from '../../base/lists.ts';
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
import { isSummary, namespaceOf } from '../../snapshot/rows.ts';
import { bucketsOnlyIn } from '../index/writer.ts';
import type { Contact } from '../store/documents.ts';
import type { State } from '../store/state.ts';
import type { HeldNames } from './held-rows.ts';

/** Gives the source of a stored claim, as the stored manifest describes it. */
function sourceOfClaim(claim: HostRow, { before }: Push): HostSource | undefined {
  return sourcesOf(before).find(({ kinds }) => Object.hasOwn(kinds, kindOfClaim(claim)));
}

/** Whether the exporter still takes hostnames from a claim's source. If not, the user means to lose the claim. */
function isStillWanted(claim: HostRow, push: Push): boolean {
  return !push.sourcesOff.includes(sourceOfClaim(claim, push)?.name ?? '');
}

/** Gives the stored claims that a push withdraws or leaves with no address. Only changed buckets are read. */
function lostClaims({ blobs }: State, push: Push): HostRow[] {
  const { cluster, before, after } = push;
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
const MASS_DELETION = massDeletionOf(SERVICES, {
  counts: () => true,
  isHeld: (rows) => rows.find(isSummary)?.held === true,
  namespaceOf,
});

/** Hostnames that lead to pods do not count, because they go whenever their pods are unready. */
const JUDGED_HOSTNAMES: Judged<HostRow> = {
  counts: (claims, push) => claims.some((claim) => claim.reach !== 'pods' && isStillWanted(claim, push)),
  isHeld: (claims) => claims.some(({ obstacle }) => obstacle?.kind === 'held'),
  namespaceOf: (_, [claim]) => claim?.namespace ?? '',
};

/** Objects to a push that drops over half of a sizeable cluster's hostnames. */
const MASS_DELETION_OF_HOSTNAMES = massDeletionOf(HOSTNAMES, JUDGED_HOSTNAMES);

/** Says which of a family's stored keys are judged, and which of those are there only because of a hold. */
interface Judged<Row> {
  counts(rows: Row[], push: Push): boolean;
  isHeld(rows: Row[]): boolean;
  namespaceOf(key: string, rows: Row[]): string;
}

interface StoredKey {
  key: string;
  isHeld: boolean;
  namespace: string;
}

function judgedKeysIn<Row>({ blobs }: State, push: Push, buckets: string[][], judged: Judged<Row>): StoredKey[] {
  return buckets.flatMap((hashes) =>
    [...blobs.entries<Row>(push.cluster, hashes)].flatMap(([key, rows]) =>
      judged.counts(rows, push) ? { key, isHeld: judged.isHeld(rows), namespace: judged.namespaceOf(key, rows) } : [],
    ),
  );
}

/** Gives the judged keys that a push lacks. Only changed buckets are read. */
function droppedKeys<Row>(state: State, push: Push, { name }: Family<Row>, judged: Judged<Row>): StoredKey[] {
  const { cluster, before, after } = push;
  const keysOf = (hashes: string[]): string[] => [...state.blobs.entries(cluster, hashes).keys()];
  const pushed = new Set(bucketsOnlyIn(after, before, name).flatMap(keysOf));
  return judgedKeysIn(state, push, bucketsOnlyIn(before, after, name), judged).filter(({ key }) => !pushed.has(key));
}

/** Whether a deletion that comes during a hold is a small one, in other namespaces than the held names'. */
function isNeighbours(fresh: StoredKey[], held: StoredKey[]): boolean {
  const heldIn = new Set(held.map(({ namespace }) => namespace));
  return fresh.length <= MASS_DELETION_FLOOR / 2 && !fresh.some(({ namespace }) => heldIn.has(namespace));
}

function massDeletionOf<Row>(family: Family<Row>, judged: Judged<Row>): HoldReason {
  const { name } = family;
  return {
    name,

    objectionTo(state, push) {
      if ((push.before?.families[name]?.keys ?? 0) < MASS_DELETION_FLOOR) return undefined;
      const dropped = droppedKeys(state, push, family, judged);
      if (dropped.length <= MASS_DELETION_FLOOR / 2) return undefined;
      const stored = judgedKeysIn(state, push, bucketsOf(push.before, name).map(shardsIn), judged);
      if (stored.length < MASS_DELETION_FLOOR) return undefined;

      // The keys that are not held already are judged as if they were the whole cluster.
      const stillHeld = dropped.filter(({ isHeld }) => isHeld);
      const liveCount = stored.filter(({ isHeld }) => !isHeld).length;
      const fresh = dropped.filter(({ isHeld }) => !isHeld);
      const isNew = fresh.length > liveCount / 2 && !isNeighbours(fresh, stillHeld);
      if (!isNew && stillHeld.length <= MASS_DELETION_FLOOR / 2) return undefined;
      return {
        loss: `drops ${dropped.length} of ${stored.length} ${name}`,
        evidence: String(dropped.length),
        // No key is marked as held if the earlier push was held whole, so then the numbers are compared.
        repeats: (evidence) => !isNew || (liveCount === stored.length && dropped.length <= Number(evidence)),
        // A lesser deletion that comes during a hold is somebody else's, and does not wait.
        keeps: { keys: (isNew ? dropped : stillHeld).map(({ key }) => key), isNew },
      };
    },
  };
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

  objectionTo(_state, push) {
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

  objectionTo(state, push) {
    const { unlisted, sourcesOff } = push;
    if (unlisted.length === 0) return undefined;
    const lost = lostClaims(state, push).filter((claim) => unlistedKindsBehind(claim, push).length > 0);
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

/** A push is held for this long before another can confirm it. */
const HOLD_MS = 60_000;

export interface Push {
  cluster: string;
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
  /** A short record of what would be lost. It is stored with the hold. */
  evidence: string;
  /** Says whether this push loses much the same as the one that left that evidence. */
  repeats(evidence: string): boolean;
  /** If this is set, no wait confirms the push, and this says what does. */
  onlyWayOut?: string;
  /** If this is set, the rest of the push may take effect, so long as these keys stay. */
  keeps?: { keys: string[]; isNew: boolean };
}

interface HoldReason {
  /** The Registry stores evidence under this name. */
  name: string;
  objectionTo(state: State, push: Push): Objection | undefined;
}

export interface Hold {
  message: string;
  /** These names must stay while the rest of the push takes effect. There are none if the push is held whole. */
  names: HeldNames | undefined;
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
export function holdOn(state: State, push: Push): Hold | undefined {
  const objections = HOLD_REASONS.flatMap((reason) => {
    const objection = reason.objectionTo(state, push);
    return objection ? [{ name: reason.name, ...objection }] : [];
  });
  if (objections.length === 0) return undefined;

  const now = state.clock.now();
  const { heldAt = now, heldFor = {} } = state.contactOf(push.cluster);
  const isRepeat = objections.every(({ name, repeats }) => heldFor[name] !== undefined && repeats(heldFor[name]));
  const freshEvidence = Object.fromEntries(objections.map(({ name, evidence }) => [name, evidence]));
  const record = isRepeat ? { heldAt, heldFor } : { heldAt: now, heldFor: freshEvidence };
  const waitMs = record.heldAt + HOLD_MS - now;
  const onlyWayOut = objections.find((objection) => objection.onlyWayOut)?.onlyWayOut;
  if (waitMs <= 0 && !onlyWayOut) return undefined;

  const losses = objections.map(({ loss }) => loss).join(' and ');
  const way = onlyWayOut ?? `push again in ${Math.ceil(waitMs / 1000)} s to confirm it, or now with --force`;
  const names = objections.every(({ keeps }) => keeps) ? namesToKeep(state, push, objections) : undefined;
  const rest = names ? '. Those names count as unhealthy meanwhile, and the rest of the push has taken effect' : '';
  return { record, names, message: `the push is held, because it ${losses}: ${way}${rest}` };
}

/** The hostnames that go along with most of a cluster's services are held with them, however few they are. */
function namesToKeep(state: State, push: Push, objections: (Objection & { name: string })[]): HeldNames {
  const keptBy = (reason: HoldReason): Objection['keeps'] => objections.find(({ name }) => name === reason.name)?.keeps;
  const services = keptBy(MASS_DELETION);
  const alongside = services ? droppedKeys(state, push, HOSTNAMES, JUDGED_HOSTNAMES) : [];
  const hostnames = alongside.filter(({ isHeld }) => isHeld || services?.isNew).map(({ key }) => key);
  return {
    services: new Set(services?.keys),
    hostnames: new Set([...hostnames, ...(keptBy(MASS_DELETION_OF_HOSTNAMES)?.keys ?? [])]),
  };
}

/** Finishes the words "a push that", for one that is being held. */
export function heldLoss(heldFor: Contact['heldFor'] = {}): string {
  if (heldFor[UNLISTED_KINDS.name] || heldFor[UNLISTED_SOURCES.name]) return 'leaves out a whole kind of object';
  const isOfHostnames = heldFor[MASS_DELETION_OF_HOSTNAMES.name] && !heldFor[MASS_DELETION.name];
  return isOfHostnames ? 'drops most hostnames' : 'drops most services';
}
