import { fairShare } from '../../base/fair-share.ts';
import { compareText } from '../../base/lists.ts';
import type { StoredEvent } from './journal.ts';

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
  return { type: 'name.omitted', actor, cluster, namespace, message };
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
