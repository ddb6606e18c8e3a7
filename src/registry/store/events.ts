// What an event is, and how a transaction collects its events until they are stored.

import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import type { Mention } from '../../snapshot/warnings.ts';

export const DRAIN_EVENTS: readonly EventType[] = [
  'cluster.drained',
  'cluster.undrained',
  'name.drained',
  'name.undrained',
];

export type EventType =
  | `cluster.${'joined' | 'registered' | 'adopted' | 'rebuilt' | 'changed' | 'stale' | 'active' | 'drained' | 'undrained' | 'removed'}`
  | `push.${'held' | 'refused'}`
  | `name.${'added' | 'moved' | 'removed' | 'healthy' | 'unhealthy' | 'drained' | 'undrained'}`
  | `name.${'down' | 'up' | 'waiting' | 'allowed' | 'released' | 'omitted'}`
  | `probe.${'down' | 'up'}`
  | `token.${'created' | 'revoked'}`
  | `config.${'applied' | 'rolledBack'}`
  | `backup.${'started' | 'restored'}`;

export interface NewEvent {
  type: EventType;
  cluster?: string | undefined;
  /** This is `<service>.<namespace>` or a hostname. */
  name?: string | undefined;
  /** Tokens that are limited to this namespace may read the event. */
  namespace?: string | undefined;
  message: string;
  mentions?: Mention[] | undefined;
  /** An event about a static record has its stand-in here, and no cluster. */
  standIn?: string | undefined;
  /** This is set on `name.unhealthy` if only probes find fault, which decides whether the cluster is a last resort. */
  byProbe?: true | undefined;
}

export interface StoredEvent extends NewEvent {
  actor: string | null;
  /** This is set on what follows from pushes or their absence, rather than from somebody's decision. */
  isObserved?: true | undefined;
  repeats?: { times: number; lastAt: number };
}

const MAX_MESSAGE_LENGTH = 4096;

export function shortened(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 1).toWellFormed()}…` : message;
}

/** What the transaction under way has to tell. */
export class Journal {
  /** Who made the call, such as `alice (3f9c01ab77e2)`. It is null when the Registry acts by itself. */
  actor: string | null = null;
  events: StoredEvent[] = [];
  /** The id of its first row, once that has been chosen. */
  id: number | undefined;
  /** This is set if what it tells of happened before it was noticed. */
  time: number | undefined;
}

/** The Registry's `State` is one of these. */
interface Recorder {
  journal: Journal;
}

/**
 * Notes an event in the name of the current caller. It is stored when the transaction ends, and not if that fails.
 *
 * @example
 * recordEvent(state, { type: 'cluster.drained', cluster: 'east', message: 'drained: kernel upgrade' });
 */
export function recordEvent({ journal }: Recorder, event: NewEvent & Pick<StoredEvent, 'isObserved'>): void {
  // A limited token is shown the message of an event that has a namespace, so such an event always lists its mentions.
  const mentions = event.namespace === undefined ? undefined : (event.mentions ?? []);
  journal.events.push({ ...event, mentions, actor: journal.actor, message: shortened(event.message) });
}

/** Notes something that a push, or the lack of one, has brought about. Such events have their own room in the store. */
export function recordObserved(state: Recorder, event: NewEvent): void {
  recordEvent(state, { ...event, isObserved: true });
}

/** This limit is fixed, so that what a namespace is told does not depend on how busy the others are. */
const MAX_EVENTS_PER_NAMESPACE = 200;
const MAX_ROW_BYTES = 512 * 1024;

/** A new name is the least likely cause of an outage, so its event is the first to be left out. */
function byImportance(a: StoredEvent, b: StoredEvent): number {
  const isAddition = ({ type }: StoredEvent): number => Number(type === 'name.added');
  return isAddition(a) - isAddition(b) || compareText(a.name ?? '', b.name ?? '');
}

function omission({ actor, cluster }: StoredEvent, count: number, namespace?: string): StoredEvent {
  const where = namespace ? ` in the namespace ${namespace}` : '';
  const message = `${count} more changes to names${where} were too many to record`;
  return { type: 'name.omitted', actor, cluster, namespace, message, mentions: [] };
}

function withinNamespaceLimit(events: StoredEvent[]): StoredEvent[] {
  const sorted = events.toSorted(byImportance);
  const dropped = sorted.splice(MAX_EVENTS_PER_NAMESPACE);
  return dropped[0] ? [...sorted, omission(dropped[0], dropped.length, dropped[0].namespace)] : sorted;
}

/** Cuts the events of one push down to what a row holds, and counts the rest. */
export function eventsThatFit(events: StoredEvent[]): StoredEvent[] {
  const ofCluster = events.filter(({ name }) => name === undefined);
  const ofNames = events.filter(({ name }) => name !== undefined);
  const namespaceOf = ({ namespace = '' }: StoredEvent): string => namespace;
  const offered = [...Map.groupBy(ofNames, namespaceOf).values()].flatMap(withinNamespaceLimit);
  const kept = fairShare(offered, MAX_ROW_BYTES, {
    levels: [namespaceOf],
    sizeOf: (event) => JSON.stringify(event).length,
    compare: byImportance,
    leastShare: 1024,
  });
  if (!ofNames[0] || kept.length === offered.length) return [...ofCluster, ...kept];
  const named = kept.filter(({ name }) => name !== undefined);
  return [...ofCluster, ...named, omission(ofNames[0], ofNames.length - named.length)];
}
