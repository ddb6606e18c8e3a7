// Replays a name's events, to tell how each cluster stood at any time, and which of them were answering.
//
// A cluster's standing is made of a few conditions, such as being stale, each of which events turn on and off. Before
// its first event a condition was the opposite of what that event made it, and one with no event has been as it is now.

import type { ClusterStanding, NameTimeline, Span } from '../../api/timeline.ts';
import { compareText, unique } from '../../base/lists.ts';
import { isoTime } from '../../base/time.ts';
import type { Judged } from '../../fleet/health.ts';
import { bestAmong, decidingClaims, ownFaultOf, troubleOf } from '../../fleet/health.ts';
import { LABEL_INDEX, SERVICE_INDEX } from '../../fleet/index-families.ts';
import { subjectsOf } from '../../fleet/names.ts';
import type { JudgedClaim, Offer } from '../../fleet/offers.ts';
import { mostSeniorFirst } from '../../fleet/offers.ts';
import { labelStandingOf } from '../../fleet/ownership.ts';
import type { Reason } from '../../fleet/reasons.ts';
import { explained } from '../../fleet/reasons.ts';
import type { Scope } from '../../fleet/scope.ts';
import { NameDirectory } from '../index/directory.ts';
import type { EventType } from '../store/events.ts';
import type { State } from '../store/state.ts';
import { asSeenIn } from './events.ts';
import type { TimedEvent } from './name-history.ts';
import { drainsBackend, historyOf } from './name-history.ts';

const MAX_SPANS = 200;
const MAX_CELLS = 5000;

type Condition = 'offers' | 'fault' | 'stale' | 'clusterDrain' | `drain of ${string}`;

/** This says why a condition holds. */
interface Cause {
  message: string;
  byProbe?: true | undefined;
}

const EARLIER: Cause = { message: 'its cause is older than the events that are kept' };
const ANNOTATED: Condition = 'drain of an annotation';

const TURNS: Partial<Record<EventType, [condition: Condition | 'drain', isOn: boolean]>> = {
  'name.added': ['offers', true],
  'name.removed': ['offers', false],
  'name.unhealthy': ['fault', true],
  'name.healthy': ['fault', false],
  'name.drained': ['drain', true],
  'name.undrained': ['drain', false],
  'cluster.stale': ['stale', true],
  'cluster.active': ['stale', false],
  'cluster.drained': ['clusterDrain', true],
  'cluster.undrained': ['clusterDrain', false],
};

/** The conditions that hold. Namespaces may share a name in one cluster, so an offer and its fault are kept for each. */
class Conditions {
  readonly #causes = new Map<string, Map<string, Cause>>();

  set(cluster: string, namespace: string | undefined, condition: Condition, cause: Cause | undefined): void {
    const own = this.#causes.get(cluster) ?? new Map<string, Cause>();
    this.#causes.set(cluster, own);
    const key = condition === 'offers' || condition === 'fault' ? `${condition} ${namespace ?? ''}` : condition;
    if (cause) own.set(key, cause);
    else own.delete(key);
  }

  forget(cluster: string): void {
    this.#causes.delete(cluster);
  }

  /** Gives each cluster that offers the name, in the form by which health is judged. */
  offers(): PastOffer[] {
    return [...this.#causes]
      .sort(([a], [b]) => compareText(a, b))
      .flatMap(([id, causes]) => pastOffer(id, causes) ?? []);
  }
}

interface PastOffer extends Judged {
  standing: ClusterStanding;
}

function pastOffer(id: string, causes: Map<string, Cause>): PastOffer | undefined {
  const keys = [...causes.keys()];
  const faults = keys
    .filter((key) => key.startsWith('offers'))
    .map((key) => causes.get(key.replace('offers', 'fault')));
  if (faults.length === 0) return undefined;
  const fault = faults.every(Boolean) ? faults[0] : undefined;
  const drain = causes.get('clusterDrain') ?? causes.get(keys.find((key) => key.startsWith('drain of')) ?? '');
  const stale = causes.get('stale');
  const [state, cause] = (
    [
      ['drained', drain],
      ['stale', stale],
      ['unhealthy', fault],
    ] as const
  ).find(([, each]) => each) ?? ['healthy'];
  const reason: Reason | undefined = fault && { kind: 'reported', sentence: fault.message };
  return {
    cluster: { stale: stale !== undefined, drained: drain !== undefined },
    ...(fault?.byProbe ? { probeFault: reason } : { fault: reason }),
    standing: { cluster: id, state, reason: cause?.message ?? null },
  };
}

/** What the timeline is of, as it is now. */
interface Subject {
  /** This is what events call it. */
  key: string;
  offers: JudgedClaim[];
  backends: { cluster: string; service: string }[];
  /** These clusters have the service, but not under this one of its names. */
  bystanders: string[];
}

function subjectOf(directory: NameDirectory, name: string): Subject {
  const found = directory.find(name);
  if (!found)
    return { key: subjectsOf(name, directory.config).services[0] ?? name, offers: [], backends: [], bystanders: [] };
  const offers = decidingClaims(found.claims);
  if (found.shape === 'hostname')
    return { key: found.key, offers, backends: directory.backendsOf(found.key), bystanders: [] };

  // A label has the health of its service.
  const labelled =
    found.shape === 'label'
      ? labelStandingOf(directory.index.rowsAt(LABEL_INDEX, found.key), directory.viewer.now).answering
      : [];
  const key = labelled[0]?.service ?? found.key;
  const holders = directory.index.rowsAt(SERVICE_INDEX, key).map(({ cluster }) => cluster);
  return {
    key,
    offers,
    backends: [],
    bystanders: holders.filter((id) => !offers.some(({ cluster }) => cluster.id === id)),
  };
}

function conditionsNow({ key, offers }: Subject, scope: Scope): Conditions {
  const conditions = new Conditions();
  const causeOf = (reason: Reason | undefined): Cause | undefined =>
    reason && { message: explained(reason, scope), byProbe: reason.kind === 'probe' || undefined };
  for (const own of Map.groupBy(offers, ({ cluster, namespace }) => `${cluster.id} ${namespace}`).values()) {
    const { cluster, namespace, drain } = own[0] as JudgedClaim;
    const set = (condition: Condition, cause: Cause | undefined): void =>
      conditions.set(cluster.id, namespace, condition, cause);
    set('offers', EARLIER);
    set('fault', causeOf(ownFaultOf(own)));
    set('stale', cluster.stale ? causeOf({ kind: 'clusterStale' }) : undefined);
    set('clusterDrain', cluster.drained ? causeOf({ kind: 'clusterDrained', terms: cluster.drainTerms }) : undefined);
    const drained = drain?.kind === 'backendDrained' ? drain.service : key;
    if (drain) set(drain.kind === 'annotated' ? ANNOTATED : `drain of ${drained}`, causeOf(drain));
  }
  return conditions;
}

function turn(conditions: Conditions, event: TimedEvent, direction: 'forwards' | 'back'): void {
  const { type, name, namespace, message, byProbe, isObserved } = event;
  const cluster = event.standIn ?? event.cluster ?? '';
  const [kind, isOn] = TURNS[type] ?? [];
  // What was there leaves with the cluster or its offer, and tells nothing of what came before.
  if (type === 'cluster.removed' && direction === 'forwards') conditions.forget(cluster);
  if (kind === 'offers')
    for (const each of ['fault', ANNOTATED] as const) conditions.set(cluster, namespace, each, undefined);
  if (!kind) return;
  const drain: Condition = isObserved ? ANNOTATED : `drain of ${name}`;
  const [after, before] = isOn ? [{ message, byProbe }, undefined] : [undefined, EARLIER];
  conditions.set(cluster, namespace, kind === 'drain' ? drain : kind, direction === 'forwards' ? after : before);
}

/** No event tells of steering, so today's is applied. It narrows the choice only if it covers every cluster in it. */
function steered(ids: string[], { offers }: Subject): string[] {
  const ranked = mostSeniorFirst(offers.filter((offer): offer is Offer => 'policy' in offer));
  const candidates = ranked.filter(({ cluster }) => ids.includes(cluster.id));
  if (unique(candidates.map(({ cluster }) => cluster.id)).length < ids.length) return ids;
  const lowest = Math.min(...candidates.map(({ priority }) => priority));
  const isPreferred = ({ priority, weight }: Offer): boolean =>
    ranked[0]?.policy === 'failover' ? priority === lowest : ranked[0]?.policy !== 'weighted' || weight > 0;
  const preferred = ids.filter((id) => candidates.some((offer) => offer.cluster.id === id && isPreferred(offer)));
  return preferred.length > 0 ? preferred : ids;
}

function spanFrom(time: number | undefined, conditions: Conditions, subject: Subject): Span {
  const offers = conditions.offers().filter(({ standing }) => !subject.bystanders.includes(standing.cluster));
  return {
    from: time === undefined ? null : isoTime(time),
    to: null,
    clusters: offers.map(({ standing }) => standing),
    answering: steered(
      bestAmong(offers).map(({ standing }) => standing.cluster),
      subject,
    ),
    isFailingOpen: offers.length > 0 && offers.every(troubleOf),
  };
}

export function nameTimeline(state: State, { name }: { name: string }, scope: Scope): NameTimeline {
  const subject = subjectOf(new NameDirectory(state, scope), name);
  const history = historyOf(state, unique([subject.key, ...subject.backends.map(({ service }) => service)]));
  const events = history.events
    .filter((event) => event.name === undefined || event.name === subject.key || drainsBackend(event, subject.backends))
    .flatMap((event) => asSeenIn(scope, event));

  const conditions = conditionsNow(subject, scope);
  for (const event of events.toReversed()) turn(conditions, event, 'back');
  const spans = [spanFrom(undefined, conditions, subject)];
  for (const [time, together] of Map.groupBy(events, (event) => event.time)) {
    // A row keeps its additions last, but an offer comes before its fault.
    const additionsFirst = together.toSorted(
      (a, b) => Number(b.type === 'name.added') - Number(a.type === 'name.added'),
    );
    for (const event of additionsFirst) turn(conditions, event, 'forwards');
    const [last, next] = [spans.at(-1) as Span, spanFrom(time, conditions, subject)];
    if (JSON.stringify(last.clusters) === JSON.stringify(next.clusters)) continue;
    last.to = next.from;
    spans.push(next);
  }
  if (spans[0]?.clusters.length === 0) spans.shift();
  const room = Math.min(MAX_SPANS, Math.ceil(MAX_CELLS / Math.max(1, subject.offers.length)));
  return { spans: spans.slice(-room), isCut: history.cutAt !== undefined || spans.length > room };
}
